"""`evaluate.Metric` classes for classes, spans, numbers and retrieval. They need no download.

Each is a function of counts that add up over items. So a bootstrap needs the counts of each record once, and then
only sums them.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import datasets
import evaluate
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class CountedMetric(evaluate.Metric):
    key: ClassVar[str]
    item: ClassVar[Any] = datasets.Value("string")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **kwargs})

    @classmethod
    def count(cls, predictions: Sequence[Any], references: Sequence[Any], units: Sequence[int]) -> Array:
        """The counts of each unit, (units, ...). `units` says which one each item belongs to."""
        raise NotImplementedError

    @staticmethod
    def value(totals: Array) -> Array:
        """The metric from summed counts, which may have leading dimensions."""
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": self.item, "references": self.item})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Sequence[Any], references: Sequence[Any]) -> dict[str, float]:
        return {self.key: float(self.value(self.count(predictions, references, [0] * len(references))[0]))}


class ClassMetric(CountedMetric):
    """A metric over classes.

    Its counts are (3, classes): right, predicted and true, for the classes in order of name.
    """

    @classmethod
    def count(cls, predictions: Sequence[str], references: Sequence[str], units: Sequence[int]) -> Array:
        index = {label: position for position, label in enumerate(sorted({*predictions, *references}))}
        predicted, true = (np.array([index[label] for label in labels]) for labels in (predictions, references))
        counts, rows = np.zeros((max(units) + 1, 3, len(index))), np.asarray(units)
        np.add.at(counts[:, 0], (rows, true), predicted == true)
        np.add.at(counts[:, 1], (rows, predicted), 1)
        np.add.at(counts[:, 2], (rows, true), 1)
        return counts


class Accuracy(ClassMetric):
    """The share of labels that are right."""

    key = "accuracy"

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio(totals[..., 0, :].sum(-1), totals[..., 2, :].sum(-1))


class MacroF1(ClassMetric):
    """The mean F1 of the classes that occur in the references or the predictions."""

    key = "macro_f1"

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio(class_f1(totals).sum(-1), (totals[..., 1:, :].sum(-2) > 0).sum(-1))


class WeightedF1(ClassMetric):
    """The mean F1 of the classes, weighted by their counts in the references."""

    key = "weighted_f1"

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio((class_f1(totals) * totals[..., 2, :]).sum(-1), totals[..., 2, :].sum(-1))


class MicroF1(ClassMetric):
    """The F1 of all classes' counts together."""

    key = "micro_f1"

    @staticmethod
    def value(totals: Array) -> Array:
        return class_f1(totals.sum(-1, keepdims=True))[..., 0]


CLASS_METRICS = (Accuracy, MacroF1, WeightedF1)


class MeanMetric(CountedMetric):
    """The mean over items of a figure that each has alone. Its counts are that figure's sum, and the items."""

    @classmethod
    def of_item(cls, prediction: Any, reference: Any) -> float:
        raise NotImplementedError

    @classmethod
    def count(cls, predictions: Sequence[Any], references: Sequence[Any], units: Sequence[int]) -> Array:
        return cls.count_values([cls.of_item(*pair) for pair in zip(predictions, references, strict=True)], units)

    @staticmethod
    def count_values(values: Sequence[float], units: Sequence[int]) -> Array:
        return np.stack([np.bincount(units, values), np.bincount(units)], axis=-1)

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio(totals[..., 0], totals[..., 1])


class SpanF1(CountedMetric):
    """Micro F1 of exact spans. An item is the list of one text's (start, end) pairs."""

    key = "span_f1"
    item = datasets.List(datasets.List(datasets.Value("int64")))

    @classmethod
    def count(cls, predictions: Sequence[Any], references: Sequence[Any], units: Sequence[int]) -> Array:
        counts = np.zeros((max(units) + 1, 3, 1))
        for unit, predicted, true in zip(units, predictions, references, strict=True):
            found, wanted = set(map(tuple, predicted)), set(map(tuple, true))
            counts[unit, :, 0] += (len(found & wanted), len(found), len(wanted))
        return counts

    @staticmethod
    def value(totals: Array) -> Array:
        return class_f1(totals)[..., 0]


class LabelledSpanF1(SpanF1):
    """As `SpanF1`, where the label must be right too. An item lists (start, end, the label's number)."""

    key = "labelled_span_f1"


class TripletF1(SpanF1):
    """As `SpanF1`, for an aspect's span, an opinion's span and the label together. An implicit aspect is (-1, -1)."""

    key = "triplet_f1"


class CategoryF1(SpanF1):
    """Micro F1 of the categories that reviews speak of. An item lists one review's, each as a list of its name."""

    key = "category_f1"
    item = datasets.List(datasets.List(datasets.Value("string")))


class LabelledCategoryF1(CategoryF1):
    """As `CategoryF1`, where the polarity must be right too. An item lists pairs of a name and a label."""

    key = "labelled_category_f1"


def class_f1(totals: Array) -> Array:
    return ratio(2 * totals[..., 0, :], totals[..., 1, :] + totals[..., 2, :])


def ratio(numerator: Any, denominator: Any) -> Array:
    """`numerator / denominator` for counts, and 0 where there is nothing to count."""
    return numerator / np.maximum(denominator, 1)


class _MomentMetric(CountedMetric):
    """Its counts are the sums of 1, x, y, xx, yy and xy, for predictions x and references y."""

    item = datasets.Value("float64")

    @classmethod
    def count(cls, predictions: Sequence[float], references: Sequence[float], units: Sequence[int]) -> Array:
        # Both are shifted alike, which changes no metric and keeps the squares from drowning the differences.
        x, y = np.array([predictions, references], dtype=float) - np.mean(references)
        return np.stack([np.bincount(units, terms) for terms in (x * 0 + 1, x, y, x * x, y * y, x * y)], axis=-1)


class Pearson(_MomentMetric):
    """The correlation of predictions and references; 0 where either is constant."""

    key = "pearson"

    @staticmethod
    def value(totals: Array) -> Array:
        n, x, y, xx, yy, xy = np.moveaxis(totals, -1, 0)
        return _quotient(xy - x * y / n, np.sqrt(np.maximum((xx - x * x / n) * (yy - y * y / n), 0)), otherwise=0)


class RSquared(_MomentMetric):
    """The share of the references' variance that the predictions explain; 0 where they have none."""

    key = "r2"

    @staticmethod
    def value(totals: Array) -> Array:
        n, _, y, xx, yy, xy = np.moveaxis(totals, -1, 0)
        spread = yy - y * y / n
        return 1 - _quotient(xx - 2 * xy + yy, np.where(spread > 1e-12 * yy, spread, 0), otherwise=1)


def _quotient(numerator: Array, denominator: Array, otherwise: float) -> Array:
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), otherwise)


def ranks_of_own(queries: NDArray[Any], documents: NDArray[Any]) -> list[int]:
    """For each row of `queries`, where the same row of `documents` comes by cosine. A tie counts against it."""
    return [int(np.sum((cosines := documents @ query) >= cosines[row])) for row, query in enumerate(queries)]


class RecallAtOne(MeanMetric):
    """The share of queries whose own document comes first."""

    key = "recall_at_1"
    item = datasets.Value("int64")

    @classmethod
    def of_item(cls, prediction: int, reference: int) -> float:
        return prediction <= reference


class MeanReciprocalRank(MeanMetric):
    """The mean of one over the rank of each query's own document."""

    key = "mrr"
    item = RecallAtOne.item

    @classmethod
    def of_item(cls, prediction: int, reference: int) -> float:
        return min(1.0, reference / prediction)
