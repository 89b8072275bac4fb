# LED-base on the arXiv files of Cohan et al., or on your own papers with --train. It wants a GPU.
architecture: section-led
backbone: allenai/led-base-16384
data:
  train: papers/arxiv-dataset/train.txt   # For its own splits, pass val.txt as --validation and test.txt as --test.
  max_validation: 200   # Every evaluation writes their summaries.
model:
  decoder_targets: [q_proj, v_proj, out_proj, fc2]   # This base has never learnt to summarise.
  copy_bonus: 3
  whole_sentences: true
training:
  per_device_eval_batch_size: 1
  warmup_steps: 0.05
  activation_checkpointing: true
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 1
    per_device_train_batch_size: 1
    gradient_accumulation_steps: 8
    learning_rate: 5e-4
variants:
  main: {}
  baseline: {model: {markers: false, routing: false, role_loss_weight: 0}}
  ablation_no_routing: {model: {routing: false}}
  ablation_no_aux: {model: {routing: false, role_loss_weight: 0}}
  ablation_routed_no_aux: {model: {role_loss_weight: 0}}
may_differ: [model.markers, model.routing, model.role_loss_weight]
