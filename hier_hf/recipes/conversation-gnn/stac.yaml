# STAC: links between the units of a game's chat, with narrow heads.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: links/stac/train_data.json
  test: links/stac/test_data.json
model:
  head_width: 32
  pretrained_tokens: true
  curriculum: [0.02, 0.05]
training:
  num_train_epochs: 2
  per_device_train_batch_size: 8
  learning_rate: 5e-4
  learning_rates: {head: 2e-3}
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 0
  eval_strategy: "no"
card:
  license: other
  language: en
  data: STAC
  data_credit: >-
    Asher, Hunter, Morey, Benamara and Afantenos 2016, Discourse Structure and Dialogue Acts in Multiparty Dialogue:
    the STAC Corpus. Labelled by that project's annotators.
  data_license: research only; the corpus is reported to be CC BY-NC-SA 4.0
variants:
  full: {}
  pair-features-alone: {model: {reads_text: false}}
  no-cross-attention: {model: {cross_attention: false}}
  entity-edges: {model: {edge_types: [temporal, topic, continuation, clarification, entity]}}
  dependency-edges: {model: {dependency_edges: true}}   # It needs the parses that scripts/add_parses.py adds.
seeds: [1]
