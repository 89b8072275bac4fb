"""Aspect sentiment with HAG-MoE."""

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from operator import itemgetter
from random import Random
from typing import Any

import numpy as np

from ..data.formats.reviews.labels import merge_repeats, prepare_aspects
from ..data.io.reading import Reading
from ..data.review_augmentation import excerpts, joined_pairs, plain_mentions, retyped
from ..evaluation.intervals import Score
from ..evaluation.items import Item
from ..evaluation.metrics import LabelledSpanF1, SpanF1, TripletF1
from ..evaluation.results import Evaluation
from ..hub.card import Description
from ..models.common.records import Record
from ..models.hag_moe.configuration_hag_moe import HAGMoEConfig
from ..models.hag_moe.modeling_hag_moe import HAGMoEModel
from ..models.hag_moe.reviews import POLARITIES, check_review, marks_all_aspects, marks_all_opinions
from .base import Predict, Task


class AspectSentimentTask(Task[HAGMoEConfig]):
    name = "hag-moe"
    model_class = HAGMoEModel
    record_kind = "reviews"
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
            "An aspect must be a span of the text, and has one label: mixed (`conflict`) sentiment is not modelled.",
            "The opinion words of `explain=True` are attention weights, learned without labels: hints, not causes.",
        ),
        example={"text": "Great screen, awful battery.", "aspects": ["screen", "battery"]},
    )

    def check(self, raw: Any, reading: Reading, config: HAGMoEConfig) -> Record:
        review = check_review(prepare_aspects(raw, reading, config.find_conflicts), config.max_characters)
        if "aspects" in review:
            review["aspects"] = merge_repeats(review["aspects"], reading, config.find_conflicts)
            if reading.with_labels and (unlabelled := sum("label" not in aspect for aspect in review["aspects"])):
                reading.counts["aspects without a label"] += unlabelled
        return review

    def labels_of(self, record: Record) -> list[str]:
        return [aspect["label"] for aspect in record.get("aspects", []) if "label" in aspect]

    def group_of(self, record: Record) -> Hashable:
        return record["text"]

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        has_opinions = any(map(marks_all_opinions, records)) and not given.get("sentence_pair")
        return super().settings_from(records, given) | ({"find_opinions": True} if has_opinions else {})

    def training_records(self, records: Sequence[Record], reading: Reading, config: HAGMoEConfig) -> list[Record]:
        """One record for each text: it is encoded once, and the tagger sees all of its aspects together."""
        reviews = _one_for_each_text(records, reading, config)
        labelled = [review for review in reviews if self.labels_of(review)]
        others = [review for review in reviews if config.find_aspects and _teaches_finding_only(review)]
        return labelled + others + joined_pairs(labelled, round(config.joined_reviews * len(labelled)), Random(0))

    def augmented_records(self, records: Sequence[Record], config: HAGMoEConfig, generator: Random) -> list[Record]:
        whole = list(filter(marks_all_opinions, records))
        reviews = [*records, *excerpts(whole, round(config.excerpts * len(whole)), generator)]
        if "neutral" in config.labels:
            reviews += plain_mentions(whole, round(config.plain_mentions * len(whole)), generator)
        return [retyped(one, generator) if generator.random() < config.retyped_share else one for one in reviews]

    def remarks(self, result: Record) -> list[str]:
        return [] if result["aspects"] or result.get("implicit") else ["reviews in which no aspect was found"]

    def metric_names(self, records: Sequence[Record], config: HAGMoEConfig) -> list[str]:
        return super().metric_names(records, config) + [metric.key for metric in _finding_metrics(records, config)]

    def items(self, record: Record, result: Record) -> list[Item]:
        """Each aspect, and then each implicit opinion. `result` may also be an annotated record."""
        golds = [aspect.get("label") for aspect in record.get("aspects", [])]

        def item(kind: str, entry: Record, gold: str | None) -> Item:
            place: Record = {
                "text": record["text"],
                **{key: entry[key] for key in ("term", "start", "end") if key in entry},
            }
            return Item(record, kind, place, entry.get("label"), entry.get("score"), gold, entry)

        aspects = [item("aspect", aspect, gold) for aspect, gold in zip_longest(result["aspects"], golds)]
        return aspects + [item("implicit", opinion, None) for opinion in result.get("implicit", [])]

    def combine(self, items: Sequence[Item], config: HAGMoEConfig) -> Record:
        """An implicit opinion has one score, so the surest member decides."""
        if items[0].kind == "implicit":
            return max((item.entry for item in items), key=itemgetter("score"))
        return super().combine(items, config)

    def evaluate(self, predict: Predict, records: Sequence[Record], config: HAGMoEConfig) -> Evaluation:
        reviews = [record for record in records if self.labels_of(record)]
        results = predict(reviews, explain=True)
        items = [item for item in self.all_items(reviews, results) if item.gold]
        evaluation = Evaluation.of_classes(items, (item.record["text"] for item in items), config.labels)
        evaluation.predictions = results
        if routed := [item.entry for item in self.all_items(reviews, results) if "experts" in item.entry]:
            evaluation.tables["expert use"] = _expert_use(routed)
        if metrics := _finding_metrics(records, config):
            true = list(filter(marks_all_aspects, _one_for_each_text(records, Reading(), config)))
            texts = [{"text": review["text"]} for review in true]
            sides = [list(map(self.items, texts, side)) for side in (predict(texts), true)]
            for metric in metrics:
                found, wanted = ([_MARKED[metric](items) for items in side] for side in sides)
                evaluation.scores[metric.key] = Score.of(metric, found, wanted, range(len(true)))
        return evaluation


def _one_for_each_text(records: Sequence[Record], reading: Reading, config: HAGMoEConfig) -> list[Record]:
    """The annotated texts. Formats with one aspect a row spread a text's aspects over several records."""
    rows: dict[str, list[Record]] = {}
    for record in records:
        if "aspects" in record or "implicit" in record:
            rows.setdefault(record["text"], []).append(record)
    reviews = []
    for text, repeats in rows.items():
        aspects = [aspect for record in repeats for aspect in record.get("aspects", [])]
        others: Record = {key: record[key] for record in repeats for key in ("implicit", "partial") if key in record}
        reviews.append({"text": text, "aspects": merge_repeats(aspects, reading, config.find_conflicts), **others})
    return reviews


def _teaches_finding_only(review: Record) -> bool:
    return marks_all_aspects(review) and not review["aspects"]


def _finding_metrics(records: Sequence[Record], config: HAGMoEConfig) -> list[type[SpanF1]]:
    """Those that score what the model finds in the bare text, as far as the records mark it all."""
    if not config.find_aspects or not any(map(marks_all_aspects, records)):
        return []
    if config.find_opinions and any(map(marks_all_opinions, records)):
        return [SpanF1, LabelledSpanF1, TripletF1]
    return [SpanF1, LabelledSpanF1] if config.find_opinions else [SpanF1]


def _spans(items: Sequence[Item]) -> list[tuple[int, ...]]:
    return [_span(item.entry) for item in items if item.kind == "aspect"]


def _labelled_spans(items: Sequence[Item]) -> list[tuple[int, ...]]:
    """An aspect of mixed sentiment counts once for each polarity of its opinions."""
    return [
        (*_span(item.entry), POLARITIES.index(marked["label"]))
        for item in items
        if item.kind == "aspect"
        for marked in [item.entry, *item.entry.get("opinions", [])]
        if "label" in marked
    ]


def _triplets(items: Sequence[Item]) -> list[tuple[int, ...]]:
    return [
        (*(_span(item.entry) if item.kind == "aspect" else (-1, -1)), *_span(opinion), POLARITIES.index(label))
        for item in items
        for opinion in (item.entry.get("opinions", []) if item.kind == "aspect" else [item.entry])
        if (label := opinion.get("label", item.label))
    ]


def _span(marked: Record) -> tuple[int, int]:
    return marked["start"], marked["end"]


_MARKED = {SpanF1: _spans, LabelledSpanF1: _labelled_spans, TripletF1: _triplets}


def _expert_use(aspects: Sequence[Record]) -> list[dict[str, Any]]:
    """Each expert's share of the routing weight that its group gets."""
    rows = []
    for group in POLARITIES:
        weights = np.array([aspect["groups"][group] for aspect in aspects]) + 1e-30
        shares = np.average([aspect["experts"][group] for aspect in aspects], axis=0, weights=weights)
        rows.append({"group": group, **{f"expert {index}": float(share) for index, share in enumerate(shares)}})
    return rows
