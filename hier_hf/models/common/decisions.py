"""From logits to probabilities and labels. Every pipeline goes through here, so calibration reaches them all."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from .base_config import HierConfig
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
    return [decision(dict(zip(config.labels, row, strict=True)), config) for row in rows]


def decision(scores: Mapping[str, float], config: HierConfig) -> Record:
    """`label`, `score` and `scores`. Where a record may have several labels, `label` lists them and has no `score`."""
    if not config.is_multi_label:
        return likeliest(list(scores), list(scores.values()))
    thresholds = config.label_thresholds or {}
    chosen = [label for label, score in scores.items() if score > thresholds.get(label, _DEFAULT_THRESHOLD)]
    return {"label": chosen, "scores": dict(scores)}


def likeliest(labels: Sequence[str], scores: Sequence[float]) -> Record:
    best = max(range(len(labels)), key=scores.__getitem__)
    return {"label": labels[best], "score": scores[best], "scores": dict(zip(labels, scores, strict=True))}
