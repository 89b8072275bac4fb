# A toy model from the bundled, model-written reviews, in about two minutes.
architecture: hag-moe
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: sample:reviews_train.csv
  test: sample:reviews_test.csv
  augment:
    joined_reviews: 1.0
training:
  num_train_epochs: 8
  per_device_train_batch_size: 16
  learning_rate: 2e-4
  learning_rates: {head: 2e-3}
  warmup_steps: 0.1
  frozen_layers: 0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of reviews
  data_credit: The sample is model-written and model-labelled.
  data_license: Apache-2.0
  limits: It is a toy, trained on about a hundred short sentences to show how the package works.
variants:
  experts: {}
  base: {model: {mode: base}}
seeds: [1, 2]
