"""A very long review, read a part at a time so that only one part's tokens and states are held."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ..common.records import Record

PART_CHARACTERS = 50_000
# A part is read with this much of its neighbours, which is more than a window of the usual size takes.
_MARGIN = 1000
_SPACE = re.compile(r"\s")


def is_long(review: Record) -> bool:
    return len(review["text"]) > 2 * PART_CHARACTERS


def predict_in_parts(review: Record, predict: Callable[[Record], Record]) -> Record:
    """Each part answers for what starts in it. A trained category is taken from the part that is surest of it."""
    text, given = review["text"], review.get("aspects") or []
    slots_by_part: dict[int, list[int]] = {}
    for slot, aspect in enumerate(given):
        slots_by_part.setdefault(aspect["start"] // PART_CHARACTERS, []).append(slot)

    merged: Record = {"aspects": list(given)}
    for number, first in enumerate(range(0, len(text), PART_CHARACTERS)):
        own, slots = range(first, first + PART_CHARACTERS), slots_by_part.get(number, [])
        start = _at_space(text, first - _MARGIN)
        end = _at_space(text, max([own.stop, *(given[slot]["end"] for slot in slots)]) + _MARGIN)
        if not text[start:end].strip():
            continue
        aspects = {"aspects": _moved([given[slot] for slot in slots], -start)} if "aspects" in review else {}
        result = _moved(predict({"text": text[start:end], **aspects}), start)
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
