"""Offsets as other programs count them, and the signs that they are off."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Span, index_field
from ....models.hag_moe.placing import from_utf16
from ....models.hag_moe.words import is_unspaced
from ...io.reading import Reading


def with_our_offsets(text: Any, aspects: list[Any], reading: Reading) -> list[Any]:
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
