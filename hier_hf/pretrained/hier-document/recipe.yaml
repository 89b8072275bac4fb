architecture: hier-document
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  validation_share: 0
  sources:
    names:
      train: runs/classes/names.jsonl
    complaints:
      test: documents/cfpb_complaints/test.jsonl.gz
    news:
      test: documents/ag_news/test.jsonl.gz
model:
  contrastive: true
  other_cosine: 0.15
  name_scale: 18
training:
  num_train_epochs: 1
  per_device_train_batch_size: 24
  train_sampling_strategy: sequential
  lora_rank: 8
  learning_rate: 0.0003
  learning_rates:
    hierarchy: 0
  warmup_steps: 0.08
  backbone_dropout: 0.0
  eval_strategy: 'no'
card:
  license: cc-by-sa-4.0
  language: en
  data: PubMed Central papers on trials, OpenStax textbooks, model-written texts,
    SIB-200, CLINC150 and medical abstracts
  data_credit: 'The papers are their authors'', as gathered by Lehman, DeYoung, Barzilay
    and Wallace 2019. The textbooks are by OpenStax (Rice University). The model-written
    texts are model-labelled. SIB-200: Adelani et al. 2024, labelled by that paper''s
    annotators. CLINC150: Larson et al. 2019, written by crowd workers. Medical abstracts:
    Schopf, Braun and Matthes 2022. The complaints to the US Consumer Financial Protection
    Bureau and AG News (Zhang, Zhao and LeCun 2015) only measure it.'
  data_license: CC BY for the papers, the textbooks and CLINC150, CC BY-SA for SIB-200
    and the abstracts, and Apache-2.0 for what is model-written. That of SIB-200 is
    the one that its makers are known to give, and was not in our copy
  limits: It reads English. Classes by name work for topics, and not for tone or quality.
    A text that is near one of the names goes under that, and not under `other`.
calibrate: true
