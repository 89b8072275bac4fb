"""LoRA on the backbone, through peft."""

import copy
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, quoted, suggest
from .arguments import HierTrainingArguments


def add_adapters(model: HierModel, args: HierTrainingArguments) -> Any:
    """A `PeftModel` in which the adapters and every layer above the backbone are trained."""
    if not isinstance(model.backbone, PreTrainedModel):
        raise InputError("lora_rank adapts a pretrained encoder, and this model has none. Leave it out.")
    if model.has_own_adapters:
        raise InputError("lora_rank adds adapters, and this model has its own. Leave it out, and set the model's rank.")
    try:
        from peft import LoraConfig, get_peft_model
    except ImportError:
        raise InputError("lora_rank needs peft. Run: pip install peft") from None

    layers = [name for name, module in model.backbone.named_modules(prefix="backbone") if isinstance(module, nn.Linear)]
    endings = {name.rpartition(".")[2] for name in layers}
    for target in args.lora_targets or []:
        if target not in endings:
            raise InputError(f"lora_targets: the backbone has no layer {quoted(target)}. {suggest(target, endings)}")
    config = LoraConfig(
        r=args.lora_rank,
        lora_alpha=args.lora_alpha or 2 * (args.lora_rank or 0),
        lora_dropout=args.lora_dropout,
        target_modules=[name for name in layers if name.rpartition(".")[2] in (args.lora_targets or endings)],
        modules_to_save=[
            name for name, child in model.named_children() if name != "backbone" and list(child.parameters())
        ],
    )
    adapted = get_peft_model(model, config)
    if model.dtype == torch.float32:
        # peft would cast each adapter's input to float32, and autocast would cast it straight back.
        for module in adapted.modules():
            if hasattr(module, "cast_input_dtype_enabled"):
                module.cast_input_dtype_enabled = False
    return adapted


def has_adapters(model: Any) -> bool:
    return hasattr(model, "merge_and_unload")


def without_wrapper(model: Any) -> HierModel:
    """Our model inside a `PeftModel`, adapters still in place."""
    return model.get_base_model() if has_adapters(model) else model


def merged_copy(model: Any) -> HierModel:
    """A plain model with the adapters added into its weights. `model` can go on training."""
    return copy.deepcopy(model).merge_and_unload()
