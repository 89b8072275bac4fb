"""LoRA on the backbone through peft, and an adapter as a small folder with the configuration and the processor."""

import copy
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..models.common.backbones import load_backbone, read_config, weights_checksum
from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, did_you_mean, located, quoted, require
from ..models.common.forward_options import own_layers, why_no_adapters
from ..models.common.saving import staged
from ..models.registration import model_class_of
from ..pretrained.assembly import assembled
from ..pretrained.catalogue import ReadyMade, format_1_backbone, named_by

_BASE_FILE = "base.json"


def lora_config(model: HierModel, target_modules: Sequence[str] | str | None = None, **options: Any) -> Any:
    """A `peft.LoraConfig` that adapts the backbone, and that trains and saves every layer above it whole.

    Args:
        target_modules: The ends of the names of the backbone's layers to adapt; all its linear ones by default.
        options: Any other settings of `LoraConfig`, such as `r`, `lora_alpha` and `task_type`.
    """
    if reason := why_no_adapters(model):
        raise InputError(f"{reason}. Train it without.")
    require("LoRA", "peft")
    from peft import LoraConfig

    layers = dict(model.backbone.named_modules(prefix="backbone"))
    targets = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)]
    if target_modules and target_modules != "all-linear":
        endings, targets = {name.rpartition(".")[2] for name in targets}, []
        for end in [target_modules] if isinstance(target_modules, str) else target_modules:
            named = [name for name in layers if name.endswith(f".{end}")]
            if not (found := [name for name in named if isinstance(layers[name], nn.Linear | nn.Embedding)]):
                raise InputError(f"the backbone has no layer {quoted(end)}. {did_you_mean(end, endings)}")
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


def is_adapter(name: str) -> bool:
    return Path(name, _BASE_FILE).is_file() and Path(name, "adapter_config.json").is_file()


def save_adapter(adapted: Any, processor: Any, folder: str | os.PathLike[str], base: str) -> None:
    """`base` is what training started from: a backbone, a saved model or a ready-made one."""
    plain = copy.deepcopy(adapted).unload()
    base = str(Path(base).resolve()) if Path(base).exists() else base
    with staged(folder) as stage:
        adapted.save_pretrained(str(stage), save_embedding_layers=False)
        (stage / "README.md").unlink(missing_ok=True)  # peft's is a form with nothing filled in.
        processor.save_pretrained(stage)
        plain.config.save_pretrained(stage)
        described = {"name": base, "checksum": weights_checksum(plain.backbone.state_dict())}
        (stage / _BASE_FILE).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")


def load_adapter(folder: str, config: HierConfig) -> HierModel:
    """A plain model: the base that the folder names, with the adapter merged into it."""
    require("an adapter", "peft")
    from peft import PeftModel

    base, model = json.loads(Path(folder, _BASE_FILE).read_bytes()), model_class_of(config)(config)
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    hint = f"Put the name of the right one in {_BASE_FILE}."
    for candidate in _candidates(base["name"], config):
        try:
            weights = _weights_of(candidate, config)
        except (OSError, ValueError) as error:
            raise InputError(f"its base {quoted(base['name'], 200)} could not be loaded. {hint}") from error
        fitting = {key: value for key, value in weights.items() if shapes.get(key) == value.shape}
        model.load_state_dict(fitting, strict=False)
        if weights_checksum(model.backbone.state_dict()) == base["checksum"]:
            break
    else:
        raise InputError(f"its base {quoted(base['name'], 200)} has other weights than it was trained on. {hint}")
    return PeftModel.from_pretrained(model, folder, torch_device="cpu").merge_and_unload().requires_grad_().eval()


def _candidates(base: str, config: HierConfig) -> list[ReadyMade] | list[str]:
    """A ready-made model's name may mean today's weights, or those of 0.1.0. One on the adapter's own base is first."""
    models = [model for model in (named_by(base), format_1_backbone(base)) if model]
    return sorted(models, key=lambda model: model.base != config.text_config.name_or_path) or [base]


def _weights_of(base: ReadyMade | str, config: HierConfig) -> dict[str, Any]:
    base = str(assembled(base)) if isinstance(base, ReadyMade) else base
    if isinstance(found := read_config(base), HierConfig):
        return model_class_of(found).from_pretrained(base).state_dict()
    return load_backbone(base, layers=getattr(config, "backbone_layers", None)).state_dict(prefix="backbone.")
