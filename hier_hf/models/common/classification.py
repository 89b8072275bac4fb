"""The last layer, its losses, and the way from logits to labels.

Losses are computed in float32, and are zero for a batch without targets. Every pipeline takes its probabilities from
here, so calibration reaches them all.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization
from typing_extensions import NotRequired, TypedDict

from .base_config import HierConfig
from .errors import InputError

NO_TARGET = -100
# The logit of a choice that cannot be made. It is finite in float16 too, so a row of nothing else gives no NaN.
IMPOSSIBLE = -1e4

_DEFAULT_THRESHOLD = 0.5


class Decision(TypedDict):
    """The choice among labels. Where there may be several, `label` lists them, and there is no `score`."""

    label: Any
    score: NotRequired[float]
    scores: dict[str, float]


class Classifier(nn.Linear):
    """The last layer of a model that gives labels.

    Where there are several labels at once, it starts by expecting one of them.

    From even odds, a short run spends itself on lowering every score, and then gives no label at all.
    """

    def __init__(self, width: int, config: HierConfig, first_deviation: float | None = None) -> None:
        """`first_deviation` is that of its first weights, where the backbone's usual one would be too large."""
        super().__init__(width, config.num_labels)
        self.first_bias = -math.log(max(1, config.num_labels - 1)) if config.is_multi_label else 0.0
        self.first_deviation = first_deviation

    def initialize_own_parameters(self) -> None:
        initialization.constant_(self.bias, self.first_bias)
        if self.first_deviation:
            initialization.normal_(self.weight, std=self.first_deviation)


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
    """The loss of `logits` against `targets` of the same shape, which are 1 or 0."""
    losses = functional.binary_cross_entropy_with_logits(logits.float(), targets.clamp(min=0).float(), reduction="none")
    return mean_over_targets(losses, targets)


def has_target(targets: Tensor) -> Tensor:
    """A mask of the places that have a target. Classes are -100 for none, and rows of numbers NaN."""
    return ~targets.isnan().all(-1) if targets.is_floating_point() else targets != NO_TARGET


def label_set_loss(logits: Tensor, targets: Tensor, config: HierConfig) -> Tensor:
    """For several labels at once, with the weights and smoothing of `config`.

    `targets` (..., labels) are ones and zeros, and NaN where a label was not looked for.
    """
    smoothed = targets.nan_to_num() * (1 - config.label_smoothing) + config.label_smoothing / 2
    weights = targets.new_tensor([(config.class_weights or {}).get(label, 1.0) for label in config.labels])
    losses = functional.binary_cross_entropy_with_logits(logits.float(), smoothed, pos_weight=weights, reduction="none")
    return mean_over_targets((losses * ~targets.isnan()).mean(-1), targets)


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


def probabilities(logits: Tensor, temperature: float = 1.0, independent: bool = False) -> Tensor:
    """Probabilities in float32. They add up to 1 over the last dimension, unless they are `independent`."""
    scaled = logits.float() / temperature
    return scaled.sigmoid() if independent else scaled.softmax(-1)


def classify(logits: Tensor, config: HierConfig) -> list[Decision]:
    """A decision for each row of `logits` (rows, labels), by the biases, temperature and thresholds of `config`."""
    if config.label_biases:
        logits = logits.float() + logits.new_tensor([config.label_biases.get(label, 0.0) for label in config.labels])
    rows = probabilities(logits, config.score_temperature, independent=config.is_multi_label).tolist()
    labels = config.labels  # Reading a config takes longer than a decision does.
    if not config.is_multi_label:
        return [likeliest(labels, row) for row in rows]
    return [decision(dict(zip(labels, row, strict=True)), config) for row in rows]


def decision(scores: Mapping[str, float], config: HierConfig) -> Decision:
    """The likeliest label, or where there may be several, those that pass their thresholds."""
    if not config.is_multi_label:
        return likeliest(list(scores), list(scores.values()))
    thresholds = config.label_thresholds or {}
    chosen = [label for label, score in scores.items() if score > thresholds.get(label, _DEFAULT_THRESHOLD)]
    return {"label": chosen, "scores": dict(scores)}


def check_threshold_and_top_k(threshold: float | None = None, top_k: int | None = None, **_: Any) -> None:
    if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise InputError(f"threshold cannot be {threshold!r}. Give a number from 0 to 1.")
    if top_k is not None and not (isinstance(top_k, int) and top_k >= 1):
        raise InputError(f"top_k cannot be {top_k!r}. Give a whole number of at least 1.")


def apply_threshold_and_top_k(result: Any, threshold: float | None = None, top_k: int | None = None) -> Any:
    """A result in which no decision has a label that scores under `threshold`, or more than its `top_k` best scores."""
    if isinstance(result, list):
        return [apply_threshold_and_top_k(part, threshold, top_k) for part in result]
    if not isinstance(result, dict):
        return result
    entry = {
        key: part if key == "scores" else apply_threshold_and_top_k(part, threshold, top_k)
        for key, part in result.items()
    }
    if top_k is not None and "scores" in entry:
        entry["scores"] = dict(sorted(entry["scores"].items(), key=lambda pair: -pair[1])[:top_k])
    if isinstance(entry.get("label"), list):
        scores = entry["scores"].items()
        entry["label"] = [
            n for n, score in scores if (n in entry["label"] if threshold is None else score >= threshold)
        ]
    elif threshold is not None and entry.get("score", threshold) < threshold:
        entry = {key: part for key, part in entry.items() if key not in ("label", "kind")}
    return entry


def likeliest(labels: Sequence[str], scores: Sequence[float]) -> Decision:
    best = max(range(len(labels)), key=scores.__getitem__)
    return {"label": labels[best], "score": scores[best], "scores": dict(zip(labels, scores, strict=True))}
