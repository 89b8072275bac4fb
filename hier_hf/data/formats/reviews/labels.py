"""What is done to a review's labels, whatever layout it came in."""

from collections.abc import Iterable, Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, list_field, plain_text, present_fields
from ....models.hag_moe.reviews import is_category_list
from ...io.reading import Reading
from .offsets import with_our_offsets


def prepare_aspects(review: object, reading: Reading, keep_conflicts: bool) -> object:
    """A raw review with `data.labels` applied, and without `NULL` aspects. One labelled `conflict` loses its label,
    or without `keep_conflicts` is dropped.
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
        elif is_conflict and not keep_conflicts:
            reading.counts["aspects labelled conflict dropped"] += 1
        elif "term" not in aspect and "start" not in aspect:
            raise InputError("an aspect is empty. Give a span of the text, or its offsets.")
        else:
            opinions = _with_our_labels(aspect.get("opinions"), reading)
            kept.append({**aspect, "label": None if is_conflict else label, "opinions": opinions})
    kept = with_our_offsets(review.get("text"), kept, reading)
    return {**review, "aspects": kept, "implicit": _with_our_labels(review.get("implicit"), reading)}


def prepare_categories(review: object, reading: Reading) -> object:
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


def _with_our_labels(opinions: Any, reading: Reading) -> Any:
    if not isinstance(opinions, list):
        return opinions
    return [{**one, "label": reading.label(one.get("label"))} if isinstance(one, Mapping) else one for one in opinions]


def merge_repeats(aspects: list[Record], reading: Reading, keep_conflicts: bool) -> list[Record]:
    """One aspect for each span of a checked review, with the opinions of all its repeats.

    A span whose labels differ loses its label. Without `keep_conflicts` it is dropped, unless it has opinions.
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
            if not keep_conflicts and "opinions" not in aspect:
                reading.counts["spans listed with different labels dropped"] += 1
                continue
            del aspect["label"]
        elif len(repeats) > 1 and "opinions" not in aspect:
            reading.counts["repeats of a span merged"] += len(repeats) - 1
        merged.append(aspect)
    return merged
