# Deal or No Deal: whether a negotiation ends in agreement, with MiniLM-L6.
architecture: hier-utterance
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: dialogue/deal_or_no_deal/train.jsonl
  validation: dialogue/deal_or_no_deal/validation.jsonl
  test: dialogue/deal_or_no_deal/test.jsonl
model:
  layout: conversation
  pooling: mean
training:
  num_train_epochs: 2
  per_device_train_batch_size: 8
  learning_rate: 1e-4
  learning_rates: {head: 2e-4}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 3
card:
  license: cc-by-nc-4.0
  language: en
  data: Deal or No Deal
  data_credit: >-
    Lewis, Yarats, Dauphin, Parikh and Batra 2017, Deal or No Deal? End-to-End Learning for Negotiation Dialogues.
    Labels follow by rule from the outcome that the two negotiators entered.
  data_license: CC BY-NC 4.0
variants:
  transformer: {}
  lstm: {model: {sequence_model: lstm}}
  encoder: {model: {sequence_model: none}}
  ensemble: {ensemble: [encoder, lstm]}
seeds: [1]
