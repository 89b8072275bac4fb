"""What training changed in a model, in few bytes, and the trained weights again from that.

A weight that training left alone is not stored. One that LoRA changed is stored as two thin factors, found here from
the merged weight, so that using a ready-made model needs no adapter library. Any other is stored whole.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

_LEFT, _RIGHT = ":left", ":right"
_HIGHEST_RANK = 64
# Merging an adapter in float32 leaves errors far below this, and training moves weights by far more.
_NOISE = 1e-5


def changes_between(start: Mapping[str, Tensor], trained: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What `apply_changes` needs to turn `start` into `trained`, rounded to float16."""
    changes = {}
    for name, weight in trained.items():
        if torch.equal(weight, start[name]):
            continue
        if weight.ndim == 2 and (factors := _thin_factors(weight - start[name])):
            changes[name + _LEFT], changes[name + _RIGHT] = factors
        else:
            changes[name] = weight
    return {name: (part.half() if part.is_floating_point() else part).contiguous() for name, part in changes.items()}


def apply_changes(weights: Mapping[str, Tensor], changes: Mapping[str, Tensor]) -> None:
    """Change `weights`, a model's `state_dict`, in place."""
    for key, change in changes.items():
        if key.endswith(_LEFT):
            name = key.removesuffix(_LEFT)
            weights[name].add_(change.double() @ changes[name + _RIGHT].double())
        elif not key.endswith(_RIGHT):
            weights[key].copy_(change)


def _thin_factors(difference: Tensor) -> tuple[Tensor, Tensor] | None:
    """Two matrices whose product is `difference`, if there are such that are smaller than it."""
    left, strengths, right = torch.svd_lowrank(difference, q=min(2 * _HIGHEST_RANK, *difference.shape))
    rank = int((strengths > 10 * _NOISE).sum())
    scale = strengths[:rank].sqrt()
    left, right = left[:, :rank] * scale, (right[:, :rank] * scale).T
    is_exact = (left @ right - difference).abs().max() < _NOISE
    return (left, right) if is_exact and left.numel() + right.numel() < difference.numel() else None
