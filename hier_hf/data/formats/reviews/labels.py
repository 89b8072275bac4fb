"""What is done to a review's labels, whatever layout it came in."""

from collections.abc import Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, list_field, present_fields
from ...io.reading import Reading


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
    return {**review, "aspects": kept, "implicit": _with_our_labels(review.get("implicit"), reading)}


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
