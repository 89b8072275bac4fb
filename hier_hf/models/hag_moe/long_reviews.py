"""A very long review, read a part at a time so that only one part's tokens and states are held."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..common.records import Record

PART_CHARACTERS = 10_000
# A part is read with this much of its neighbours, which is more than a window of the usual size takes.
_MARGIN = 1000
_SPACE = re.compile(r"\s")


class Part(NamedTuple):
    """`review` begins at the character `start`. It answers for the characters `own`, and the given aspects `slots`."""

    review: Record
    start: int
    own: range
    slots: list[int]


def split_review(review: Record) -> Iterator[Part]:
    """A review that is short enough has no parts."""
    text, given = review["text"], review.get("aspects") or []
    if len(text) <= 2 * PART_CHARACTERS:
        return
    slots_by_part: dict[int, list[int]] = {}
    for slot, aspect in enumerate(given):
        slots_by_part.setdefault(aspect["start"] // PART_CHARACTERS, []).append(slot)
    for number, first in enumerate(range(0, len(text), PART_CHARACTERS)):
        own, slots = range(first, first + PART_CHARACTERS), slots_by_part.get(number, [])
        start = _at_space(text, first - _MARGIN)
        end = _at_space(text, max([own.stop, *(given[slot]["end"] for slot in slots)]) + _MARGIN)
        if text[start:end].strip():
            aspects = {"aspects": _moved([given[slot] for slot in slots], -start)} if "aspects" in review else {}
            yield Part({"text": text[start:end], **aspects}, start, own, slots)


def join_results(review: Record, results: Iterable[Record]) -> Record:
    """Each part answers for what starts in it. A trained category is taken from the part that is surest of it."""
    given = review.get("aspects") or []
    merged: Record = {"aspects": list(given)}
    for (_, start, own, slots), found in zip(split_review(review), results, strict=True):
        result = _moved(found, start)
        for slot, aspect in zip(slots, result["aspects"], strict=False):
            merged["aspects"][slot] = aspect
        for key in result.keys() & ({"implicit"} if given else {"aspects", "implicit"}):
            merged.setdefault(key, []).extend(entry for entry in result[key] if entry["start"] in own)
        if "notice" in result:
            merged["notice"] = result["notice"]
        if "categories" in result:
            merged["categories"] = list(_surest([*merged.get("categories", []), *result["categories"]]))
    return merged


def _at_space(text: str, place: int) -> int:
    """The next space, if one is near, so that no word is cut."""
    space = _SPACE.search(text, place, place + _MARGIN // 10) if place > 0 else None
    return space.start() if space else max(0, place)


def _moved(value: Any, shift: int) -> Any:
    if isinstance(value, list):
        return [_moved(item, shift) for item in value]
    if isinstance(value, dict):
        return {key: item + shift if key in ("start", "end") else _moved(item, shift) for key, item in value.items()}
    return value


def _surest(categories: list[Record]) -> Iterator[Record]:
    for name in dict.fromkeys(entry["category"] for entry in categories):
        yield max((one for one in categories if one["category"] == name), key=lambda one: one["presence_score"])
