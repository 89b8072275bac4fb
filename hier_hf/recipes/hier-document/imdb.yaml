# IMDB, on balanced samples of 5,000 reviews from train and from test, with MiniLM-L6.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: documents/imdb/train.jsonl.gz
  test: documents/imdb/test.jsonl.gz
  labels: {0: negative, 1: positive, neg: negative, pos: positive}
  max_train: 5000
  max_test: 5000
model:
  gated_levels: false   # As for the figures in the model card.
  window_tokens: 128
  label_smoothing: 0.1
  attn_implementation: eager   # On a CPU in bfloat16, its backward pass is faster than that of SDPA.
training:
  num_train_epochs: 2
  per_device_train_batch_size: 8
  learning_rate: 1e-4
  learning_rates: {hierarchy: 5e-4, head: 1e-3}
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
  data: IMDB, samples of 5,000
  data_credit: Maas, Daly, Pham, Huang, Ng and Potts 2011. Labels follow from each reviewer's own rating.
  data_license: none stated, so treated as research only
