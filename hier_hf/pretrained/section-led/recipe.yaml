architecture: section-led
backbone: facebook/bart-large-cnn
data:
  max_train: 200
  max_test: 50
  validation_share: 0
  sources:
    pmc:
      train: papers/pmc_trials/train.jsonl.gz
      test: papers/pmc_trials/test.jsonl.gz
model:
  input_tokens: 640
  selection: key_sentences
  supported_targets: true
  summary_tokens: 360
  expert_layers: 3
  decoder_targets:
  - q_proj
  - v_proj
  - out_proj
  - fc2
  role_loss_weight: 0
  generation:
    num_beams: 1
    min_new_tokens: 256
    max_new_tokens: 320
    no_repeat_ngram_size: 0
    begin_suppress_tokens:
    - 0
  copy_bonus: 3
  least_length_share: 0.4
  whole_sentences: true
  cpu_bf16: true
training:
  max_steps: 100
  per_device_train_batch_size: 1
  learning_rate: 0.0006
  warmup_steps: 10
  lr_scheduler_type: polynomial
  lr_scheduler_kwargs:
    lr_end: 0.000315789
  bf16: true
  backbone_dropout: 0.0
  eval_strategy: 'no'
  save_strategy: steps
  save_steps: 100
  logging_steps: 20
card:
  license: mit
  language: en
  data: PubMed Central trials of Evidence Inference
  data_credit: Papers collected by Lehman, DeYoung, Barzilay and Wallace 2019. The
    summaries are the abstracts of the papers' own authors.
  data_license: CC BY, versions 2.0 to 4.0
  limits: Its summaries of trials are no basis for a medical decision.
calibrate: true
