# The large model that labels real text for the two ready-made ones, in `scripts/label_reviews.py`. It needs a GPU.
architecture: hag-moe
backbone: cross-encoder/nli-deberta-v3-base
data:
  validation_share: 0.02
  sources:
    written:
      train: runs/reviews/written.jsonl
      validation: runs/reviews/written-validation.jsonl
      weight: 5
    labelled:
      train: runs/reviews/labelled.jsonl
      weight: 3
    cebab:
      train: runs/reviews/cebab.jsonl
      weight: 0.5
    dmaste:
      train: absa/dmaste/*/train.txt
      validation: absa/dmaste/*/dev.txt
      weight: 2
    mams:
      train: absa/mams_atsa/train.xml
      validation: absa/mams_atsa/val.xml
      fully_annotated: false
      weight: 1
model:
  head_width: 256
  fusion: concat
  expert_type: low_rank
  balance_loss_weight: 0.1
  window_tokens: 256
  label_smoothing: 0.03
  tagging_loss_weight: 4
  find_conflicts: true
  excerpts: 0.5
  plain_mentions: 0.15
  retyped_share: 0.15
  span_threshold: 0.4
  opinion_threshold: 0.4
  spell_emoji: true
  long_reviews: 0.3
training:
  num_train_epochs: 1
  per_device_train_batch_size: 32
  learning_rate: 5e-5
  learning_rates: {head: 1e-3}
  warmup_steps: 0.06
  weight_decay: 0.01
  eval_strategy: "no"
