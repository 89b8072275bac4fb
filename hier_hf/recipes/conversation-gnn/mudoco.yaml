# MuDoCo: what the pronouns of a dialogue with an assistant point to, with narrow heads.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: links/mudoco/*.train.jsonlines
  validation: links/mudoco/*.eval.jsonlines
  test: links/mudoco/*.test.jsonlines
model:
  scorer: joint   # It has no links to score.
  capitalised_names: false
  head_width: 32
  pretrained_tokens: true
training:
  num_train_epochs: 3
  per_device_train_batch_size: 16
  learning_rate: 1e-3
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 0
  metric_for_best_model: pronoun_accuracy
card:
  license: cc-by-nc-4.0
  language: en
  data: MuDoCo
  data_credit: >-
    Martin, Poddar and Upasani 2020, MuDoCo: Corpus for Multidomain Coreference Resolution and Referring Expression
    Generation. Labelled by that project's linguists.
  data_license: CC BY-NC 4.0
variants:
  full: {}
  no-cross-attention: {model: {cross_attention: false}}
seeds: [1]
