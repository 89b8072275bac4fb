# For compare, as hier-document/textbooks: which of 17 statements a contract entails. scripts/contract_labels.py makes the data.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
model:
  window_tokens: 128
  level_width: 128
training:
  num_train_epochs: 25
  per_device_train_batch_size: 8
  learning_rates: {hierarchy: 1e-5, head: 3e-3}   # At higher rates, the levels learn the 50 contracts by heart.
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: "no"
calibrate: false
card:
  license: cc-by-4.0
  language: en
  data: ContractNLI, 50 of its training contracts
  data_credit: Koreeda and Manning 2021, ContractNLI. Labelled by its authors, with crowd workers.
  data_license: CC BY 4.0
variants:
  hierarchy: {}
  window-mean: {model: {aggregation: windows}}
may_differ: [model.aggregation]
seeds: [1, 2, 3]
