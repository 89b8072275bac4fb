"""One vector for a document, and classes by their names."""

import json
import math

import numpy as np
import pandas
import pytest

from hier_hf import HierDocumentModel, InputError, load
from hier_hf.evaluation.metrics import MeanReciprocalRank, RecallAtOne, ranks_of_own

from ...support import assert_same, hier_hf, json_lines, pipeline_of, start, with_large_head_weights

TEXTS = ["The food is great. The tea is cold.\n\nGood view.", "The bed is hard.", "The staff are slow. We left."]
NAMES = ["food", "room", "staff"]


@pytest.fixture
def pipe(backbone):
    model, processor = start(HierDocumentModel, backbone, contrastive=True)
    return pipeline_of(with_large_head_weights(model), processor)


def test_embed_gives_a_unit_row_for_each_text_however_they_come(pipe):
    rows = pipe.embed(TEXTS)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(rows, pipe.model(**pipe.processor(TEXTS)).embeddings.detach(), atol=1e-5)
    for same in (iter(TEXTS), pandas.Series(TEXTS), [{"text": text} for text in TEXTS]):
        np.testing.assert_allclose(pipe.embed(same), rows, atol=1e-5)
    np.testing.assert_allclose(pipe.embed(TEXTS[1]), rows[1:2], atol=1e-5)
    assert (pipe.embed([]).shape, list(pipe(TEXTS[0]))) == ((0, rows.shape[1]), ["embedding"])


def test_names_are_scored_in_any_order_and_from_one_string(pipe):
    results = pipe(TEXTS, candidate_labels=NAMES)
    assert [sum(result["scores"].values()) for result in results] == pytest.approx([1] * 3)
    assert_same(pipe(TEXTS, candidate_labels="staff, food,room"), results)


def test_key_sentence_is_what_the_chosen_name_loses_without_it(pipe):
    result = pipe("The food is great. The bed is hard.", candidate_labels=NAMES, explain=True)
    without = pipe("The bed is hard.", candidate_labels=NAMES)["scores"][result["label"]]
    [effect] = [part["effect"] for part in result["sentences"] if part["start"] == 0]
    odds = [math.log(score / (1 - score)) for score in (result["score"], without)]
    assert effect == pytest.approx(odds[0] - odds[1], abs=1e-2)


@pytest.mark.parametrize("names", [["food"], "food", ["food", " "], ["food", "food"], []])
def test_names_that_give_no_choice_are_refused(pipe, names):
    with pytest.raises(InputError, match="candidate labels"):
        pipe(TEXTS, candidate_labels=names)


def test_classifier_warns_that_it_never_learnt_names(backbone):
    with pytest.warns(UserWarning, match="not trained to match"):
        assert pipeline_of(*start(HierDocumentModel, backbone))("Good.", candidate_labels=NAMES)["label"] in NAMES


def test_ranks_count_a_tie_against_the_query():
    ranks = ranks_of_own(np.array([[1.0, 0], [1, 0.1], [1, 1]]), np.array([[1.0, 0], [0, 1], [0.5, 0.5]]))
    assert ranks == [1, 3, 3]
    assert RecallAtOne().compute(predictions=ranks, references=[1] * 3) == pytest.approx({"recall_at_1": 1 / 3})
    assert MeanReciprocalRank().compute(predictions=ranks, references=[1] * 3) == pytest.approx({"mrr": 5 / 9})


def test_queries_train_a_model_that_takes_names_and_then_learns_labels(backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in ("query", "label"):
        pandas.DataFrame({"text": TEXTS, key: NAMES}).to_csv(f"{key}.csv", index=False)
    quick = [
        "--set",
        "training.max_steps=30",
        "--set",
        "training.frozen_layers=0",
        "--set",
        "training.learning_rate=1e-2",
    ]
    data = ["--train", "query.csv", "--validation", "query.csv"]
    hier_hf("train", "hier-document/cpu", "--backbone", backbone, *data, "--out", "vectors", *quick)
    assert json.loads(hier_hf("evaluate", "vectors", "query.csv", "--json").stdout)["metrics"]["mrr"]["value"] == 1
    assert "accuracy" in json.loads(hier_hf("evaluate", "vectors", "label.csv", "--json").stdout)["metrics"]

    names = ["--labels", ",".join(NAMES)]
    printed = json_lines(hier_hf("predict", "vectors", "query.csv", *names).stdout)
    assert_same(printed, load("vectors")(TEXTS, candidate_labels=NAMES))
    pandas.DataFrame({"text": [f"{text} Ok." for text in TEXTS]}).to_csv("new.csv", index=False)
    for command, data, out in [
        ("predict", "query.csv", "table.csv"),
        ("predict", "new.csv", "page.html"),
        ("suggest", "new.csv", "sheet.csv"),
    ]:
        assert "--labels" in hier_hf(command, "vectors", data, "--out", out, status=2).stderr
        hier_hf(command, "vectors", data, "--out", out, *names)
    assert list(pandas.read_csv("table.csv")["label"]) == [result["label"] for result in printed]

    data = ["--train", "label.csv", "--set", "data.validation_share=0"]
    hier_hf("train", "hier-document/cpu", "--from", "vectors", *data, "--out", "classes")
    assert [result["label"] for result in load("classes")(TEXTS)] == NAMES
