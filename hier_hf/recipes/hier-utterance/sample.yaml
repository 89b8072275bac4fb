# A toy model that labels the turns of the bundled, model-written support chats, in about a minute. It can stream.
architecture: hier-utterance
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: sample:chats_train.csv
  test: sample:chats_test.csv
model:
  causal: true
  pooling: mean
  num_layers: 2
  feedforward_width: 512
training:
  num_train_epochs: 8
  per_device_train_batch_size: 2
  learning_rate: 1e-4
  learning_rates: {head: 5e-4}
  warmup_steps: 0.1
  frozen_layers: 0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of support chats
  data_credit: The sample is model-written and model-labelled.
  data_license: Apache-2.0
  limits: It is a toy, trained on about twenty short chats to show how the package works.
variants:
  transformer: {}
  lstm: {model: {sequence_model: lstm}}
  encoder: {model: {sequence_model: none}}
  ensemble: {ensemble: [encoder, lstm]}
seeds: [1]
