# The first half of the ready-made `hier-document-qa`: a base for SQuAD 2.0 learns evidence, two hops, and yes or no.
architecture: hier-document-qa
backbone: deepset/roberta-base-squad2
data:
  validation_share: 0
  sources:
    hotpotqa:
      train: documents/hotpotqa/train_resplit.json.gz
    easier:
      train: documents/hotpotqa_extra/train_easy_medium.json.gz
    boolq:
      train: documents/boolq/train.jsonl.gz
      weight: 0.8
    squad2:
      train: documents/squad2/train.jsonl.gz
      weight: 0.1
    contracts:
      train: runs/questions/contracts.jsonl
      weight: 0.3
  augment:
    unanswerable_share: 0
calibrate: false
model:
  window_tokens: 512
  level_width: 128
  supporting_contexts: null
  passages_read: 3
  can_abstain: true
training:
  num_train_epochs: 1
  per_device_train_batch_size: 6
  lora_rank: 12
  lora_alpha: 32
  frozen_layers: 4
  learning_rate: 3e-4
  learning_rates: {hierarchy: 3e-4, head: 1e-3}
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: "no"
  logging_steps: 25
  save_strategy: steps
  save_steps: 100
