"""`TrainingArguments` with the settings of `HierTrainer`, and what those do to the backbone."""

import os
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import torch
from torch import nn
from transformers import TrainingArguments

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, check_range

_STOCK_NAMES = {stock.name for stock in fields(TrainingArguments)}


@dataclass
class HierTrainingArguments(TrainingArguments):
    """`TrainingArguments`, with the settings that `HierTrainer` adds.

    Args:
        learning_rates: The peak rate of a parameter group, such as `{"head": 5e-4}`. Others get `learning_rate`.
        class_weights: "balanced", for weights inverse to the classes' counts in the training set, or weights by label.
        early_stopping_patience: Stop after this many evaluations without a gain in `metric_for_best_model`, and end
            with the best checkpoint.
        frozen_layers: Freeze the backbone's embeddings and this many of its lowest layers; 0 is the embeddings alone.
        backbone_dropout: Set every dropout inside the backbone to this. On a CPU, 0 is faster.
        long_warmup: Warm up for a tenth as many steps as there are records, and 1,000 at least, in place of
            `warmup_steps`.
        lora_rank: Freeze the backbone and train LoRA adapters of this rank on it. `save_model` merges them,
            and `save_adapter` saves them alone.
        lora_alpha: The adapters' scale; twice the rank by default.
        lora_dropout: Dropout on the adapters' input.
        lora_targets: The last parts of the names of the backbone's linear layers to adapt; all of them by default.
    """

    learning_rates: dict[str, float] = field(default_factory=dict)
    class_weights: Literal["balanced"] | dict[str, float] | None = None
    early_stopping_patience: int | None = None
    frozen_layers: int | None = None
    backbone_dropout: float | None = None
    long_warmup: bool = False
    lora_rank: int | None = None
    lora_alpha: float | None = None
    lora_dropout: float = 0.0
    lora_targets: list[str] | None = None
    # Recipes use these two names, which early versions of transformers 5 lack.
    if "train_sampling_strategy" not in _STOCK_NAMES:
        train_sampling_strategy: Literal["random", "group_by_length"] = "random"
    if "activation_checkpointing" not in _STOCK_NAMES:
        activation_checkpointing: bool = False

    def __post_init__(self) -> None:
        if "activation_checkpointing" not in _STOCK_NAMES and self.activation_checkpointing:
            self.gradient_checkpointing = True
        check_range(self, "early_stopping_patience", "lora_rank", "per_device_train_batch_size", low=1)
        check_range(self, "learning_rate", "frozen_layers", low=0)
        check_range(self, "lora_dropout", "backbone_dropout", low=0, high=1)
        if self.early_stopping_patience is not None:
            if self.eval_strategy == "no":
                raise InputError('early_stopping_patience needs evaluations. Set eval_strategy, to "epoch" for one.')
            self.save_strategy = self.eval_strategy
            self.load_best_model_at_end = True
            self.restore_callback_states_from_checkpoint = True
        if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not torch.accelerator.is_available():
            self.use_cpu = True  # Otherwise accelerate does not join the processes, and each trains on its own.
        self.dataloader_pin_memory &= torch.accelerator.is_available()  # Without one, torch warns at every epoch.
        super().__post_init__()


def freeze_lower_layers(model: HierModel, count: int) -> None:
    """Freeze the backbone's embeddings and its lowest `count` layers."""
    layers: Any = next((module for module in model.backbone.modules() if isinstance(module, nn.ModuleList)), [])
    if count > len(layers):
        raise InputError(f"frozen_layers cannot be {count}. The backbone has {len(layers)} layers.")
    getattr(model.backbone, "embeddings", model.get_input_embeddings()).requires_grad_(False)
    for layer in list(layers)[:count]:
        layer.requires_grad_(False)


def keeps_states(model: HierModel, args: Any) -> bool:
    """Whether the backbone gives a text the same states all through training."""
    is_frozen = not any(parameter.requires_grad for parameter in model.backbone.parameters())
    return is_frozen and getattr(args, "backbone_dropout", None) == 0


def set_backbone_dropout(model: HierModel, share: float) -> None:
    for module in model.backbone.modules():
        if isinstance(module, nn.Dropout):
            module.p = share
        for name in ("dropout", "attention_dropout", "activation_dropout"):  # Some keep a number, and no layer.
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, share)
