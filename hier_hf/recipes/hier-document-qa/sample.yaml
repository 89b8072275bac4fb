# A toy model that answers the bundled, model-written questions about invented towns, in a few minutes.
architecture: hier-document-qa
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: sample:questions_train.jsonl
  test: sample:questions_test.jsonl
training:
  num_train_epochs: 6
  per_device_train_batch_size: 4
  learning_rate: 1e-4
  learning_rates: {hierarchy: 2e-4, head: 1e-3}
  warmup_steps: 0.1
  frozen_layers: 0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of questions
  data_credit: The sample is model-written and model-labelled, and describes nothing real.
  data_license: Apache-2.0
  limits: It is a toy, trained on seventy questions of three patterns to show how the package works.
