# The ready-made model `section-led-writer`: BART-base, taught to write abstracts from a paper's key sentences.
# compare trains it beside one shared LoRA with as many weights.
architecture: section-led
backbone: facebook/bart-base
data:
  validation_share: 0
  max_test: 30
  sources:
    pmc:
      train: papers/pmc_trials/train.jsonl.gz
      test: papers/pmc_trials/test.jsonl.gz
      weight: 0.5
    more:
      train: papers/pmc_trials_more/train.jsonl.gz
      weight: 0.5
    plos:
      train: papers/plos/train.jsonl.gz
    fields:
      train: papers/ten_fields/train.jsonl.gz
      weight: 2
model:
  input_tokens: 560
  selection: key_sentences
  summary_tokens: 360
  expert_layers: 3
  decoder_targets: [q_proj, v_proj, out_proj, fc2]
  role_loss_weight: 0
  generation:
    num_beams: 1
    min_new_tokens: 280
    max_new_tokens: 360
  copy_bonus: 3
  least_length_share: 0.55
  whole_sentences: true
  cpu_bf16: true
  entailment_model: cross-encoder/nli-deberta-v3-xsmall
training:
  num_train_epochs: 1
  per_device_train_batch_size: 1
  learning_rate: 7e-4
  warmup_steps: 20
  bf16: true   # On a CPU without it, false is faster.
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 200
card:
  license: apache-2.0
  language: en
  data: papers of PubMed Central, PLOS and Elsevier's OA-STM corpus
  data_credit: >-
    The trials were collected by Lehman, DeYoung, Barzilay and Wallace 2019, and the other papers by their publishers.
    The summaries are the abstracts of the papers' own authors.
  data_license: CC BY, versions 2.0 to 4.0
  limits: Its summaries of trials are no basis for a medical decision.
variants:
  routed: {}
  shared: {model: {routing: false, rank: 48, alpha: 96, decoder_rank: 8}}
may_differ: [model.routing, model.rank, model.alpha, model.decoder_rank]
