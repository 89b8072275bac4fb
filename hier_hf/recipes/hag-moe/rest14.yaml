# SemEval-2014 restaurants, with MiniLM-L6.
architecture: hag-moe
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: absa/semeval14_xml/Restaurants_Train_v2.xml
  test: absa/semeval14_xml/Restaurants_Test_Gold.xml
  validation_share: 0  # The settings were chosen with 30% held out. A smaller share chooses a checkpoint by chance.
  augment:
    joined_reviews: 0.1
model:
  label_smoothing: 0.1
  fusion: additive
  expert_type: low_rank
  dropout: 0.2
  balance_loss_weight: 0.1
  tagging_loss_weight: 6
training:
  num_train_epochs: 4
  per_device_train_batch_size: 8
  learning_rate: 1e-4
  learning_rates: {head: 1e-3}
  warmup_steps: 0.1
  weight_decay: 0.01
  frozen_layers: 0
card:
  license: other
  language: en
  data: SemEval-2014 Task 4, restaurants
  data_credit: >-
    Pontiki et al. 2014, SemEval-2014 Task 4: Aspect Based Sentiment Analysis. Labelled by the task's annotators, on
    sentences from Ganu et al. 2009.
  data_license: none stated, so treated as research only
variants:
  experts: {}
  base: {model: {mode: base}}
seeds: [1, 2, 3]
