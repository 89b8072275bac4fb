"""Metrics of reply links and of threads, as Kummerfeld et al. 2019 define them. An item is one conversation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import datasets
import numpy as np
from scipy.optimize import linear_sum_assignment

from .metrics import Array, CountedMetric, SpanF1, ratio


class LinkF1(SpanF1):
    """Micro F1 of links, self-links included. An item is the list of a conversation's (message, parent) pairs."""

    key = "link_f1"


class ThreadMetric(CountedMetric):
    """An item gives the thread of each of a conversation's messages. Conversations are pooled."""

    item = datasets.List(datasets.Value("int64"))

    @classmethod
    def count(cls, predictions: Sequence[Any], references: Sequence[Any], units: Sequence[int]) -> Array:
        rows = np.array([cls.count_one(*pair) for pair in zip(predictions, references, strict=True)], dtype=float)
        counts = np.zeros((max(units) + 1, rows.shape[1]))
        np.add.at(counts, np.asarray(units), rows)
        return counts

    @staticmethod
    def count_one(predicted: Sequence[int], true: Sequence[int]) -> tuple[float, ...]:
        raise NotImplementedError


class VariationOfInformation(ThreadMetric):
    """`1 - (H(true given predicted) + H(predicted given true)) / log2 n`, so that 1 is best."""

    key = "vi"

    @staticmethod
    def count_one(predicted: Sequence[int], true: Sequence[int]) -> tuple[float, ...]:
        found, wanted, cells = Counter(predicted), Counter(true), Counter(zip(predicted, true, strict=True))
        return sum(size * np.log2(found[left] * wanted[right] / size**2) for (left, right), size in cells.items()), len(
            true
        )

    @staticmethod
    def value(totals: Array) -> Array:
        return 1 - ratio(totals[..., 0], totals[..., 1]) / np.log2(np.maximum(totals[..., 1], 2))


class OneToOne(ThreadMetric):
    """The share of messages that agree under the best one-to-one matching of threads."""

    key = "one_to_one"

    @staticmethod
    def count_one(predicted: Sequence[int], true: Sequence[int]) -> tuple[float, ...]:
        rows, columns = (np.unique(threads, return_inverse=True)[1] for threads in (predicted, true))
        overlap = np.zeros((rows.max() + 1, columns.max() + 1))
        np.add.at(overlap, (rows, columns), 1)
        return overlap[linear_sum_assignment(overlap, maximize=True)].sum(), len(true)

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio(totals[..., 0], totals[..., 1])


class ExactF1(ThreadMetric):
    """The F1 of threads that are exactly right, among those of two messages or more."""

    key = "exact_f1"

    @staticmethod
    def count_one(predicted: Sequence[int], true: Sequence[int]) -> tuple[float, ...]:
        found, wanted = _longer_threads(predicted), _longer_threads(true)
        return 2 * len(found & wanted), len(found) + len(wanted)

    @staticmethod
    def value(totals: Array) -> Array:
        return ratio(totals[..., 0], totals[..., 1])


THREAD_METRICS = (VariationOfInformation, OneToOne, ExactF1)


def _longer_threads(threads: Sequence[int]) -> set[tuple[int, ...]]:
    members = defaultdict(list)
    for index, thread in enumerate(threads):
        members[thread].append(index)
    return {tuple(indices) for indices in members.values() if len(indices) > 1}
