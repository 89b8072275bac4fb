"""Quotes, kinds, emoji and the notice about another language."""

import json
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hier_hf
from hier_hf import HAGMoEModel
from hier_hf.models.hag_moe.heads import VERDICTS, likeliest_quotes
from hier_hf.models.hag_moe.words import offsets_in_original, spelled_out

from ...support import ROOT, pipeline_of, start, with_large_head_weights

TEXT = "The soup was cold, so please add a heater."
MARKED = {
    "text": TEXT,
    "aspects": [{"term": "soup", "kind": "problem", "quote": "The soup was cold", "opinions": ["cold"]}],
    "implicit": [{"text": "please add", "kind": "request", "quote": "please add a heater"}],
}


@pytest.fixture(scope="module")
def pipe(backbone):
    model, processor = start(
        HAGMoEModel, backbone, find_opinions=True, find_quotes=True, spell_emoji=True, span_threshold=0.2
    )
    return pipeline_of(with_large_head_weights(model), processor)


def test_quotes_and_kinds_in_a_file_become_the_targets_of_their_words(pipe, write):
    [record] = hier_hf.read_records("hag-moe", write("marked.jsonl", json.dumps(MARKED)))
    [example], batch = pipe.processor.encode([pipe.processor.check(record)]), pipe.processor([record])
    verdicts = {
        start: VERDICTS[verdict]
        for (start, _), verdict in zip(example.offsets, batch["verdicts"][0, 0, 1:], strict=False)
    }
    assert [verdicts[TEXT.index(word)] for word in ("The", "cold", ",", "please")] == [
        "problem",
        "problem",
        "none",
        "request",
    ]
    assert batch["quote_starts"].eq(1).sum() == 2


def test_clauses_part_where_the_polarity_changes_or_a_new_one_starts():
    none, problem, praise = (
        [0.96 if name == own else 0.01 for name in VERDICTS] for own in ("none", "problem", "praise")
    )
    words = [praise, praise, problem, problem, problem, none, praise]
    assert likeliest_quotes(words, [0.9, 0.1, 0.9, 0.1, 0.9, 0.5, 0.9], 0.5) == [(0, 2), (2, 4), (4, 5), (6, 7)]


@given(st.lists(st.sampled_from(["soup", "was", "cold", "👍", "❤️", ".", ",", "\n", "<br>", "café"]), min_size=1))
def test_every_finding_lies_in_its_quote_and_has_the_kind_of_its_label(pipe, words):
    result = pipe(text := "The " + " ".join(words))
    for entry in [*result["aspects"], *result["implicit"]]:
        quote = entry["quote"]
        assert quote["text"] == text[quote["start"] : quote["end"]]
        assert all(quote["start"] <= m["start"] < m["end"] <= quote["end"] for m in [entry, *entry.get("opinions", [])])
        kinds = {"positive": ["praise"], "negative": ["problem", "request"], "neutral": [None]}
        assert entry.get("kind") in kinds[entry["label"]]


def test_emoji_is_read_by_its_name_and_keeps_its_place():
    assert spelled_out("Soup👍!") == "Soup thumbs up sign !"
    assert offsets_in_original("Soup👍!", [(0, 4), (5, 11), (12, 14), (20, 21)]) == [(0, 4), (4, 5), (4, 5), (5, 6)]


def test_other_language_gets_a_notice_in_place_of_findings(backbone):
    model, processor = start(HAGMoEModel, backbone, language="English", span_threshold=0.01)
    assert pipeline_of(model, processor)(TEXT).keys() == {"aspects"}
    torch.nn.init.constant_(model.language_head.bias, 9)
    result = pipeline_of(model, processor)(TEXT)
    assert (result["aspects"], "hag-moe-multilingual" in result["notice"]) == ([], True)


def test_no_hard_case_or_sample_is_among_the_written_reviews(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "scripts"), *sys.path])
    written = __import__("prepare_reviews").written
    taught, held = written("software", "services", "products"), written("hard-test", "hard-validation", "shop")
    assert {one["text"].lower() for one in taught}.isdisjoint(one["text"].lower() for one in held)


@pytest.mark.parametrize("span_threshold", [0.01, None])
def test_doubtful_problem_is_left_out_unless_its_aspect_was_given(backbone, span_threshold):
    model, processor = start(HAGMoEModel, backbone, span_threshold=span_threshold, label_biases={"negative": 1.0})
    model.tagger.register_forward_hook(lambda _, __, logits: logits + torch.tensor([0.0, 9.0, 0.0]))
    torch.nn.init.zeros_(model.classifier.weight)
    pipe = pipeline_of(model, processor)
    assert {aspect["kind"] for aspect in pipe("The soup")["aspects"]} == {"problem"}
    model.config.problem_threshold = 0.9
    assert pipe("The soup")["aspects"] == []
    assert pipe({"text": "The soup", "aspects": ["soup"]})["aspects"][0]["kind"] == "problem"
