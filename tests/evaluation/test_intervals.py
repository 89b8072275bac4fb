import json

import pytest

from hier_hf.evaluation.results import Evaluation

from ..support import hier_hf, items_of, settings


def test_scores_slices_and_baselines_draw_the_samples_that_are_asked_for():
    evaluation = Evaluation.of_classes(items_of(["aa", "ab", "bb", "ba", "aa"]), range(5), "ab")
    evaluation.slices["by half"] = {"first": evaluation.scores["accuracy"].of_units([0, 1])}
    evaluation.baselines["always a"] = evaluation.scores_of_always("a")
    evaluation.summary()
    evaluation.set_bootstrap_samples(150)
    scores = [evaluation.scores["macro_f1"], evaluation.slices["by half"]["first"]]
    scores += [evaluation.baselines["always a"]["accuracy"], scores[0].of_units([2, 3])]
    assert [len(score.resampled) for score in scores] == [150] * 4


def test_bootstrap_samples_change_the_interval_and_not_the_value(run):
    command = ["evaluate", run, "sample:reviews_test.csv", "--json"]
    usual, few = (
        json.loads(hier_hf(*command, *settings(*given)).stdout)["metrics"]["macro_f1"]
        for given in ([], ["metrics.bootstrap_samples=100"])
    )
    assert few["value"] == usual["value"]
    assert (few["low"], few["high"]) != (usual["low"], usual["high"])


@pytest.mark.parametrize("value", ["0", "many", "true", "10000000"])
def test_senseless_number_of_bootstrap_samples_is_refused(value):
    command = ["convert", "hag-moe", "sample:reviews_test.csv", *settings(f"metrics.bootstrap_samples={value}")]
    assert "bootstrap_samples cannot be" in hier_hf(*command, status=2).stderr
