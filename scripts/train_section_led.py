"""Train the section-routed LED with the stock `Seq2SeqTrainer`. Copy this file and change what you like.

python scripts/train_section_led.py train.jsonl validation.jsonl runs/papers
"""

import argparse

import torch
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments, set_seed

from hier_hf import SectionLEDModel, SectionLEDProcessor, evaluate_model, read_records

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("validation")
parser.add_argument("out")
parser.add_argument("--backbone", default="facebook/bart-base")
parser.add_argument("--epochs", type=float, default=4)
options = parser.parse_args()

train = read_records("section-led", options.train)
validation = read_records("section-led", options.validation, split="validation")

set_seed(42)
model = SectionLEDModel.from_backbone(options.backbone, input_tokens=2048, decoder_targets=["q_proj", "v_proj"])
processor = SectionLEDProcessor.from_backbone(options.backbone, model.config)

arguments = Seq2SeqTrainingArguments(
    output_dir=f"{options.out}/checkpoints",
    num_train_epochs=options.epochs,
    per_device_train_batch_size=1,
    per_device_eval_batch_size=1,
    learning_rate=5e-4,
    warmup_steps=0.1,
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
    remove_unused_columns=False,  # The processor needs the records' own keys.
    use_cpu=not torch.accelerator.is_available(),  # Under torchrun, CPU processes join only if told.
)
trainer = Seq2SeqTrainer(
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
