"""What is done to a review's labels and offsets, whatever layout it came in."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, Span, index_field, is_unspaced, list_field, plain_text, present_fields
from ....models.common.reviews import from_utf16, is_category_list
from ...io.reading import ReadContext


def prepare_aspects(review: object, reading: ReadContext) -> object:
    """A raw review with `data.labels` applied, and without `NULL` aspects. One labelled `conflict` loses its label,
    or without `data.find_conflicts` is dropped.
    """
    if not isinstance(review, Mapping) or review.get("aspects") is None:
        return review
    kept = []
    for item in list_field(review, "aspects"):
        if not isinstance(item, Mapping):
            kept.append(item)
            continue
        aspect = present_fields(item, "an aspect")
        label = reading.label(aspect.get("label"), aspect.get("default_label"))
        is_conflict = label is not None and label.casefold() == "conflict"
        if aspect.get("term") == "NULL" and "NULL" not in str(review.get("text")):
            reading.counts["implicit (NULL) aspects dropped"] += 1
        elif is_conflict and not reading.options.find_conflicts:
            reading.counts["aspects labelled conflict dropped"] += 1
        elif "term" not in aspect and "start" not in aspect:
            raise InputError("an aspect is empty. Give a span of the text, or its offsets.")
        else:
            opinions = _with_our_labels(aspect.get("opinions"), reading)
            kept.append({**aspect, "label": None if is_conflict else label, "opinions": opinions})
    kept = with_our_offsets(review.get("text"), kept, reading)
    return {**review, "aspects": kept, "implicit": _with_our_labels(review.get("implicit"), reading)}


def prepare_categories(review: object, reading: ReadContext) -> object:
    """A raw review with `data.labels` applied to its categories. One labelled `conflict` loses its label."""
    if not isinstance(review, Mapping) or not is_category_list(review.get("categories")):
        return review
    if not reading.with_labels:
        return {**review, "categories": None}
    labelled = _with_our_labels(review["categories"], reading)
    for one in labelled:
        one["category"] = reading.one_spelling(plain_text(one["category"]))
        one["label"] = None if str(one["label"]).casefold() == "conflict" else one["label"]
    return {**review, "categories": labelled}


def merge_categories(categories: Iterable[Record]) -> list[Record]:
    """One entry for each category. One whose labels differ has none."""
    labels: dict[str, set[str | None]] = {}
    for one in categories:
        labels.setdefault(one["category"], set()).add(one.get("label"))
    agreed = {name: found.pop() if len(found) == 1 else None for name, found in labels.items()}
    return [{"category": name, "label": label} if label else {"category": name} for name, label in agreed.items()]


def _with_our_labels(opinions: Any, reading: ReadContext) -> Any:
    if not isinstance(opinions, list):
        return opinions
    return [{**one, "label": reading.label(one.get("label"))} if isinstance(one, Mapping) else one for one in opinions]


def merge_repeats(aspects: list[Record], reading: ReadContext) -> list[Record]:
    """One aspect for each span of a checked review, with the opinions of all its repeats.

    A span whose labels differ loses its label. Without `data.find_conflicts` it is dropped, unless it has opinions.
    """
    by_span: dict[tuple[int, int], list[Record]] = {}
    for aspect in aspects:
        by_span.setdefault((aspect["start"], aspect["end"]), []).append(aspect)
    merged = []
    for repeats in by_span.values():
        aspect = {key: value for repeat in repeats for key, value in repeat.items()}
        if "opinions" in aspect:
            opinions = {(one["start"], one["end"]): one for repeat in repeats for one in repeat.get("opinions", [])}
            aspect["opinions"] = [opinions[span] for span in sorted(opinions)]
        if len({repeat["label"] for repeat in repeats if "label" in repeat}) > 1:
            if not reading.options.find_conflicts and "opinions" not in aspect:
                reading.counts["spans listed with different labels dropped"] += 1
                continue
            del aspect["label"]
        elif len(repeats) > 1 and "opinions" not in aspect:
            reading.counts["repeats of a span merged"] += len(repeats) - 1
        merged.append(aspect)
    return merged


def with_our_offsets(text: Any, aspects: list[Any], reading: ReadContext) -> list[Any]:
    """Raw aspects, with offsets in characters. Without its term, a span is judged by whether it marks whole words."""
    spans = {index: span for index, aspect in enumerate(aspects) if (span := _offsets(aspect))}
    if not isinstance(text, str) or not spans:
        return aspects

    def misfits(found: Mapping[int, Span]) -> int:
        return sum(not _fits(text, span, aspects[index].get("term")) for index, span in found.items())

    if misfits(spans) and not text.isascii():
        converted = {index: from_utf16(text, *span) or span for index, span in spans.items()}
        if misfits(converted) < misfits(spans):
            reading.counts["reviews whose offsets count UTF-16 units, converted to characters"] += 1
            spans = converted
    if cut := misfits({index: span for index, span in spans.items() if not aspects[index].get("term")}):
        reading.counts["spans that cut a word or end in a space (offsets count from 0, end exclusive)"] += cut
    moved = {index: {"start": start, "end": end} for index, (start, end) in spans.items()}
    return [{**aspect, **moved[index]} if index in moved else aspect for index, aspect in enumerate(aspects)]


def _offsets(aspect: Any) -> Span | None:
    with suppress(InputError):
        if isinstance(aspect, Mapping) and "start" in aspect:
            return index_field(aspect, "start"), index_field(aspect, "end")
    return None


def _fits(text: str, span: Span, term: Any) -> bool:
    marked = text[slice(*span)]
    if term:
        return marked.casefold().split() == str(term).casefold().split()
    edges = (text[max(0, place - 1) : place + 1] for place in span if 0 < place < len(text))
    is_cut = any(edge.isalnum() and not any(map(is_unspaced, edge)) for edge in edges)
    return span[1] <= len(text) and marked == marked.strip() and not is_cut


def review_of_tokens(tokens: list[str], spans: list[tuple[int, int, Any]]) -> Record:
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    for first, end, _ in spans:
        if not 0 <= first < end <= len(tokens):
            raise InputError(f"an aspect covers tokens {first} to {end}, of {len(tokens)}. Tokens count from 0.")
    aspects = [{"start": starts[first], "end": starts[end] - 1, "label": label} for first, end, label in spans]
    return {"text": " ".join(tokens), "aspects": aspects}
