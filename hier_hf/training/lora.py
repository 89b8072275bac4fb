"""LoRA on the backbone, through peft."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, located, quoted, suggest
from ..models.common.peft_check import own_layers, why_no_adapters


def lora_config(model: HierModel, target_modules: Sequence[str] | str | None = None, **options: Any) -> Any:
    """A `peft.LoraConfig` that adapts the backbone, and that trains and saves every layer above it whole.

    Args:
        target_modules: The ends of the names of the backbone's layers to adapt; all its linear ones by default.
        options: Any other settings of `LoraConfig`, such as `r`, `lora_alpha` and `task_type`.
    """
    if reason := why_no_adapters(model):
        raise InputError(f"{reason}. Train it without.")
    try:
        from peft import LoraConfig
    except ImportError:
        raise InputError("LoRA needs peft. Run: pip install peft") from None

    layers = dict(model.backbone.named_modules(prefix="backbone"))
    targets = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)]
    if target_modules and target_modules != "all-linear":
        endings, targets = {name.rpartition(".")[2] for name in targets}, []
        for end in [target_modules] if isinstance(target_modules, str) else target_modules:
            named = [name for name in layers if name.endswith(f".{end}")]
            if not (found := [name for name in named if isinstance(layers[name], nn.Linear | nn.Embedding)]):
                raise InputError(f"the backbone has no layer {quoted(end)}. {suggest(end, endings)}")
            targets += found
    whole = [*own_layers(model), *(options.pop("modules_to_save", None) or [])]
    return LoraConfig(target_modules=targets, modules_to_save=list(dict.fromkeys(whole)), **options)


def add_adapters(model: HierModel, args: Any) -> Any:
    """The `PeftModel` that the `lora_` fields of `HierTrainingArguments` describe."""
    alpha = args.lora_alpha or 2 * args.lora_rank
    with located("lora_targets" if args.lora_targets else "lora_rank"):
        config = lora_config(
            model, args.lora_targets, r=args.lora_rank, lora_alpha=alpha, lora_dropout=args.lora_dropout
        )
    from peft import get_peft_model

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
