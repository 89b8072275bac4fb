# Labels on conversations or on their turns, from your own files, with BERT-base. Pass --train.
architecture: hier-utterance
backbone: google-bert/bert-base-uncased
training:
  warmup_steps: 0.1
  weight_decay: 0.01
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 5
    per_device_train_batch_size: 8
    learning_rate: 3e-5
    learning_rates: {head: 2e-4}
    early_stopping_patience: 3
variants:
  transformer: {}
  lstm: {model: {sequence_model: lstm}}
  encoder: {model: {sequence_model: none}}
  ensemble: {ensemble: [encoder, lstm]}
seeds: [1, 2, 3]
