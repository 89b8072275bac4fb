"""peft freezes all that it is not told to train, and saves none of it. That must not befall a new layer."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from .errors import InputError

# peft keeps a layer that it trains whole under these two names.
_TRAINED_WHOLE = {"modules_to_save", "original_module"}
# Under a `task_type`, peft trains a layer of such a name whole, and cannot reload one that lies inside another.
_HEAD_NAMES = {"classifier", "pre_classifier", "qa_outputs", "score"}


def own_layers(model: nn.Module) -> list[str]:
    """The layers that no pretrained encoder brings, named as peft's `modules_to_save` takes them."""
    children = dict(model.named_children())
    if isinstance(children["backbone"], PreTrainedModel):
        del children["backbone"]
    return list(_callable_parts(children.items(), ""))


def _callable_parts(children: Iterable[tuple[str, nn.Module]], prefix: str) -> Iterator[str]:
    """peft cannot stand in for a list or a dictionary of layers, but only for each of its members."""
    for name, child in children:
        holds_head = any(key.rpartition(".")[2] in _HEAD_NAMES for key, _ in child.named_modules())
        if holds_head or isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _callable_parts(child.named_children(), f"{prefix}{name}.")
        elif any(True for _ in child.parameters()):
            yield prefix + name


def why_no_adapters(model: Any) -> str | None:
    """The reason, if there is one, why LoRA on the backbone makes no sense."""
    if model.has_own_adapters:
        return "LoRA adds adapters, and this model has its own"
    is_pretrained = isinstance(model.backbone, PreTrainedModel)
    return None if is_pretrained else "LoRA adapts a pretrained encoder, and this model has none"


def check_adapters(model: Any, configs: Collection[Any]) -> None:
    """Refuse adapters that peft has just added, if they leave out a layer whose weights are saved nowhere."""
    whole = {name for config in configs for name in getattr(config, "modules_to_save", None) or ()}
    for key, _ in model.named_modules():
        if ".original_module." in key and key.rpartition(".")[2] in whole:
            raise InputError(
                f"peft could not reload {key.partition('.')[0]}, as it would save a layer inside it a second time. "
                "Start the model again, with hier_hf.lora_config(model)."
            )
    new = [name for name in own_layers(model) if name.partition(".")[0] not in model.stored_layers]
    left_out = [
        name
        for name in new
        if not all(_TRAINED_WHOLE & set(key.split(".")) for key, _ in model.get_submodule(name).named_parameters())
    ]
    if not left_out:
        return
    listed = ", ".join(dict.fromkeys(name.partition(".")[0] for name in left_out))
    if all(config.inference_mode for config in configs):
        warnings.warn(
            f"This adapter lacks layers that are random in this model: {listed}. Load it on the saved model that it "
            "was trained on.",
            stacklevel=2,
        )
        return
    mend = f"Start the model again with hier_hf.lora_config(model), or give your LoraConfig modules_to_save={new}."
    if reason := why_no_adapters(model):
        mend = f"{reason}. Start it again, and train it without peft."
    raise InputError(f"peft would leave these new layers random, and out of the saved adapter: {listed}. {mend}")
