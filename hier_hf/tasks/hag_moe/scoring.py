"""Scoring what a model finds in a bare review: aspects, opinions and categories."""

from collections import Counter
from collections.abc import Callable, Sequence

from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...evaluation.metrics import CategoryF1, LabelledCategoryF1, LabelledSpanF1, SpanF1, TripletF1
from ...evaluation.results import Evaluation
from ...models.common.errors import InputError
from ...models.common.records import Record
from ...models.common.reviews import POLARITIES, marks_all_aspects, marks_all_opinions
from ...models.hag_moe.configuration_hag_moe import HAGMoEConfig
from ..base import Predict

CATEGORY_METRICS = (CategoryF1, LabelledCategoryF1)


def finding_metrics(records: Sequence[Record], config: HAGMoEConfig) -> list[type[SpanF1]]:
    """The metrics of what the model finds in the bare text, as far as the records mark it all."""
    if not config.find_aspects or not any(map(marks_all_aspects, records)):
        return []
    if config.find_opinions and any(map(marks_all_opinions, records)):
        return [SpanF1, LabelledSpanF1, TripletF1]
    return [SpanF1, LabelledSpanF1] if config.find_opinions else [SpanF1]


def finding_score(metric: type[SpanF1], found: Sequence[Sequence[Item]], wanted: Sequence[Sequence[Item]]) -> Score:
    """`found` and `wanted` have the items of each review."""
    return Score.of(metric, list(map(_MARKED[metric], found)), list(map(_MARKED[metric], wanted)), range(len(wanted)))


def add_category_scores(
    evaluation: Evaluation | None,
    predict: Predict,
    items_of: Callable[[Record, Record], list[Item]],
    reviews: Sequence[Record],
    config: HAGMoEConfig,
) -> Evaluation:
    """A model that was not trained on categories is given their names, and puts its opinions under them.

    Without an `evaluation` of aspects, accuracy is that of the marked categories. One not found counts as neutral.
    """
    if not config.category_names and not config.find_aspects:
        raise InputError("the data is labelled by category, and this model finds neither categories nor aspects.")
    names = sorted({*(config.category_names or []), *(one["category"] for r in reviews for one in r["categories"])})
    texts = [{"text": review["text"]} for review in reviews]
    has_learnt = config.category_names or config.own_categories
    results = predict(texts) if has_learnt else predict(texts, categories=dict.fromkeys(names, ()))
    found = [_category_labels(items_of(*pair)) for pair in zip(texts, results, strict=True)]
    wanted = [{one["category"]: one.get("label") for one in review["categories"]} for review in reviews]

    if evaluation is None:
        marked = [
            Item(
                review, "category", {"text": review["text"], "category": name}, own.get(name, "neutral"), None, gold, {}
            )
            for review, own, golds in zip(reviews, found, wanted, strict=True)
            for name, gold in golds.items()
            if gold
        ]
        evaluation = Evaluation.of_classes(marked, (item.record["text"] for item in marked), config.labels)
        evaluation.predicted, evaluation.predictions = reviews, results
    for metric, kept in [(CategoryF1, 1), (LabelledCategoryF1, 2)]:
        sides = [[[pair[:kept] for pair in labels.items()] for labels in side] for side in (found, wanted)]
        evaluation.scores[metric.key] = Score.of(metric, sides[0], sides[1], range(len(reviews)))
    return evaluation


def _category_labels(items: Sequence[Item]) -> dict[str, str]:
    """Where several opinions fall under one category, the polarity with the highest sum of scores wins."""
    votes: dict[str, Counter[str]] = {}
    for item in items:
        if "category" in item.entry:
            votes.setdefault(item.entry["category"], Counter()).update({item.label: item.score})
    return {name: scores.most_common(1)[0][0] for name, scores in votes.items()}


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
        if item.kind != "category"
        for opinion in (item.entry.get("opinions", []) if item.kind == "aspect" else [item.entry])
        if (label := opinion.get("label", item.label))
    ]


def _span(marked: Record) -> tuple[int, int]:
    return marked["start"], marked["end"]


_MARKED = {SpanF1: _spans, LabelledSpanF1: _labelled_spans, TripletF1: _triplets}
