# Reply links and pronouns, from your own conversations, with heads as wide as their layers. Pass --train.
architecture: conversation-gnn
backbone: google-bert/bert-base-uncased
training:
  per_device_eval_batch_size: 4
  warmup_steps: 0.05
  weight_decay: 0.01
  train_sampling_strategy: group_by_length
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 10
    per_device_train_batch_size: 4
    learning_rate: 5e-4
variants:
  full: {}
  no-pair-features: {model: {pair_features: false}}
  no-cross-attention: {model: {cross_attention: false}}
  pair-features-alone: {model: {reads_text: false}}
seeds: [1, 2, 3]
