# A toy model that summarises the bundled, model-written miniature papers, in a few minutes.
architecture: section-led
backbone: facebook/bart-base
data:
  train: sample:papers_train.jsonl
  test: sample:papers_test.jsonl
model:
  summary_tokens: 40
  decoder_targets: [q_proj, v_proj, out_proj, fc2]
  generation: {num_beams: 2}
training:
  num_train_epochs: 3
  per_device_train_batch_size: 2
  learning_rate: 2e-3
  warmup_steps: 0.1
  backbone_dropout: 0.0
  metric_for_best_model: loss
card:
  license: apache-2.0
  language: en
  data: the hier_hf sample of papers
  data_credit: The sample is model-written and model-labelled, and describes nothing real.
  data_license: Apache-2.0
  limits: It is a toy, trained on thirty miniature papers of one pattern to show how the package works.
variants:
  main: {}
  baseline: {model: {markers: false, routing: false, role_loss_weight: 0}}
  ablation_no_routing: {model: {routing: false}}
  ablation_no_aux: {model: {routing: false, role_loss_weight: 0}}
  ablation_routed_no_aux: {model: {role_loss_weight: 0}}
may_differ: [model.markers, model.routing, model.role_loss_weight]
