# A toy model that untangles the bundled, model-written channels and resolves their pronouns, in about a minute.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: sample:channels_train.jsonl
  test: sample:channels_test.jsonl
model:
  head_width: 32
  pretrained_tokens: true
training:
  num_train_epochs: 10
  per_device_train_batch_size: 2
  learning_rate: 1e-3
  warmup_steps: 0.1
  frozen_layers: 0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of channels
  data_credit: The sample is model-written and model-labelled; its speakers are invented.
  data_license: Apache-2.0
  limits: It is a toy, trained on ten short threads in different mixtures to show how the package works.
variants:
  full: {}
  pair-features-alone: {model: {reads_text: false}}
seeds: [1]
