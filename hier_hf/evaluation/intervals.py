"""Seeded 95% percentile bootstrap intervals. Whole units (a sentence, a conversation) are resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
from typing_extensions import Self

from .metrics import Accuracy, Array, CountedMetric

RESAMPLES = 2000
_DRAWS_AT_ONCE = 1_000_000


class Interval(TypedDict):
    value: float
    low: float
    high: float


@dataclass
class Score:
    """A metric on one data set, held as the counts of each unit."""

    metric: type[CountedMetric]
    counts: Array
    resamples: int = RESAMPLES

    @classmethod
    def of(cls, metric: type[CountedMetric], predictions: Sequence[Any], references: Sequence[Any], units: Any) -> Self:
        return cls(metric, metric.count(predictions, references, units))

    @classmethod
    def share(cls, right: Sequence[bool], units: Sequence[int] | None = None) -> Self:
        """The share of cases that are `right`. Without `units`, each is resampled by itself."""
        return cls.of(Accuracy, right, [True] * len(right), range(len(right)) if units is None else units)

    def of_units(self, units: Sequence[int]) -> Self:
        """The score on a slice of the data."""
        return type(self)(self.metric, self.counts[list(units)], self.resamples)

    @property
    def value(self) -> float:
        return float(self.metric.value(self.counts.sum(0)))

    @cached_property
    def resampled(self) -> Array:
        """The metric in each resample. Scores on the same data draw the same ones, which is what pairs them."""
        generator, units = np.random.default_rng(0), len(self.counts)
        step, totals = max(1, _DRAWS_AT_ONCE // units), []
        for done in range(0, self.resamples, step):
            drawn = generator.integers(units, size=(min(step, self.resamples - done), units))
            times = np.bincount((drawn + units * np.arange(len(drawn))[:, None]).ravel(), minlength=drawn.size)
            totals.append(np.tensordot(times.reshape(drawn.shape), self.counts, axes=1))
        return self.metric.value(np.concatenate(totals))

    def interval(self) -> Interval:
        return _interval(self.value, self.resampled)


def mean_interval(runs: Sequence[Score]) -> Interval:
    """The mean over runs with different seeds. The interval resamples the runs as well as the units."""
    return _interval(_mean(runs), _resampled_mean(runs, seed=1))


def paired_difference(runs: Sequence[Score], reference_runs: Sequence[Score]) -> Interval:
    """The mean of `runs` minus that of `reference_runs`, with the same units drawn for both."""
    differences = _resampled_mean(runs, seed=1) - _resampled_mean(reference_runs, seed=2)
    return _interval(_mean(runs) - _mean(reference_runs), differences)


def _mean(runs: Sequence[Score]) -> float:
    return float(np.mean([run.value for run in runs]))


def _resampled_mean(runs: Sequence[Score], seed: int) -> Array:
    values = np.stack([run.resampled for run in runs])
    drawn = np.random.default_rng(seed).integers(len(runs), size=values.shape)
    return np.take_along_axis(values, drawn, axis=0).mean(0)


def _interval(value: float, resampled: Array) -> Interval:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return {"value": value, "low": float(low), "high": float(high)}
