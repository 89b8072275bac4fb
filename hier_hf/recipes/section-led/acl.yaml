# Computational linguistics papers of ScisummNet, with BART-base. compare trains all five variants.
architecture: section-led
backbone: facebook/bart-base
data:
  train: papers/acl_scisummnet/train.jsonl.gz
  validation: papers/acl_scisummnet/validation.jsonl.gz
  test: papers/acl_scisummnet/test.jsonl.gz
  max_validation: 24
model:
  input_tokens: 2048
  summary_tokens: 256
  attention_window: 512
  rank: 16
  alpha: 32
  decoder_targets: [q_proj, v_proj, out_proj, fc2]   # This base has never learnt to summarise.
  generation: {min_new_tokens: 100, length_penalty: 2.0, early_stopping: true}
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
  license: cc-by-nc-sa-3.0
  language: en
  data: ScisummNet
  data_credit: Yasunaga et al. 2019, ScisummNet. The summaries are the abstracts of the papers' own authors.
  data_license: CC BY 4.0 for the corpus; older ACL Anthology papers are CC BY-NC-SA 3.0
variants:
  main: {}
  baseline: {model: {markers: false, routing: false, role_loss_weight: 0}}
  ablation_no_routing: {model: {routing: false}}
  ablation_no_aux: {model: {routing: false, role_loss_weight: 0}}
  ablation_routed_no_aux: {model: {role_loss_weight: 0}}
may_differ: [model.markers, model.routing, model.role_loss_weight]
