"""HAG-MoE against a sentence-pair classifier."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoModelForSequenceClassification, AutoModelForTokenClassification

import hier_hf
from hier_hf.pretrained.catalogue import ready_made_models

from .timing import MINILM, in_batches, race, records, start

MAMS = "absa/mams_atsa/test.xml"


def _pairs_of(reviews: list[Any]) -> list[tuple[str, str]]:
    return [(review["text"], aspect["term"]) for review in reviews for aspect in review["aspects"]]


def _padded(tokenizer: Any, texts: list[Any]) -> Iterator[Any]:
    """Batches of 32, sorted by length."""
    encoded = tokenizer(texts)
    rows = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
    rows.sort(key=lambda row: len(row["input_ids"]))
    return (tokenizer.pad(batch, return_tensors="pt") for batch in in_batches(rows, 32))


def given_aspects() -> None:
    """HAG-MoE on MiniLM-L6, MAMS test, against a sentence-pair classifier on that backbone, sorted by length."""
    pipe, reviews = start(hier_hf.HAGMoEModel, MINILM), records("hag-moe", MAMS)
    peer, tokenizer = AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=3), pipe.processor.tokenizer

    def classify() -> list[Any]:
        return [peer(**batch).logits.softmax(-1).tolist() for batch in _padded(tokenizer, _pairs_of(reviews))]

    race("predicting", {"ours": lambda: pipe(reviews), "pairs": classify})


def raw_reviews() -> None:
    """The ready-made hag-moe from 250 raw sentences of MAMS test to a report, against a tagger and then a sentence-pair
    classifier on its backbone. The peer's heads are random, so it classifies the aspects that ours finds.
    """
    pipe, texts = hier_hf.load("hag-moe", "cpu"), [review["text"] for review in records("hag-moe", MAMS)][:250]
    base, tokenizer = ready_made_models()["hag-moe"].base, pipe.processor.tokenizer
    pairs = _pairs_of([{"text": text, **result} for text, result in zip(texts, pipe(texts), strict=True)])
    tagger = AutoModelForTokenClassification.from_pretrained(base)
    classifier = AutoModelForSequenceClassification.from_pretrained(base)

    def in_two_steps() -> list[Any]:
        steps = [(tagger, texts), (classifier, pairs)]
        return [
            model(**batch).logits.argmax(-1).tolist() for model, given in steps for batch in _padded(tokenizer, given)
        ]

    with tempfile.TemporaryDirectory() as folder:
        report = partial(hier_hf.predict, pipe, texts, Path(folder, "report.html"), overwrite=True)
        report()
        race(
            "to a report", {"ours": report, "ours, without the report": partial(pipe, texts), "two steps": in_two_steps}
        )
