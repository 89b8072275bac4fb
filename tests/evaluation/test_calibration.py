import warnings
from unittest import mock

import numpy as np
import pytest
from scipy import special

from hier_hf.evaluation.calibration import fitted_settings, reliability
from hier_hf.evaluation.items import Item
from hier_hf.evaluation.plots import save_heatmap
from hier_hf.evaluation.results import Evaluation
from hier_hf.models.common.classification import likeliest
from hier_hf.reports.evaluation_files import write_evaluations

from ..support import items_of

LABELS = ["a", "b", "c"]


def too_sure(count, factor):
    """Items whose labels are drawn from true probabilities, and whose logits are `factor` times the true ones."""
    generator = np.random.default_rng(0)
    for logits in generator.normal(size=(count, 3)) * 1.5:
        entry = likeliest(LABELS, special.softmax(factor * logits).tolist())
        gold = LABELS[generator.choice(3, p=special.softmax(logits))]
        yield Item({}, "document", {}, entry["label"], entry["score"], gold, entry)


def scored(pairs):
    return [Item({}, "document", {}, "a", score, "a" if right else "b", {}) for score, right in pairs]


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_temperature_undoes_a_scaling_of_the_logits(factor):
    assert fitted_settings(list(too_sure(4000, factor)), LABELS) == {
        "score_temperature": pytest.approx(factor, rel=0.07)
    }


def test_a_few_right_answers_do_not_make_the_model_certain():
    right = [item for item in too_sure(40, 1) if item.is_right]
    assert 0.3 < fitted_settings(right, LABELS)["score_temperature"] < 1


def test_threshold_moves_to_where_a_label_is_told_apart_and_stays_for_one_without_examples():
    entries = [{"scores": {"a": 0.35 if n % 2 else 0.05, "b": 0.1}} for n in range(400)]
    items = [Item({}, "document", {}, [], None, ["a"] * (n % 2), entry) for n, entry in enumerate(entries)]
    fitted = fitted_settings(items, ["a", "b"])
    low, high = special.expit(special.logit([0.05, 0.35]) / fitted["score_temperature"])
    assert low < fitted["label_thresholds"]["a"] < high
    assert fitted["label_thresholds"]["b"] == 0.5


def test_error_and_unchecked_shares_are_as_worked_by_hand():
    found = reliability(
        scored([(0.99, True)] * 40 + [(0.85, n < 16) for n in range(20)] + [(0.55, n < 10) for n in range(40)])
    )
    assert found["error"] == pytest.approx(0.4 * 0.01 + 0.2 * 0.05 + 0.4 * 0.3)
    assert found["unchecked"] == [
        {"accuracy": 0.9, "share": 0.4, "threshold": 0.99},  # 40 of 40 show 91.2% at least, and 56 of 60 show 84.1%.
        {"accuracy": 0.95, "share": 0.0},
    ]


def test_a_handful_of_right_answers_promises_nothing():
    assert [one["share"] for one in reliability(scored([(0.9, True)] * 5))["unchecked"]] == [0, 0]


def test_of_many_classes_the_most_confused_are_plotted():
    pairs = [(f"c{n:03}", f"c{n:03}") for n in range(1000)] + [("c900", "c901")] * 3
    plot = Evaluation.of_classes(items_of(pairs), range(len(pairs)), []).plots["confusion"]
    assert (len(plot.rows), plot.rows[-2:], plot.numbers[-2:]) == (25, ["c900", "c901"], [901, 902])


def test_names_that_no_font_has_are_drawn_without_missing_glyphs(tmp_path):
    names = ["维修", "账单", "\U00013000", "other"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        save_heatmap(
            Evaluation.of_classes(items_of(zip(names, names, strict=True)), range(4), names).plots["confusion"],
            tmp_path / "a.png",
        )
    assert (tmp_path / "a.png").stat().st_size > 1000


def test_figures_are_written_whatever_a_plot_does(tmp_path):
    evaluation = Evaluation.of_classes(items_of([("a", "a"), ("a", "b")]), range(2), LABELS)
    with mock.patch("hier_hf.reports.evaluation_files.save_heatmap", side_effect=MemoryError):
        assert write_evaluations({"test": evaluation}, tmp_path)["test"]["n"] == 2
    assert (tmp_path / "predictions" / "test_mistakes.jsonl").read_text().count("\n") == 1
