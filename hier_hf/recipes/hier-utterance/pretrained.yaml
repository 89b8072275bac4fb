# The ready-made model `hier-utterance`: the acts of each turn, and a ticket for each chat. It can stream.
# Start it --from a run of `hier-utterance/pretrained-start`. `scripts/prepare_turns.py` writes the files in runs/turns.
architecture: hier-utterance
backbone: cross-encoder/nli-MiniLM2-L6-H768
data:
  validation_share: 0
  sources:
    written:
      train: runs/turns/written-train.jsonl
      validation: runs/turns/written-validation.jsonl
      test: runs/turns/written-test.jsonl
      weight: 0.8
    moods:
      train: runs/turns/moods-train.jsonl
      weight: 2
    everyday:
      train: runs/turns/everyday-train.jsonl
      weight: 2
    sgd:
      train: runs/turns/sgd-train.jsonl
      validation: runs/turns/sgd-validation.jsonl
      test: runs/turns/sgd-test.jsonl
      weight: 0.4
    multidogo:   # Its test chats are of a domain that is left out of training.
      train: runs/turns/multidogo-train.jsonl
      validation: runs/turns/multidogo-validation.jsonl
      test: runs/turns/multidogo-test.jsonl
      weight: 0.02
    ami:
      train: runs/turns/ami-train.jsonl
      validation: runs/turns/ami-validation.jsonl
      weight: 0.06
    persuasion:
      train: runs/turns/persuasion-train.jsonl
      validation: runs/turns/persuasion-validation.jsonl
      weight: 0.15
    casino:
      train: runs/turns/casino-train.jsonl
      weight: 0.1
    comments:
      train: runs/turns/comments-train.jsonl
      weight: 0.1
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
  lora_rank: 8
  lora_alpha: 16
  learning_rate: 6e-4
  learning_rates: {head: 3e-4}
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 300
card:
  license: cc-by-sa-4.0
  language: en
  data: model-written chats and calls, Schema-Guided Dialogue, MultiDoGO, AMI, Persuasion for Good, CaSiNo, GoEmotions and Banking77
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
