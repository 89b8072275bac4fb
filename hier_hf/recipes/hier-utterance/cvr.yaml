# Cockpit voice recorder transcripts: how far a situation has deteriorated. Pass --train; we ship no figure for it.
# The table needs a case id and a text column. Without a label column, labels follow the distance to the end.
architecture: hier-utterance
backbone: google-bert/bert-base-uncased
data:
  labels_from_end: {critical: 0.05, elevated: 0.15, early_warning: 0.35, normal: 1.0}
model:
  layout: window
  window_size: 10
  window_stride: 5
  utterance_tokens: 128
  context_turns: 25
training:
  num_train_epochs: 10
  per_device_train_batch_size: 4
  learning_rate: 2e-5
  learning_rates: {head: 1e-4}
  warmup_steps: 0.1
  weight_decay: 0.01
  class_weights: balanced
  early_stopping_patience: 3
card:
  language: en
  limits: >-
    Labels that follow the distance to the end of a transcript are a proxy for danger, not a judgement of it. Do not
    use this model for any decision that bears on safety.
variants:
  transformer: {}
  lstm: {model: {sequence_model: lstm}}
  encoder: {model: {sequence_model: none}}
  ensemble: {ensemble: [encoder, lstm]}
seeds: [1, 2, 3]
