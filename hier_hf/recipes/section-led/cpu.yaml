# Abstracts from your own papers, with BART-base and settings for a CPU. Pass --train.
architecture: section-led
backbone: facebook/bart-base
data:
  max_validation: 8   # Every evaluation writes their summaries.
model:
  input_tokens: 1024
  summary_tokens: 256
  attention_window: 512
  rank: 16
  alpha: 32
  decoder_targets: [q_proj, v_proj, out_proj, fc2]   # This base has never learnt to summarise.
  copy_bonus: 3
  whole_sentences: true
  generation: {min_new_tokens: 100, length_penalty: 2.0, early_stopping: true}
training:
  per_device_eval_batch_size: 1
  warmup_steps: 0.1
defaults:   # For plenty of labels; with few, the run chooses others. To fix a setting, move it up under training.
  training:
    num_train_epochs: 1
    per_device_train_batch_size: 1
    gradient_accumulation_steps: 2
    learning_rate: 6e-4
    backbone_dropout: 0.0
    eval_strategy: "no"
    save_strategy: steps
    save_steps: 50
    logging_steps: 25
