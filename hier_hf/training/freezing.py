"""Leaving the lower part of the backbone untrained."""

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
