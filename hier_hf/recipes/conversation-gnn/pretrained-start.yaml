# The first half of making `conversation-gnn`. `conversation-gnn/pretrained` goes on from it.
# `scripts/prepare_threads.py` writes the files in runs/threads.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  validation_share: 0
  sources:
    irc:
      train: links/irc/train
      weight: 3
    slack:
      train: links/slack/train.jsonl.gz
      weight: 4
    ami:
      train: runs/threads/ami-train.jsonl
    written:
      train: runs/threads/written-train.jsonl
      weight: 0.6
    support:
      train: runs/threads/support-train.jsonl
      weight: 0.6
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
  revealed_share: 0.08
  edge_types: [temporal, topic, continuation, clarification, addressed]
training:
  num_train_epochs: 1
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
