# The arXiv papers of armanc/scientific_papers, with LED-base. It wants a GPU.
# That data set's rows have lost their sections, so these are the files that it is made from. The first run fetches them (3.6 GB).
architecture: section-led
backbone: allenai/led-base-16384
data:
  train: papers/arxiv-dataset/train.txt
  validation: papers/arxiv-dataset/val.txt
  test: papers/arxiv-dataset/test.txt
  streaming: true   # The training file is too large to hold.
  skip_invalid: true   # A paper without text is counted and passed over.
  max_validation: 200   # Every evaluation writes their summaries.
training:
  num_train_epochs: 1
  per_device_train_batch_size: 1
  per_device_eval_batch_size: 1
  gradient_accumulation_steps: 8
  learning_rate: 5e-4
  warmup_steps: 0.05
  activation_checkpointing: true
card:
  language: en
  data: the arXiv part of armanc/scientific_papers
  data_credit: Cohan et al. 2018. The summaries are the abstracts of the papers' own authors.
  data_license: each paper's own
variants:
  main: {}
  baseline: {model: {markers: false, routing: false, role_loss_weight: 0}}
  ablation_no_routing: {model: {routing: false}}
  ablation_no_aux: {model: {routing: false, role_loss_weight: 0}}
  ablation_routed_no_aux: {model: {role_loss_weight: 0}}
may_differ: [model.markers, model.routing, model.role_loss_weight]
