# Polarity v2 film reviews, with MiniLM-L6. compare adds the two baselines.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: documents/polarity_v2/train.jsonl.gz
  validation: documents/polarity_v2/validation.jsonl.gz
  test: documents/polarity_v2/test.jsonl.gz
  labels: {0: negative, 1: positive}
model:
  window_tokens: 128
  label_smoothing: 0.1
  dropout: 0.0
  attn_implementation: eager   # On a CPU in bfloat16, its backward pass is faster than that of SDPA.
training:
  num_train_epochs: 2
  per_device_train_batch_size: 4
  learning_rate: 1e-4
  learning_rates: {hierarchy: 1e-4, head: 1e-3}
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 2
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 100
card:
  license: other
  language: en
  data: Polarity v2.0
  data_credit: >-
    Pang and Lee 2004, A Sentimental Education. Labels follow by rule from each reviewer's own rating. Folds 0 to 6
    train, fold 7 validates, and folds 8 and 9 test.
  data_license: none stated, so treated as research only
variants:
  hierarchy: {}
  first-512: {model: {first_tokens: 512}}
  window-mean: {model: {aggregation: windows}}
may_differ: [model.first_tokens, model.aggregation]
seeds: [42]
