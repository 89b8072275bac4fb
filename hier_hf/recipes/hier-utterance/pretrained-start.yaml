# The first half of making `hier-utterance`: many kinds of talk at once. `hier-utterance/pretrained` goes on from it.
# `scripts/prepare_turns.py` writes the files in runs/turns.
architecture: hier-utterance
backbone: cross-encoder/nli-MiniLM2-L6-H768
data:
  validation_share: 0
  sources:
    written:
      train: runs/turns/written-train.jsonl
      weight: 3
    sgd:
      train: runs/turns/sgd-train.jsonl
      weight: 0.36
    multidogo:
      train: runs/turns/multidogo-train.jsonl
      weight: 0.06
    ami:
      train: runs/turns/ami-train.jsonl
      weight: 0.2
    persuasion:
      train: runs/turns/persuasion-train.jsonl
      weight: 0.6
    casino:
      train: runs/turns/casino-train.jsonl
      weight: 0.3
    comments:
      train: runs/turns/comments-train.jsonl
      weight: 0.45
  augment:
    copies: 1
model:
  layout: utterance
  causal: true
  pooling: mean
  width: 320
  num_layers: 2
  feedforward_width: 384
  context_turns: 32
  topic_encoder: sentence-transformers/all-MiniLM-L6-v2
training:
  num_train_epochs: 1
  per_device_train_batch_size: 4
  lora_rank: 10
  lora_alpha: 20
  learning_rate: 8e-4
  learning_rates: {head: 6e-4}
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 300
