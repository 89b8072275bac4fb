# The ready-made model `conversation-gnn`: channels, meetings and model-written group chats, above a frozen MiniLM-L6.
# Start it --from a run of `conversation-gnn/pretrained-start`. `scripts/prepare_threads.py` writes the files in runs/threads.
architecture: conversation-gnn
backbone: sentence-transformers/all-MiniLM-L6-v2
data:
  validation_share: 0
  sources:
    irc:
      train: links/irc/train
      validation: links/irc/dev
      test: links/irc/test
      weight: 0.6
    slack:
      train: links/slack/train.jsonl.gz
      validation: links/slack/validation.jsonl.gz
      test: links/slack/test.jsonl.gz
      weight: 1.5
    ami:
      train: runs/threads/ami-train.jsonl
      test: links/ami_replies/test.jsonl.gz
      weight: 0.25
    written:
      train: runs/threads/written-train.jsonl
      validation: runs/threads/written-validation.jsonl
      test: runs/threads/written-test.jsonl
      weight: 0.1
    office:
      train: runs/threads/office-train.jsonl
      weight: 0.6
    openings:
      train: runs/threads/openings-train.jsonl
      weight: 2
    support:
      train: runs/threads/support-train.jsonl
      weight: 0.1
    stac:   # Never trained on.
      test: links/stac/test_data.json
  augment:
    copies: 1
model:
  message_encoder: pretrained
  token_width: 128
  token_heads: 4
  head_width: 32
  message_tokens: 64
  cross_attention: false
  curriculum: null
  revealed_share: 0.08
  edge_types: [temporal, topic, continuation, clarification, addressed]
training:
  num_train_epochs: 1
  per_device_train_batch_size: 4
  per_device_eval_batch_size: 1
  learning_rate: 7e-4
  warmup_steps: 0.05
  weight_decay: 0.01
  frozen_layers: 6
  backbone_dropout: 0.0
  eval_strategy: "no"
  save_strategy: steps
  save_steps: 300
card:
  license: cc-by-4.0
  language: en
  data: Ubuntu IRC, Slack channels of programmers, AMI, QMSum and model-written chats
  data_credit: >-
    Ubuntu IRC: Kummerfeld et al. 2019, labelled by that paper's trained annotators. Slack: Chatterjee, Damevski, Kraft
    and Pollock 2020, labelled by those authors. AMI: Carletta et al. 2005, labelled by that project's annotators. The
    weights for choosing history come from QMSum (Zhong et al. 2021, labelled by that paper's annotators). The
    model-written chats are model-labelled. STAC (Asher, Hunter, Morey, Benamara and Afantenos 2016) only
    measures the model.
  data_license: >-
    CC BY 4.0 for Ubuntu IRC, Slack and AMI, MIT for QMSum, and Apache-2.0 for the model-written chats. Those of Slack
    and AMI are the ones that their makers are known to give, and were not in our copies
  limits: >-
    It reads English. Where threads cross and nobody is named, it often misplaces short replies. It resolves no pronouns.
