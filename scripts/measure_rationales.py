"""How many of a polarity model's five key sentences hold a phrase that a person marked as a reason for the label.

    python scripts/measure_rationales.py runs/polarity

Beside them stand five sentences at random, as the expected share, and the first and the last five.
"""

import argparse
import gzip
import json
import os
from pathlib import Path
from statistics import fmean

import numpy as np

import hier_hf
from hier_hf.evaluation.intervals import Score
from hier_hf.evaluation.metrics import MeanMetric
from hier_hf.hub.card import interval_text
from hier_hf.models.common.documents import paragraph_spans
from hier_hf.models.common.records import Span
from hier_hf.runs.records import convert

COUNT = 5


class Precision(MeanMetric):
    key = "precision"

    @classmethod
    def of_item(cls, prediction: list[Span], reference: list[dict]) -> float:
        return fmean(any(start < one["end"] and one["start"] < end for one in reference) for start, end in prediction)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    pipe = hier_hf.load(parser.parse_args().model)
    lines = gzip.decompress(Path(os.environ["HIER_HF_DATA"], "documents/eraser_movies/test.jsonl.gz").read_bytes())
    marked = {one["id"]: one["rationales"] for one in map(json.loads, lines.splitlines())}
    reviews = [
        one for one in convert("hier-document", "documents/polarity_v2/test.jsonl.gz", {}) if one["id"] in marked
    ]
    reviews = [reviews[index] for index in np.random.default_rng(0).permutation(len(reviews))[:100]]

    every = [[span for paragraph in paragraph_spans(one, "en") for span in paragraph] for one in reviews]
    results = pipe(reviews, explain=True, top_sentences=COUNT)
    choices = {
        "explain=True": [[(one["start"], one["end"]) for one in result["sentences"]] for result in results],
        "at random": every,
        "the first": [spans[:COUNT] for spans in every],
        "the last": [spans[-COUNT:] for spans in every],
    }
    for name, chosen in choices.items():
        score = Score.of(Precision, chosen, [marked[one["id"]] for one in reviews], range(len(reviews)))
        print(name, interval_text(score.interval()))


if __name__ == "__main__":
    main()
