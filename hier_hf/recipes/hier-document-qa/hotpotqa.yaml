# HotpotQA with distractors, from 694 training questions, with a MiniLM-L6 that was trained to rank passages.
architecture: hier-document-qa
backbone: cross-encoder/ms-marco-MiniLM-L6-v2
data:
  train: documents/hotpotqa/train_*.json.gz
  test: documents/hotpotqa/dev_distractor_1100.json.gz
  max_train: 694   # These two matter where the whole set comes from the Hub.
  max_test: 1100
model:
  gated_levels: false   # These three are as for the figures in the model card.
  reader: apart
  passages_read: null
  window_tokens: 256
training:
  num_train_epochs: 1
  per_device_train_batch_size: 2
  learning_rate: 1e-4
  learning_rates: {hierarchy: 5e-4, head: 1e-3}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 2
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 100
card:
  license: cc-by-sa-4.0
  language: en
  data: HotpotQA, distractor setting
  data_credit: >-
    Yang, Qi, Zhang, Bengio, Cohen, Salakhutdinov and Manning 2018. Crowd workers wrote the questions and answers, and
    marked the supporting sentences.
  data_license: CC BY-SA 4.0
  limits: It learnt from under 1% of HotpotQA's training questions, and its answers are often wrong.
