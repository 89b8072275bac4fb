# Reports of randomised trials from PubMed Central, with BART-base. compare trains all five variants.
architecture: section-led
backbone: facebook/bart-base
data:
  train: papers/pmc_trials/train.jsonl.gz
  validation: papers/pmc_trials/validation.jsonl.gz
  test: papers/pmc_trials/test.jsonl.gz
  max_validation: 24
model:
  input_tokens: 2048
  summary_tokens: 512
  attention_window: 512
  rank: 16
  alpha: 32
  decoder_targets: [q_proj, v_proj, out_proj, fc2]   # This base has never learnt to summarise.
  generation: {min_new_tokens: 280, length_penalty: 2.0, early_stopping: true}
training:
  num_train_epochs: 1
  per_device_train_batch_size: 1
  per_device_eval_batch_size: 1
  gradient_accumulation_steps: 2
  learning_rate: 6e-4
  warmup_steps: 0.1
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 50
  logging_steps: 25
card:
  license: cc-by-4.0
  language: en
  data: PubMed Central trials of Evidence Inference
  data_credit: >-
    Papers collected by Lehman, DeYoung, Barzilay and Wallace 2019. The summaries are the abstracts of the papers' own
    authors.
  data_license: CC BY, versions 2.0 to 4.0
  limits: Its summaries of trials are no basis for a medical decision.
variants:
  main: {}
  baseline: {model: {markers: false, routing: false, role_loss_weight: 0}}
  ablation_no_routing: {model: {routing: false}}
  ablation_no_aux: {model: {routing: false, role_loss_weight: 0}}
  ablation_routed_no_aux: {model: {role_loss_weight: 0}}
may_differ: [model.markers, model.routing, model.role_loss_weight]
