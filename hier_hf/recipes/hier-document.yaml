# Labels on documents of any length, from your own files, with RoBERTa-base. Pass --train.
architecture: hier-document
backbone: FacebookAI/roberta-base
model:
  label_smoothing: 0.1
training:
  warmup_steps: 0.1      # Or long_warmup: true, for a long run.
  weight_decay: 0.01
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 20   # The most, for under 5,000 records; early stopping usually ends it. With more, give fewer.
    per_device_train_batch_size: 16
    gradient_accumulation_steps: 2
    learning_rate: 2e-5
    learning_rates: {hierarchy: 5e-4, head: 1e-3}
    early_stopping_patience: 3
variants:
  hierarchy: {}
  first-512: {model: {first_tokens: 512}}
  window-mean: {model: {aggregation: windows}}
may_differ: [model.first_tokens, model.aggregation]
seeds: [1, 2, 3]
