# The ready-made model `hier-utterance`: the acts of each turn, and a ticket for each chat. It can stream.
# `scripts/prepare_turns.py` writes the files in runs/turns.
architecture: hier-utterance
backbone: cross-encoder/nli-MiniLM2-L6-H768
data:
  validation_share: 0
  sources:
    written:
      train: runs/turns/written-train.jsonl
      validation: runs/turns/written-validation.jsonl
      test: runs/turns/written-test.jsonl
      weight: 3
    sgd:
      train: runs/turns/sgd-train.jsonl
      test: runs/turns/sgd-test.jsonl
      weight: 0.36
    multidogo:   # Its test chats are of a domain that is left out of training.
      train: runs/turns/multidogo-train.jsonl
      validation: runs/turns/multidogo-validation.jsonl
      test: runs/turns/multidogo-test.jsonl
      weight: 0.06
    ami:
      train: runs/turns/ami-train.jsonl
      validation: runs/turns/ami-validation.jsonl
      weight: 0.2
    persuasion:
      train: runs/turns/persuasion-train.jsonl
      validation: runs/turns/persuasion-validation.jsonl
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
card:
  license: cc-by-sa-4.0
  language: en
  data: model-written support chats, Schema-Guided Dialogue, MultiDoGO, AMI, Persuasion for Good, CaSiNo, GoEmotions and Banking77
  data_credit: >-
    The model-written chats are model-labelled, and so are 500 questions of Banking77 (Casanueva et al. 2020).
    Schema-Guided Dialogue: Rastogi, Zang, Sunkara, Gupta and Khaitan 2020, with the acts of that paper's simulator,
    whose turns crowd workers reworded. MultiDoGO: Peskov et al. 2019, labelled by crowd workers. AMI: Carletta et al.
    2005, Persuasion for Good: Wang et al. 2019, and CaSiNo: Chawla et al. 2021, each labelled by its project's
    annotators. GoEmotions: Demszky et al. 2020, labelled by that paper's raters. We mapped their acts to ours.
  data_license: >-
    CC BY-SA 4.0 for Schema-Guided Dialogue, CDLA-Permissive 1.0 for MultiDoGO, CC BY 4.0 for CaSiNo, Banking77 and AMI,
    and Apache-2.0 for the others. AMI's is the one that its makers are known to give, and was not in our copy
  limits: >-
    It reads English. Its outcomes were learnt and measured mostly on model-written chats, so expect less on real ones.
    It misses quiet sarcasm, and reads no turn that comes later than the one that it labels.
variants:
  transformer: {}
  encoder: {model: {sequence_model: none}}
seeds: [42]
