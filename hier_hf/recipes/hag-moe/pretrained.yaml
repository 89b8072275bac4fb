# The ready-made model `hag-moe`. `scripts/prepare_reviews.py` writes the files in runs/reviews.
architecture: hag-moe
backbone: cross-encoder/nli-deberta-v3-xsmall
data:
  validation_share: 0.04
  sources:
    written:
      train: runs/reviews/written.jsonl
      validation: runs/reviews/written-validation.jsonl
      weight: 3
    labelled:
      train: runs/reviews/labelled.jsonl
      weight: 2
    cebab:
      train: runs/reviews/cebab.jsonl
      weight: 0.3
    dmaste:
      train: absa/dmaste/*/train.txt
      validation: absa/dmaste/*/dev.txt
      test: absa/dmaste/*/test.txt
      weight: 1.7
    mams:
      train: absa/mams_atsa/train.xml
      validation: absa/mams_atsa/val.xml
      test: absa/mams_atsa/test.xml
      fully_annotated: false
      weight: 0.8
    sentfin:
      train: absa/sentfin/SEntFiN.csv.gz
      columns: {text: Title, aspects: Decisions}
      skip_invalid: true
      weight: 0.15
    newsmtsc:
      train: absa/newsmtsc/train.jsonl.gz
      validation: absa/newsmtsc/dev_rw.jsonl
      test: absa/newsmtsc/test_rw.jsonl
      columns: {text: sentence_normalized, aspects: targets, aspect: mention}
      labels: {2: negative, 4: neutral, 6: positive}
      fully_annotated: false
      weight: 0.15
    # These two are never trained on. Their test sentences are taken out of the other sources.
    restaurants:
      test: absa/semeval14_xml/Restaurants_Test_Gold.xml
    laptops:
      test: absa/semeval14_xml/Laptops_Test_Gold.xml
  augment:
    excerpts: 0.5
    plain_mentions: 0.15
    retyped_share: 0.15
    long_reviews: 0.3
model:
  head_width: 256
  fusion: concat
  expert_type: low_rank
  balance_loss_weight: 0.1
  window_tokens: 256
  label_smoothing: 0.03
  tagging_loss_weight: 4
  spell_emoji: true
  problem_threshold: 0.7
  label_biases: {neutral: -1.5}  # MAMS calls any aspect neutral that is only mentioned, and people give few such.
  language: English
  topic_encoder: sentence-transformers/all-MiniLM-L6-v2
training:
  num_train_epochs: 1
  per_device_train_batch_size: 12
  lora_rank: 18
  lora_alpha: 32
  learning_rate: 6e-4
  learning_rates: {head: 1e-3}
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 200
card:
  license: apache-2.0
  language: en
  data: model-written reviews, CEBaB, DMASTE, MAMS, SEntFiN, NewsMTSC, Banking77 and complaints to the CFPB
  data_credit: >-
    The model-written reviews are model-labelled, and so are the clauses in 1,020 texts of CEBaB, DMASTE, Banking77
    (Casanueva et al. 2020) and the complaint database of the US Consumer Financial Protection Bureau.
    CEBaB: Abraham et al. 2022, labelled by crowd workers.
    DMASTE: Xu, Yang, Wu, Chen, Zhao and Dai 2023, labelled by that paper's annotators.
    MAMS: Jiang, Chen, Xu, Ao and Yang 2019, labelled by that paper's annotators.
    SEntFiN: Sinha, Kedas, Kumar and Malo 2022, labelled by that paper's annotators.
    NewsMTSC: Hamborg and Donnay 2021, labelled by crowd workers.
    The restaurant and laptop test sets, which it never learnt from, are those of SemEval-2014 Task 4 (Pontiki et al.
    2014), labelled by the task's annotators.
  data_license: >-
    CC BY 4.0 for CEBaB and Banking77, MIT for DMASTE, SEntFiN and NewsMTSC, and Apache-2.0 for MAMS and the
    model-written reviews. The Bureau publishes its database for free use. These are the licences of their authors'
    repositories, and none speaks of the rights in the quoted reviews and news
  limits: >-
    It reads English only, and says so of other text. It often takes sarcasm at its word, and may take a misfortune that
    is only background for a complaint. It passes over aspects that are only mentioned.
