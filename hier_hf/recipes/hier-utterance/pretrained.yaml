# The ready-made model `hier-utterance`: what each turn of a chat does, from SGD's acts, with MiniLM-L6. It can stream.
architecture: hier-utterance
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  train: dialogue/sgd/train.jsonl.gz
  validation: dialogue/sgd/validation.jsonl.gz
  test: dialogue/sgd/test.jsonl.gz
  labels:
    INFORM_INTENT: states_goal
    REQUEST: asks
    INFORM: informs
    INFORM_COUNT: counts_options
    OFFER: offers
    SELECT: accepts_offer
    REQUEST_ALTS: asks_for_alternative
    OFFER_INTENT: proposes_action
    AFFIRM_INTENT: accepts_action
    NEGATE_INTENT: declines_action
    CONFIRM: checks_details
    AFFIRM: confirms
    NEGATE: says_no
    NOTIFY_SUCCESS: reports_success
    NOTIFY_FAILURE: reports_failure
    REQ_MORE: offers_more_help
    THANK_YOU: thanks
    GOODBYE: ends_chat
  augment:
    copies: 1
model:
  layout: utterance
  causal: true
  pooling: mean
  num_layers: 2
  feedforward_width: 384
  context_turns: 32
training:
  num_train_epochs: 1
  per_device_train_batch_size: 4
  lora_rank: 12
  lora_alpha: 24
  learning_rate: 1.5e-3
  learning_rates: {head: 7e-4}
  warmup_steps: 0.05
  weight_decay: 0.01
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 300
card:
  license: cc-by-sa-4.0
  language: en
  data: Schema-Guided Dialogue (SGD)
  data_credit: >-
    Rastogi, Zang, Sunkara, Gupta and Khaitan 2020, Towards Scalable Multi-domain Conversational Agents: The
    Schema-Guided Dialogue Dataset. The acts are those of that paper's simulator, whose turns crowd workers reworded.
    We gave the acts plainer names.
  data_license: CC BY-SA 4.0
  limits: >-
    It reads English, and learnt from task-oriented dialogue: searches, bookings and payments. It has no label for a
    greeting, a complaint, an apology or small talk, and gives such a turn the nearest act or none.
variants:
  transformer: {}
  encoder: {model: {sequence_model: none}}
seeds: [42]
