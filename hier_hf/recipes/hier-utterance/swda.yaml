# Switchboard: the dialogue act of each utterance, in the files' own codes, with MiniLM-L6. It can stream.
architecture: hier-utterance
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: dialogue/swda/train
  validation: dialogue/swda/val
  test: dialogue/swda/test
  max_train: 500
model:
  layout: utterance
  causal: true
  pooling: mean
  context_turns: 32
training:
  num_train_epochs: 1
  per_device_train_batch_size: 2
  learning_rate: 2e-4
  learning_rates: {head: 3e-4}
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 0
  eval_strategy: steps
  eval_steps: 0.5
  metric_for_best_model: accuracy
card:
  license: cc-by-nc-sa-4.0
  language: en
  data: Switchboard Dialogue Act Corpus
  data_credit: >-
    Jurafsky, Shriberg and Biasca 1997, and Stolcke et al. 2000, in Nathan Duran's plain-text edition. Labelled by the
    SWBD-DAMSL project's coders.
  data_license: GPL-3.0 for the edition; the corpus is reported to be CC BY-NC-SA 3.0
variants:
  transformer: {}
  encoder: {model: {sequence_model: none}}
seeds: [1]
