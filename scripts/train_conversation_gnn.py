"""Train the conversation GNN. Copy this file and change what you like.

    python scripts/train_conversation_gnn.py logs/train logs/validation runs/threads

The stock `Trainer` works too, with `remove_unused_columns=False`, but leaves out the curriculum and the schedules.
Each conversation is one example here, so cut very long logs first, or use `hier-hf train`, which does.
"""

import argparse

from transformers import set_seed

import hier_hf

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
for name in ("train", "validation", "out"):
    parser.add_argument(name)
parser.add_argument("--backbone", default="sentence-transformers/all-MiniLM-L6-v2", help="gives the token table")
parser.add_argument("--epochs", type=float, default=10)
options = parser.parse_args()

set_seed(42)
model = hier_hf.ConversationGNNModel.from_backbone(options.backbone, head_width=32, pretrained_tokens=True)
trainer = hier_hf.HierTrainer(
    model,
    hier_hf.HierTrainingArguments(
        output_dir=f"{options.out}/checkpoints",
        num_train_epochs=options.epochs,
        per_device_train_batch_size=2,
        learning_rate=1e-3,
        warmup_steps=0.05,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
    ),
    train_dataset=hier_hf.read_records("conversation-gnn", options.train),
    eval_dataset=hier_hf.read_records("conversation-gnn", options.validation, split="validation"),
    processing_class=hier_hf.ConversationGNNProcessor.from_backbone(options.backbone, model.config),
    record_metrics=hier_hf.record_metrics,
)
trainer.train()
trainer.save_model(options.out)
trainer.accelerator.print(trainer.evaluate())
