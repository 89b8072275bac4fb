"""Classification losses. They are computed in float32, and are zero, not NaN, for a batch without targets."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from .base_config import HierConfig

NO_TARGET = -100


def total_loss(terms: Mapping[str, Tensor]) -> Tensor | None:
    return torch.stack(list(terms.values())).sum() if terms else None


def mean_over_targets(losses: Tensor, targets: Tensor) -> Tensor:
    """The mean of `losses` over the places that have a target."""
    counted = has_target(targets)
    return (losses * counted).sum() / counted.sum().clamp(min=1)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Plain cross-entropy of `logits` (..., classes) against `targets` (...)."""
    targets = targets.flatten()
    losses = functional.cross_entropy(logits.flatten(0, -2).float(), targets, reduction="none", ignore_index=NO_TARGET)
    return mean_over_targets(losses, targets)


def binary_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Of `logits` against `targets` of the same shape, which are 1 or 0."""
    losses = functional.binary_cross_entropy_with_logits(logits.float(), targets.clamp(min=0).float(), reduction="none")
    return mean_over_targets(losses, targets)


def has_target(targets: Tensor) -> Tensor:
    """Where there is one: among classes, which are -100 for none, or among rows of numbers, which are NaN for none."""
    return ~targets[..., 0].isnan() if targets.is_floating_point() else targets != NO_TARGET


def label_set_loss(logits: Tensor, targets: Tensor, config: HierConfig) -> Tensor:
    """For several labels at once, given as ones and zeros (..., labels), with the weights and smoothing of `config`."""
    smoothed = targets.nan_to_num() * (1 - config.label_smoothing) + config.label_smoothing / 2
    weights = targets.new_tensor([(config.class_weights or {}).get(label, 1.0) for label in config.labels])
    losses = functional.binary_cross_entropy_with_logits(logits.float(), smoothed, pos_weight=weights, reduction="none")
    return mean_over_targets(losses.mean(-1), targets)


def label_loss(logits: Tensor, targets: Tensor, config: HierConfig, focal_gamma: float = 0.0) -> Tensor:
    """Cross-entropy with the class weights and smoothing of `config`, each term scaled by `(1 - p) ** focal_gamma`."""
    return log_probability_loss(logits.float().log_softmax(-1), targets, config, focal_gamma)


def log_probability_loss(
    log_probabilities: Tensor, targets: Tensor, config: HierConfig, focal_gamma: float = 0.0
) -> Tensor:
    """As `label_loss`, from the logarithms of the labels' probabilities, which need not add up to 1.

    The sum is divided by the number of targets, not by their weights, which would cancel in a batch of one class.
    """
    classes = targets.clamp(min=0)
    of_target = log_probabilities.gather(-1, classes.unsqueeze(-1)).squeeze(-1)
    losses = -(1 - config.label_smoothing) * of_target - config.label_smoothing * log_probabilities.mean(-1)
    if focal_gamma:
        losses = losses * (1 - of_target.exp()).clamp(min=1e-12) ** focal_gamma
    if config.class_weights:
        losses = losses * losses.new_tensor([config.class_weights.get(label, 1.0) for label in config.labels])[classes]
    return mean_over_targets(losses, targets)
