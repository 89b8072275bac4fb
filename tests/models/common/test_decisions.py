import math

import pytest
import torch

from hier_hf import HierDocumentConfig, InputError, load
from hier_hf.models.common.classification import apply_threshold_and_top_k, classify

ODDS = torch.tensor([[1.0, 9.0]])


def test_temperature_softens_the_scores_and_keeps_the_label():
    [plain], [soft] = (classify(ODDS.log(), HierDocumentConfig(labels=["a", "b"], score_temperature=t)) for t in (1, 2))
    assert (plain["label"], plain["score"]) == ("b", pytest.approx(0.9))
    assert (soft["label"], soft["score"]) == ("b", pytest.approx(0.75))


def test_each_of_several_labels_has_its_own_threshold():
    settings = {"labels": ["a", "b"], "problem_type": "multi_label_classification"}
    assert classify(ODDS.log(), HierDocumentConfig(**settings))[0]["label"] == ["b"]
    moved = HierDocumentConfig(**settings, label_thresholds={"a": 0.4, "b": 0.95})
    assert classify(ODDS.log(), moved)[0]["label"] == ["a"]


def test_bias_moves_a_labels_odds():
    [result] = classify(ODDS.log(), HierDocumentConfig(labels=["a", "b"], label_biases={"b": -math.log(27)}))
    assert (result["label"], result["score"]) == ("a", pytest.approx(0.75))


def test_threshold_withholds_an_unsure_label_and_top_k_keeps_the_best_scores():
    sure, unsure = ({"label": "b", "score": top, "scores": {"a": 1 - top, "b": top}} for top in (0.75, 0.625))
    assert apply_threshold_and_top_k({"aspects": [sure, unsure]}, 0.75, 1) == {
        "aspects": [{"label": "b", "score": 0.75, "scores": {"b": 0.75}}, {"score": 0.625, "scores": {"b": 0.625}}]
    }


@pytest.mark.parametrize(
    ("threshold", "top_k", "labels"),
    [(0.3, None, ["a", "b", "c"]), (0.7, None, ["c"]), (None, 1, ["c"]), (0.3, 2, ["c", "b"])],
)
def test_threshold_stands_in_for_the_models_own_where_there_are_several_labels(threshold, top_k, labels):
    entry = {"label": ["b", "c"], "scores": {"a": 0.4, "b": 0.6, "c": 0.9}}
    assert apply_threshold_and_top_k(entry, threshold, top_k)["label"] == labels


@pytest.mark.parametrize("name", ["hag-moe", "hier-utterance", "hier-document"])
def test_pipelines_take_threshold_and_top_k(name, trained):
    pipe = load(trained(name))
    record = {"text": "great food", "aspects": ["food"]} if name == "hag-moe" else "great food"

    def first(result):
        return (result.get("aspects") or result.get("messages") or [result])[0]

    whole = first(pipe(record))
    assert first(pipe(record, threshold=whole["score"] - 1e-4, top_k=1)) == whole | {
        "scores": {whole["label"]: whole["score"]}
    }
    assert "label" not in first(pipe(record, threshold=whole["score"] + 1e-4))
    with pytest.raises(InputError, match="from 0 to 1"):
        pipe(record, threshold=90)
