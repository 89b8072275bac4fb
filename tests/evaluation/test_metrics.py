import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from hier_hf import Accuracy, MacroF1, SpanF1, WeightedF1
from hier_hf.evaluation.intervals import Score, mean_interval, paired_difference
from hier_hf.evaluation.results import Evaluation

from ..support import items_of


def accuracy_of(right, units=None):
    return Score.of(Accuracy, ["a" if hit else "b" for hit in right], ["a"] * len(right), units or range(len(right)))


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abc")), min_size=1, max_size=40))
def test_figures_equal_scikit_learns(pairs):
    predicted, true = zip(*pairs, strict=True)
    items = items_of(pairs)
    evaluation = Evaluation.of_classes(items, (index // 3 for index in range(len(items))), "abcd")
    assert {name: score.value for name, score in evaluation.scores.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(true, predicted),
            "macro_f1": metrics.f1_score(true, predicted, average="macro"),
            "weighted_f1": metrics.f1_score(true, predicted, average="weighted"),
        }
    )
    per_class = [
        [row[key] for row in evaluation.tables["per class"]] for key in ("precision", "recall", "f1", "support")
    ]
    np.testing.assert_allclose(per_class, metrics.precision_recall_fscore_support(true, predicted, zero_division=0))


@pytest.mark.parametrize(
    ("metric", "expected"), [(Accuracy, 3 / 4), (MacroF1, (4 / 5 + 2 / 3) / 2), (WeightedF1, 3 / 5 + 1 / 6)]
)
def test_metric_computes_through_the_evaluate_library(metric, expected):
    assert metric().compute(predictions=list("aabb"), references=list("aaab")) == {metric.key: pytest.approx(expected)}


def test_span_f1_counts_exact_spans_only():
    result = SpanF1().compute(predictions=[[[0, 4], [5, 8]], []], references=[[[0, 4], [5, 9]], [[1, 2]]])
    assert result == {"span_f1": pytest.approx(2 / 5)}


def test_interval_matches_the_normal_approximation():
    interval, margin = accuracy_of([True] * 800 + [False] * 200).interval(), 1.96 * math.sqrt(0.8 * 0.2 / 1000)
    assert interval == pytest.approx({"value": 0.8, "low": 0.8 - margin, "high": 0.8 + margin}, abs=0.003)


def test_items_of_one_unit_are_resampled_together():
    right = [True] * 80 + [False] * 20
    repeated = accuracy_of([hit for hit in right for _ in range(10)], [index // 10 for index in range(1000)])
    assert repeated.interval() == pytest.approx(accuracy_of(right).interval())


def test_paired_difference_sees_a_gain_that_separate_intervals_hide():
    worse, better = (accuracy_of([True] * count + [False] * (400 - count)) for count in (200, 212))
    assert better.interval()["low"] < worse.interval()["value"]
    difference = paired_difference([better], [worse])
    assert difference["value"] == pytest.approx(0.03)
    assert difference["low"] > 0.01


def test_spread_between_seeds_widens_the_interval_of_their_mean():
    runs = [accuracy_of([True] * count + [False] * (2000 - count)) for count in (1000, 1400, 1800)]
    interval = mean_interval(runs)
    assert interval["value"] == pytest.approx(0.7)
    assert interval["high"] - interval["low"] > 0.25


def test_one_predicted_class_and_an_unknown_label_are_warned_of():
    items = items_of(("a", label) for label in "abz")
    first, second = Evaluation.of_classes(items, range(3), "ab").warnings
    assert 'Every prediction is "a"' in first
    assert 'lacks the labels "z"' in second
    assert Evaluation.of_classes(items_of(["aa", "bb"]), range(2), "ab").warnings == []


@pytest.mark.parametrize("units", [1, 7, 1001])
def test_resamples_are_those_of_a_plain_loop(units):
    right, generator = np.arange(units) % 3 == 0, np.random.default_rng(0)
    expected = [right[generator.integers(units, size=units)].mean() for _ in range(2000)]
    assert Score.of(Accuracy, right, [True] * units, range(units)).resampled == pytest.approx(expected)
