"""Making the backbone cheaper to train."""

from typing import Any

from torch import nn

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError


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
