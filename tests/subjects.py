"""An architecture set up for the tests that run over the registry."""

import torch

from hier_hf import HierTrainer, HierTrainingArguments
from hier_hf.data.io.reading import ReadContext
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import read_splits

from .support import (
    pipeline_of,
    start,
    with_large_head_weights,
)

# Settings on top of the sample recipe's, to keep a model that has no backbone to follow small.
SMALL = {
    "conversation-gnn": {"token_width": 32, "message_width": 16, "token_heads": 2, "head_width": 8},
    "section-led": {"attention_window": 64, "input_tokens": 140, "summary_tokens": 10},
}


class Subject:
    """An architecture, set up as its sample recipe has it."""

    def __init__(self, task, backbone):
        self.task, self.backbone = task, backbone
        recipe = load_recipe(f"{task.name}/sample")
        records = read_splits(recipe)["train"].records
        self.settings = {**task.settings_from(records, recipe.model), **recipe.model, **SMALL.get(task.name, {})}
        self.records = task.training_records(records, ReadContext(), self.start()[0].config)[:8]

    def start(self, **settings):
        torch.manual_seed(0)
        return start(self.task.model_class, self.backbone, **{**self.settings, **settings})

    def decisive_pipeline(self, backbone=None):
        """It has seen targets once, since a head that has not may give no output."""
        model, processor = start(self.task.model_class, backbone or self.backbone, **self.settings)
        model.train()(**processor(self.records))
        return pipeline_of(with_large_head_weights(model).eval(), processor)

    def train(self, folder, model_settings=None, resume=None, **arguments):
        model, processor = self.start(**(model_settings or {}))
        arguments = {"max_steps": 4, "per_device_train_batch_size": 4, "save_strategy": "no", **arguments}
        arguments = {"optim": "sgd", "learning_rate": 0.1, "use_cpu": True, "disable_tqdm": True, **arguments}
        trainer = HierTrainer(
            model, HierTrainingArguments(str(folder), **arguments), None, self.records, None, processor
        )
        trainer.train(resume)
        return trainer
