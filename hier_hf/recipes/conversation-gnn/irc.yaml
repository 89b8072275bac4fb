# Ubuntu IRC: reply links and threads in a busy channel, with narrow heads.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: links/irc/train
  validation: links/irc/dev
  test: links/irc/test
model:
  head_width: 32
  pretrained_tokens: true
  message_tokens: 48
  curriculum: [0.02, 0.05]
  edge_types: [temporal, topic, continuation, clarification, addressed]
training:
  num_train_epochs: 2
  per_device_train_batch_size: 1
  per_device_eval_batch_size: 1
  learning_rate: 5e-4
  learning_rates: {head: 3e-3}
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 0
card:
  license: cc-by-4.0
  language: en
  data: Ubuntu IRC disentanglement
  data_credit: >-
    Kummerfeld et al. 2019, A Large-Scale Corpus for Conversation Disentanglement. Labelled by that paper's trained
    annotators.
  data_license: CC BY 4.0
variants:
  full: {}
  no-pair-features: {model: {pair_features: false}}
  no-cross-attention: {model: {cross_attention: false}}
  pair-features-alone: {model: {reads_text: false}}
seeds: [1]
