# Labels on documents from your own files, with MiniLM-L6 and settings for a CPU. Pass --train.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
model:
  window_tokens: 128
  label_smoothing: 0.1
  dropout: 0.0
training:
  warmup_steps: 0.05
  weight_decay: 0.01
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 4   # For some hundreds of documents. With thousands, give two.
    per_device_train_batch_size: 4
    learning_rate: 1e-4
    learning_rates: {hierarchy: 1e-4, head: 2e-4}
    frozen_layers: 2
    backbone_dropout: 0.0
