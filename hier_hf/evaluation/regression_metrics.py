"""Metrics for numbers. Both are fractions, whatever the units of the labels."""

from collections.abc import Sequence

import datasets
import numpy as np

from .metrics import Array, CountedMetric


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
