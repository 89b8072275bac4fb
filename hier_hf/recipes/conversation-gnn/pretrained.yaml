# The ready-made model `conversation-gnn`: Ubuntu IRC and plainer chats made from it, above a frozen MiniLM-L6.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  sources:
    irc:
      train: links/irc/train
      validation: links/irc/dev
      test: links/irc/test
    stac:   # Never trained on.
      test: links/stac/test_data.json
  augment:
    copies: 1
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
  num_train_epochs: 3
  per_device_train_batch_size: 4
  per_device_eval_batch_size: 1
  learning_rate: 2e-3
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 300
card:
  license: cc-by-4.0
  language: en
  data: Ubuntu IRC disentanglement, and QMSum
  data_credit: >-
    Ubuntu IRC: Kummerfeld et al. 2019, A Large-Scale Corpus for Conversation Disentanglement, labelled by that paper's
    trained annotators. The weights for choosing history come from QMSum: Zhong et al. 2021, whose annotators wrote the
    questions and marked their spans. STAC (Asher, Hunter, Morey, Benamara and Afantenos 2016) only measures the model.
  data_license: CC BY 4.0 for Ubuntu IRC, and MIT for QMSum
  limits: >-
    It reads English, and learnt its threads from one channel for technical help. It resolves no pronouns.
