# A toy model that sorts the bundled, model-written letters from tenants, in about a minute.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: sample:letters_train.jsonl
  test: sample:letters_test.jsonl
training:
  num_train_epochs: 4
  per_device_train_batch_size: 4
  learning_rate: 1e-4
  learning_rates: {hierarchy: 2e-4, head: 1e-3}
  warmup_steps: 0.1
  frozen_layers: 0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of letters
  data_credit: The sample is model-written and model-labelled, and describes nothing real.
  data_license: Apache-2.0
  limits: It is a toy, trained on sixty short letters to show how the package works.
variants:
  zero-shot: {model: {zero_shot: true}}
  pretrained: {pretraining: {num_train_epochs: 2}}
may_differ: [model.zero_shot, pretraining]
