# MAMS, where every sentence holds aspects of different polarity, with MiniLM-L6.
architecture: hag-moe
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: absa/mams_atsa/train.xml
  validation: absa/mams_atsa/val.xml
  test: absa/mams_atsa/test.xml
model:
  label_smoothing: 0.1
training:
  num_train_epochs: 4
  per_device_train_batch_size: 16
  learning_rate: 1.5e-4
  learning_rates: {head: 5e-4}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 0
  metric_for_best_model: accuracy
card:
  license: apache-2.0
  language: en
  data: MAMS (aspect terms)
  data_credit: >-
    Jiang, Chen, Xu, Ao and Yang 2019, A Challenge Dataset and Effective Models for Aspect-Based Sentiment Analysis.
    Labelled by that paper's annotators.
  data_license: Apache-2.0
variants:
  one-pass: {}
  sentence-pair: {model: {sentence_pair: true}}
may_differ: [model.sentence_pair, model.find_aspects]
seeds: [1]
