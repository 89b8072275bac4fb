# For compare: the model of hier-document/hyperpartisan, zero-shot against pretrained on the text of its training set.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: documents/hyperpartisan/train.jsonl.gz
  validation: documents/hyperpartisan/validation.jsonl.gz
  test: documents/hyperpartisan/test.jsonl.gz
  labels: {0: mainstream, 1: hyperpartisan}
model:
  window_tokens: 128
  label_smoothing: 0.1
training:
  num_train_epochs: 1
  per_device_train_batch_size: 4
  learning_rate: 7e-5
  learning_rates: {hierarchy: 1e-4, head: 2e-4}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 0
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 100
card:
  license: other
  language: en
  data: SemEval-2019 Task 4, by article
  data_credit: Kiesel et al. 2019, SemEval-2019 Task 4. Labelled by crowd workers, keeping articles with consensus.
  data_license: CC BY 4.0; the articles belong to their publishers
  limits: Length alone says much about the label in this data, since hyperpartisan articles are twice as long.
variants:
  zero-shot: {model: {zero_shot: true}}
  pretrained: {pretraining: {num_train_epochs: 1, learning_rates: {hierarchy: 5e-4, head: 1e-3}}}
may_differ: [model.zero_shot, pretraining]
seeds: [42]
