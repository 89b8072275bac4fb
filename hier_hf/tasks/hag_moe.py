"""Aspect sentiment with HAG-MoE."""

import random
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ..data.reading import Placed, Reading
from ..data.review_formats import REVIEW_FORMATS, merge_repeats, prepare_aspects, read_review_rows
from ..evaluation.intervals import Score
from ..evaluation.metrics import SpanF1
from ..evaluation.results import Evaluation
from ..hub.card import Description
from ..models.common.records import Record, identity
from ..models.hag_moe.modeling_hag_moe import HAGMoEModel
from ..models.hag_moe.reviews import POLARITIES, check_review, join_reviews
from .base import Predict, Task


class AspectSentimentTask(Task):
    name = "hag-moe"
    model_class = HAGMoEModel
    formats = REVIEW_FORMATS
    label_help = "Each aspect needs a polarity: a table needs the columns text, aspect and label (see data.columns)."
    description = Description(
        title="HAG-MoE",
        summary=(
            "Says whether a review is positive, negative or neutral towards each of its aspects. The encoder reads "
            "the review once for all of them, and a mixture of experts, grouped by polarity, classifies each."
        ),
        diagram="""
            review -> encoder, once -> aspect vector + opinion vector -> fusion
                   -> polarity group -> experts within each group -> label
        """,
        limits=(
            "An aspect must be a span of the text. Implicit aspects and mixed (`conflict`) sentiment are not modelled.",
            "The opinion words of `explain=True` are attention weights, learned without labels: hints, not causes.",
        ),
        example={"text": "Great screen, awful battery.", "aspects": ["screen", "battery"]},
    )

    def read_rows(self, rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
        return read_review_rows(rows, reading)

    def check(self, raw: Any, reading: Reading, config: Any) -> Record:
        review = check_review(prepare_aspects(raw, reading), config.max_characters)
        if "aspects" in review:
            review["aspects"] = merge_repeats(review["aspects"], reading)
            if reading.with_labels and (unlabelled := sum("label" not in aspect for aspect in review["aspects"])):
                reading.counts["aspects without a label"] += unlabelled
        return review

    def labels_of(self, record: Record) -> list[str]:
        return [aspect["label"] for aspect in record.get("aspects", []) if "label" in aspect]

    def group_of(self, record: Record) -> Hashable:
        return record["text"]

    def training_records(self, records: Sequence[Record], reading: Reading, config: Any) -> list[Record]:
        """One record for each text: it is encoded once, and the tagger sees all of its aspects together."""
        reviews = [
            {"text": text, "aspects": merge_repeats(found, reading)} for text, found in _by_text(records).items()
        ]
        labelled = [review for review in reviews if self.labels_of(review)]
        without_aspects = [review for review in reviews if config.find_aspects and not review["aspects"]]
        return labelled + without_aspects + self._joined(labelled, round(config.joined_reviews * len(labelled)))

    def _joined(self, reviews: Sequence[Record], count: int) -> list[Record]:
        """Pairs of reviews whose polarities differ, each as one text. Every other one runs on as a single sentence."""
        by_polarities: dict[frozenset[str], list[Record]] = {}
        for review in reviews:
            by_polarities.setdefault(frozenset(self.labels_of(review)), []).append(review)
        if len(by_polarities) < 2:
            return []
        generator, joined = random.Random(0), []
        for index in range(count):
            one = generator.choice(reviews)
            others = [kind for key, kind in by_polarities.items() if key != frozenset(self.labels_of(one))]
            other = generator.choice(generator.choices(others, weights=list(map(len, others)))[0])
            first, second = generator.sample([one, other], 2)
            joined.append(join_reviews(first, second, run_on=index % 2 == 1))
        return joined

    def remarks(self, result: Record) -> list[str]:
        return [] if result["aspects"] else ["reviews in which no aspect was found"]

    def metric_names(self, records: Sequence[Record], config: Any) -> list[str]:
        return super().metric_names(records, config) + [SpanF1.key] * config.find_aspects

    def evaluate(self, predict: Predict, records: Sequence[Record], config: Any) -> Evaluation:
        reviews = [record for record in records if self.labels_of(record)]
        results = predict(reviews, explain=True)
        items = [
            {
                **identity(review),
                "text": review["text"],
                **aspect,
                "predicted": result["label"],
                "score": result["score"],
            }
            for review, found in zip(reviews, results, strict=True)
            for aspect, result in zip(review["aspects"], found["aspects"], strict=True)
            if "label" in aspect
        ]
        evaluation = Evaluation.of_classes(items, (item["text"] for item in items), config.labels)
        evaluation.predictions = results
        if routed := [aspect for result in results for aspect in result["aspects"] if "experts" in aspect]:
            evaluation.tables["expert use"] = _expert_use(routed)
        if config.find_aspects:
            true = _by_text(records)
            found = [_spans(result["aspects"]) for result in predict(list(true))]
            evaluation.scores[SpanF1.key] = Score.of(SpanF1, found, list(map(_spans, true.values())), range(len(true)))
        return evaluation


def _by_text(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The aspects of each annotated text. Formats with one aspect a row spread them over several records."""
    aspects: dict[str, list[Record]] = {}
    for record in records:
        if "aspects" in record:
            aspects.setdefault(record["text"], []).extend(record["aspects"])
    return aspects


def _spans(aspects: Sequence[Record]) -> list[tuple[int, int]]:
    return [(aspect["start"], aspect["end"]) for aspect in aspects]


def _expert_use(aspects: Sequence[Record]) -> list[dict[str, Any]]:
    """Each expert's share of the routing weight that its group gets."""
    rows = []
    for group in POLARITIES:
        weights = np.array([aspect["groups"][group] for aspect in aspects]) + 1e-30
        shares = np.average([aspect["experts"][group] for aspect in aspects], axis=0, weights=weights)
        rows.append({"group": group, **{f"expert {index}": float(share) for index, share in enumerate(shares)}})
    return rows
