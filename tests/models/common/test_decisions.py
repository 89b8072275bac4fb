import math

import pytest
import torch

from hier_hf import HierDocumentConfig
from hier_hf.models.common.decisions import classify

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
