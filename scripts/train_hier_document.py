"""Train the hierarchical document transformer with the stock `Trainer`. Copy this file and change what you like.

python scripts/train_hier_document.py train.jsonl validation.jsonl runs/documents
"""

import argparse

import torch
from transformers import Trainer, TrainingArguments, set_seed

from hier_hf import HierDocumentModel, HierDocumentProcessor, evaluate_model, read_records

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("validation")
parser.add_argument("out")
parser.add_argument("--backbone", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--epochs", type=float, default=4)
options = parser.parse_args()

train = read_records("hier-document", options.train)
validation = read_records("hier-document", options.validation, split="validation")

set_seed(42)
model = HierDocumentModel.from_backbone(options.backbone, labels=sorted(set(train["label"])))
processor = HierDocumentProcessor.from_backbone(options.backbone, model.config)

arguments = TrainingArguments(
    output_dir=f"{options.out}/checkpoints",
    num_train_epochs=options.epochs,
    per_device_train_batch_size=4,
    learning_rate=1e-4,
    warmup_steps=0.1,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    remove_unused_columns=False,  # The processor needs the records' own keys.
    use_cpu=not torch.accelerator.is_available(),  # Under torchrun, CPU processes join only if told.
)
trainer = Trainer(
    model,
    arguments,
    data_collator=processor,
    train_dataset=train,
    eval_dataset=validation,
    processing_class=processor,
)
trainer.train()
trainer.save_model(options.out)
trainer.accelerator.print(evaluate_model(model, processor, validation).summary())
