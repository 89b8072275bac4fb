"""Leaving the lower part of the backbone untrained."""

from torch import nn

from ..models.common.base_model import HierModel
from ..models.common.errors import InputError


def freeze_lower_layers(model: HierModel, count: int) -> None:
    """Freeze the backbone's embeddings and its lowest `count` layers."""
    depth = model.config.text_config.num_hidden_layers
    if count > depth:
        raise InputError(f"frozen_layers cannot be {count}. The backbone has {depth} layers.")
    getattr(model.backbone, "embeddings", model.get_input_embeddings()).requires_grad_(False)
    stacks = [
        module for module in model.backbone.modules() if isinstance(module, nn.ModuleList) and len(module) == depth
    ]
    if count and not stacks:
        raise InputError("frozen_layers: this backbone's layers share their weights. Set it to 0, or leave it out.")
    for layer in stacks[0][:count] if count else []:
        layer.requires_grad_(False)
