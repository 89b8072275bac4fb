# MELD: the emotion of each utterance, from text alone, with MiniLM-L6.
architecture: hier-utterance
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: dialogue/meld/train_sent_emo.csv
  validation: dialogue/meld/dev_sent_emo.csv
  test: dialogue/meld/test_sent_emo.csv
  columns: {label: Emotion}
model:
  layout: utterance
  pooling: mean
training:
  num_train_epochs: 3
  per_device_train_batch_size: 4
  learning_rate: 1.5e-4
  learning_rates: {head: 1e-4}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 0
  metric_for_best_model: weighted_f1
card:
  license: gpl-3.0
  language: en
  data: MELD
  data_credit: >-
    Poria, Hazarika, Majumder, Naik, Cambria and Mihalcea 2019, MELD: A Multimodal Multi-Party Dataset for Emotion
    Recognition in Conversations. Labelled by that paper's annotators. The text is dialogue from the series Friends.
  data_license: GPL-3.0
variants:
  transformer: {}
  lstm: {model: {sequence_model: lstm}}
  encoder: {model: {sequence_model: none}}
  ensemble: {ensemble: [encoder, lstm]}
seeds: [42]
