# Answers and supporting sentences, from your own questions, with RoBERTa-base. Pass --train.
architecture: hier-document-qa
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
