architecture: hier-document-qa
backbone: distilbert/distilbert-base-cased-distilled-squad
data:
  validation_share: 0
  sources:
    hotpotqa:
      train: documents/hotpotqa/train_resplit.json.gz
      validation: documents/hotpotqa/train_200.json.gz
      test: documents/hotpotqa/dev_distractor_1100.json.gz
      weight: 2
    easier:
      train: documents/hotpotqa_extra/train_easy_medium.json.gz
      weight: 2
    notices:
      train: sample:notices_train.jsonl
      validation: sample:notices_validation.jsonl
      test: sample:notices_test.jsonl
      weight: 3
  augment:
    unanswerable_share: 0.3
model:
  window_tokens: 512
  level_width: 128
  supporting_contexts: null
  passages_read: 3
  passage_encoder: sentence-transformers/all-MiniLM-L6-v2
  answer_threshold: 0.4
  retrieval_penalty: 0.4
  missing_name_penalty: 2.4
  attn_implementation: eager
training:
  num_train_epochs: 1
  per_device_train_batch_size: 4
  lora_rank: 16
  frozen_layers: 2
  learning_rate: 0.0003
  learning_rates:
    hierarchy: 0.0003
    head: 0.001
  warmup_steps: 0.05
  weight_decay: 0.01
  bf16: true
  backbone_dropout: 0.0
  eval_strategy: 'no'
  save_strategy: steps
  save_steps: 200
card:
  license: cc-by-sa-4.0
  language: en
  data: HotpotQA, and the hier_hf sample of notices
  data_credit: 'HotpotQA: Yang, Qi, Zhang, Bengio, Cohen, Salakhutdinov and Manning
    2018. Crowd workers wrote the questions and answers, and marked the supporting
    sentences. The base learnt from SQuAD (Rajpurkar, Zhang, Lopyrev and Liang 2016).
    The notices and their questions are model-written and model-labelled.'
  data_license: CC BY-SA 4.0 for HotpotQA, and Apache-2.0 for the notices
  limits: It reads English. Its yes and no are little better than a guess, so read
    the evidence that comes with them.
calibrate: true
