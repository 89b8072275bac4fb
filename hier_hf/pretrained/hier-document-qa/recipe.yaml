architecture: hier-document-qa
backbone: deepset/roberta-base-squad2
data:
  validation_share: 0
  sources:
    folders:
      train: runs/questions/folders-train.jsonl
      test: runs/questions/folders-test.jsonl
      weight: 1.2
    notices:
      train: sample:notices_train.jsonl
      weight: 0.7
    hotpotqa:
      train: documents/hotpotqa/train_resplit.json.gz
      weight: 0.3
    boolq:
      train: documents/boolq/train.jsonl.gz
      weight: 0.12
    squad2:
      train: documents/squad2/train.jsonl.gz
      test: documents/squad2/test.jsonl.gz
      weight: 0.04
    pubmedqa:
      train: documents/pubmedqa/train.jsonl.gz
      weight: 0.05
    contracts:
      train: runs/questions/contracts.jsonl
      weight: 0.06
  augment:
    unanswerable_share: 0
model:
  window_tokens: 512
  level_width: 128
  supporting_contexts: null
  passages_read: 3
  can_abstain: true
  passage_encoder: sentence-transformers/all-MiniLM-L6-v2
  reranker: cross-encoder/ms-marco-MiniLM-L6-v2
  entailment_model: cross-encoder/nli-deberta-v3-xsmall
  answer_threshold: 0.55
  answer_calibration:
    bias: -1.183
    closed: 0.345
    reader: 0.694
    relevance: 0.031
    retrieved: 1.171
    span: 0.787
    span bias: 1.445
    verdict: 0.471
    entailment: 0.189
    verdict bias: 0.317
training:
  num_train_epochs: 1
  per_device_train_batch_size: 6
  lora_rank: 8
  lora_alpha: 32
  frozen_layers: 4
  learning_rate: 0.0003
  learning_rates:
    hierarchy: 0.0002
    head: 0.0005
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: 'no'
  save_strategy: steps
  save_steps: 100
card:
  license: cc-by-sa-4.0
  language: en
  data: model-written questions on folders, HotpotQA, BoolQ, SQuAD 2.0, PubMedQA and
    ContractNLI
  data_credit: 'The folders, the notices and their questions are model-written and
    model-labelled. HotpotQA: Yang, Qi, Zhang, Bengio, Cohen, Salakhutdinov and Manning
    2018, written and labelled by crowd workers. BoolQ: Clark, Lee, Chang, Kwiatkowski,
    Collins and Toutanova 2019, labelled by that paper''s annotators. SQuAD 2.0, from
    which the base learnt too: Rajpurkar, Jia and Liang 2018, written and labelled
    by crowd workers. PubMedQA: Jin, Dhingra, Liu, Cohen and Lu 2019, labelled by
    two candidates for a medical degree. ContractNLI: Koreeda and Manning 2021, labelled
    by its authors with crowd workers.'
  data_license: CC BY-SA 4.0 for HotpotQA and SQuAD, CC BY-SA 3.0 for BoolQ, MIT for
    PubMedQA, CC BY 4.0 for ContractNLI, and Apache-2.0 for what is model-written.
    Those of SQuAD, BoolQ and PubMedQA are the ones that their makers are known to
    give, and were not in our copies
  limits: It reads English. Its yes and no are wrong more often than its other answers,
    so read their evidence.
calibrate: true
