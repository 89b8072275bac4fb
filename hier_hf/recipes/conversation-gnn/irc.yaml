# Ubuntu IRC: reply links and threads in a busy channel, above a frozen MiniLM-L6.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: links/irc/train
  validation: links/irc/dev
  test: links/irc/test
model:
  message_encoder: pretrained
  token_width: 128
  token_heads: 4
  head_width: 32
  message_tokens: 64
  cross_attention: false
  curriculum: null
  edge_types: [temporal, topic, continuation, clarification, addressed]
training:
  num_train_epochs: 2
  per_device_train_batch_size: 2
  per_device_eval_batch_size: 1
  learning_rate: 2e-3
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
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
  pair-features-alone: {model: {reads_text: false}}
seeds: [1]
