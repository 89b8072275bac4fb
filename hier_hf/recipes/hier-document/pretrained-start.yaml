# The first half of the ready-made `hier-document`: above a frozen MiniLM-L6, the levels learn to put a text near its query.
architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  validation_share: 0
  sources:
    abstracts:
      train: papers/pmc_trials/train.jsonl.gz
      columns: {paragraphs: sections, query: abstract_text}
      weight: 0.12
    journals:    # A journal's name is a short query for a broad topic, as the name of a class is.
      train: papers/pmc_trials/train.jsonl.gz
      columns: {paragraphs: sections, query: journal}
      weight: 0.12
    textbooks:   # It learns their sections' titles, and never sees their subjects.
      train: documents/textbook_subjects/train.jsonl.gz
      validation: documents/textbook_subjects/validation.jsonl.gz
      test: documents/textbook_subjects/test.jsonl.gz
      columns: {query: title}
      weight: 0.3
    scisummnet:  # Never trained on.
      validation: papers/acl_scisummnet/validation.jsonl.gz
      test: papers/acl_scisummnet/test.jsonl.gz
      columns: {paragraphs: sections, query: abstract_text}
model:
  contrastive: true
  window_tokens: 128
  level_width: 128
training:
  num_train_epochs: 2
  per_device_train_batch_size: 16
  learning_rates: {hierarchy: 1e-3}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
card:
  license: cc-by-4.0
  language: en
  data: PubMed Central papers on trials, and OpenStax textbooks
  data_credit: >-
    The papers are their authors', as gathered by Lehman, DeYoung, Barzilay and Wallace 2019. The textbooks are by
    OpenStax (Rice University). Nobody labelled either. ScisummNet (Yasunaga et al. 2019) only measures the model.
  data_license: CC BY, in versions 2.0 to 4.0
