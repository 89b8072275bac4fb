architecture: section-led
backbone: facebook/bart-base
data:
  max_train: 300
  validation_share: 0
  sources:
    pmc:
      train: papers/pmc_trials/train.jsonl.gz
      test: papers/pmc_trials/test.jsonl.gz
    more:
      train: papers/pmc_trials_more/train.jsonl.gz
    plos:
      train: papers/plos/train.jsonl.gz
    fields:
      train: papers/ten_fields/train.jsonl.gz
      test: papers/ten_fields/test.jsonl.gz
    scisummnet:
      test: papers/acl_scisummnet/test.jsonl.gz
model:
  writes: false
card:
  license: apache-2.0
  language: en
  data: papers of PubMed Central, PLOS and Elsevier's OA-STM corpus
  data_credit: The trials were collected by Lehman, DeYoung, Barzilay and Wallace
    2019, and the other papers by their publishers. The summaries are the abstracts
    of the papers' own authors.
  data_license: CC BY, versions 2.0 to 4.0
  limits: Its summaries of trials are no basis for a medical decision.
calibrate: true
