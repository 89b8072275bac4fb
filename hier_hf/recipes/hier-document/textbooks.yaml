# For compare: the hierarchy against the mean over windows, above a frozen MiniLM-L6, on the subjects of textbooks.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: documents/textbook_subjects/train.jsonl.gz
  validation: documents/textbook_subjects/validation.jsonl.gz
  test: documents/textbook_subjects/test.jsonl.gz
  max_train: 270
model:
  window_tokens: 128
  level_width: 128
  label_smoothing: 0.1
training:
  num_train_epochs: 4
  per_device_train_batch_size: 8
  learning_rates: {hierarchy: 5e-4, head: 3e-3}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
card:
  license: cc-by-3.0
  language: en
  data: sections of nine OpenStax textbooks
  data_credit: OpenStax (Rice University). A section's label is the subject of its book.
  data_license: CC BY 3.0
variants:
  hierarchy: {}
  window-mean: {model: {aggregation: windows}}
may_differ: [model.aggregation]
seeds: [1, 2, 3]
