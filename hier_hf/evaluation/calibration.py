"""Whether scores mean what they say, and the settings that make them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from ..models.common.records import Record
from .items import Item
from .metrics import Array

# With fewer held-out labels than this, a fitted temperature is more often worse than none.
FEWEST_LABELS = 20
ACCURACIES = (0.9, 0.95)
_BINS = 10
# The prior on the logarithm of the temperature, which keeps a few lucky or unlucky labels from deciding it.
_PRIOR_DEVIATION = 0.5
# A label's threshold moves halfway from 0.5 to its best value when the label has this many examples.
_EXAMPLES_FOR_HALF = 10
_TINY = 1e-7
_Z = 1.96


def fitted_settings(items: Sequence[Item], labels: Sequence[str]) -> dict[str, Any]:
    """`score_temperature`, and for lists of labels `label_thresholds`, from items scored at a temperature of 1.

    An item with a list of labels says nothing of one that is not among its scores.
    """
    scores = np.array([[item.entry["scores"].get(label, np.nan) for label in labels] for item in items])
    scores, is_marked = scores.clip(_TINY, 1 - _TINY), ~np.isnan(scores)
    true = np.array([np.isin(labels, item.gold) for item in items])
    if not isinstance(items[0].label, list):
        known = true.any(1)
        return {"score_temperature": _temperature(np.log(scores[known]), true[known])}
    logits = special.logit(scores)
    pairs = np.stack([logits[is_marked], np.zeros(is_marked.sum())], axis=1)
    temperature = _temperature(pairs, np.stack([true[is_marked], ~true[is_marked]], axis=1))
    thresholds = map(_threshold, special.expit(logits / temperature).T, true.T)
    return {"score_temperature": temperature, "label_thresholds": dict(zip(labels, thresholds, strict=True))}


def _temperature(logits: Array, true: NDArray[Any]) -> float:
    def cost(logarithm: float) -> float:
        likelihood = special.log_softmax(logits / np.exp(logarithm), axis=1)[true].sum()
        return (logarithm / _PRIOR_DEVIATION) ** 2 / 2 - likelihood

    return round(float(np.exp(optimize.minimize_scalar(cost, bounds=(-3, 3), method="bounded").x)), 4)


def _threshold(scores: Array, true: Array) -> float:
    """Towards the threshold with the best F1, as far as the label's examples warrant."""
    candidates = 0.5 + np.array(sorted(range(-9, 10), key=abs)) / 20
    given = scores > candidates[:, None]
    best = candidates[np.argmax((given & true).sum(1) / np.maximum(given.sum(1) + true.sum(), 1))]
    return round(float(0.5 + (best - 0.5) * true.sum() / (true.sum() + _EXAMPLES_FOR_HALF)), 4)


def reliability(items: Sequence[Item], finding: float = 1.0) -> Record | None:
    """How often the items were right at each score.

    It has the `error`, which is the mean gap between score and accuracy over ten equal bins; those `bins`; and, where
    each item has one answer, the share that can be taken `unchecked` at each of `ACCURACIES`. A model that has to
    find its items first is no more accurate than its F1 at that, `finding`.
    """
    if several := any(isinstance(item.label, list) for item in items):
        pairs = [(score, label in item.gold) for item in items for label, score in item.entry["scores"].items()]
    else:
        pairs = [(item.score, item.is_right) for item in items if item.score is not None]
    if not pairs:
        return None
    scores, right = np.array(pairs, dtype=float).T
    places = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    bins = [
        {"score": float(scores[inside].mean()), "accuracy": float(right[inside].mean()), "count": int(inside.sum())}
        for inside in (places == place for place in np.unique(places))
    ]
    error = sum(one["count"] * abs(one["score"] - one["accuracy"]) for one in bins) / len(pairs)
    unchecked = (
        [] if several else [_unchecked(scores, right, accuracy) for accuracy in ACCURACIES if accuracy <= finding]
    )
    return {"error": error, "bins": bins, "unchecked": unchecked}


def _unchecked(scores: Array, right: Array, accuracy: float) -> Record:
    """The lowest threshold at which the items that reach it are that accurate, and their share.

    The threshold is chosen on these very items, so it goes by the lower end of a Wilson interval. Few items give none.
    """
    thresholds = np.unique(np.floor(scores * 1000) / 1000)
    order = np.argsort(scores)
    taken = len(scores) - np.searchsorted(scores[order], thresholds)
    hits = np.cumsum(right[order][::-1])[taken - 1]
    spread = _Z * np.sqrt(hits * (taken - hits) / taken + _Z**2 / 4)
    if not len(enough := np.flatnonzero((hits + _Z**2 / 2 - spread) / (taken + _Z**2) >= accuracy)):
        return {"accuracy": accuracy, "share": 0.0}
    best = enough[0]
    return {"accuracy": accuracy, "share": float(taken[best] / len(scores)), "threshold": float(thresholds[best])}


def doubtful_labels(items: Sequence[Item]) -> list[Record]:
    """The items whose label the model disputes, the most doubtful first. `doubt` is 1 minus its score for the label."""
    lines = [{**item.as_mistake(), "doubt": _doubt(item)} for item in items if not item.is_right]
    return sorted(lines, key=lambda line: -line["doubt"])


def _doubt(item: Item) -> float:
    if "scores" not in item.entry:
        return item.score or 0.0
    if isinstance(item.label, list):
        return max(abs((label in item.gold) - score) for label, score in item.entry["scores"].items())
    return 1 - item.entry["scores"].get(item.gold, 0.0)
