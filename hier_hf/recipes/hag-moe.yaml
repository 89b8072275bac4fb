# Aspect sentiment on your own reviews, with BERT-base. Pass --train.
architecture: hag-moe
backbone: google-bert/bert-base-uncased
data:
  augment:
    joined_reviews: 0.1
model:
  label_smoothing: 0.1
  tagging_loss_weight: 4
training:
  warmup_steps: 0.1
  weight_decay: 0.01
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 5
    per_device_train_batch_size: 16
    learning_rate: 5e-5
    learning_rates: {head: 5e-4}
    early_stopping_patience: 3
variants:
  experts: {}
  base: {model: {mode: base}}
seeds: [1, 2, 3]
