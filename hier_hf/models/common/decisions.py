"""From logits to probabilities and labels. Every pipeline goes through here, so calibration reaches them all."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from .base_config import HierConfig
from .errors import InputError
from .records import Record

_DEFAULT_THRESHOLD = 0.5


def probabilities(logits: Tensor, temperature: float = 1.0, independent: bool = False) -> Tensor:
    """In float32. They add up to 1 over the last dimension, unless each is the answer to an `independent` question."""
    scaled = logits.float() / temperature
    return scaled.sigmoid() if independent else scaled.softmax(-1)


def classify(logits: Tensor, config: HierConfig) -> list[Record]:
    """A decision for each row of `logits` (rows, labels), by the biases, temperature and thresholds of `config`."""
    if config.label_biases:
        logits = logits.float() + logits.new_tensor([config.label_biases.get(label, 0.0) for label in config.labels])
    rows = probabilities(logits, config.score_temperature, independent=config.is_multi_label).tolist()
    labels = config.labels  # Reading a config takes longer than a decision does.
    if not config.is_multi_label:
        return [likeliest(labels, row) for row in rows]
    return [decision(dict(zip(labels, row, strict=True)), config) for row in rows]


def decision(scores: Mapping[str, float], config: HierConfig) -> Record:
    """`label`, `score` and `scores`. Where a record may have several labels, `label` lists them and has no `score`."""
    if not config.is_multi_label:
        return likeliest(list(scores), list(scores.values()))
    thresholds = config.label_thresholds or {}
    chosen = [label for label, score in scores.items() if score > thresholds.get(label, _DEFAULT_THRESHOLD)]
    return {"label": chosen, "scores": dict(scores)}


def check_narrowing(threshold: float | None = None, top_k: int | None = None, **_: Any) -> None:
    if threshold is not None and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise InputError(f"threshold cannot be {threshold!r}. Give a number from 0 to 1.")
    if top_k is not None and not (isinstance(top_k, int) and top_k >= 1):
        raise InputError(f"top_k cannot be {top_k!r}. Give a whole number of at least 1.")


def narrowed(result: Any, threshold: float | None = None, top_k: int | None = None) -> Any:
    """A result in which no decision has a label that scores under `threshold`, or more than its `top_k` best scores."""
    if isinstance(result, list):
        return [narrowed(part, threshold, top_k) for part in result]
    if not isinstance(result, dict):
        return result
    entry = {key: part if key == "scores" else narrowed(part, threshold, top_k) for key, part in result.items()}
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


def likeliest(labels: Sequence[str], scores: Sequence[float]) -> Record:
    best = max(range(len(labels)), key=scores.__getitem__)
    return {"label": labels[best], "score": scores[best], "scores": dict(zip(labels, scores, strict=True))}
