"""How an aspect that is given by its words or its offsets is placed in its text."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Literal

from ..common.errors import InputError, quoted
from ..common.records import Record, Span, index_field, text_field


def locate_aspect(text: str, aspect: Record) -> Span:
    return Finder(text).locate(aspect)


class Finder:
    """Places aspects in one text. The search for a term goes on where it stopped, so repeats cost nothing more."""

    def __init__(self, text: str) -> None:
        self.text, self.taken = text, set[Span]()
        self._searches: dict[str, tuple[Span, Iterator[Span]]] = {}
        self._matches: dict[str, list[Span]] = {}

    def locate(self, aspect: Record) -> Span:
        """The span of an aspect that is given by offsets, by `term` and `ordinal`, or by `term` alone.

        A term alone means its first occurrence that is not `taken`. Whole words come before parts of words, and among
        each of those, the same case comes before another.
        """
        if "start" in aspect or "end" in aspect:
            return _span_at_offsets(self.text, aspect)
        term = text_field(aspect, "term").strip()
        if not term:
            raise InputError("an aspect is empty. Give a span of the text, or its offsets.")
        if "ordinal" in aspect:
            return self._numbered(term, index_field(aspect, "ordinal"))
        if term not in self._searches:
            self._searches[term] = self._search(term)
        first, occurrences = self._searches[term]
        return next((span for span in occurrences if span not in self.taken), first)

    def _numbered(self, term: str, ordinal: int) -> Span:
        if term not in self._matches:
            self._matches[term] = [match.span() for match in re.finditer(_pattern(term, re.escape), self.text)]
        if ordinal >= (count := len(self._matches[term])):
            raise InputError(
                f"aspect {quoted(term)} has ordinal {ordinal}, but occurs {count} times. Ordinals count from 0."
            )
        return self._matches[term][ordinal]

    def _search(self, term: str) -> tuple[Span, Iterator[Span]]:
        for pattern in (_pattern(term, _as_whole_word), _pattern(term, re.escape)):
            spans = self._occurrences(pattern)
            if first := next(spans, None):
                return first, chain([first], spans)
        raise InputError(f"aspect {quoted(term)} is not in the text. Give a span of the text, or its offsets.")

    def _occurrences(self, pattern: str) -> Iterator[Span]:
        return (match.span() for flags in (0, re.IGNORECASE) for match in re.finditer(pattern, self.text, flags))


def _pattern(term: str, of_form: Callable[[str], str]) -> str:
    forms = dict.fromkeys([term, unicodedata.normalize("NFC", term), unicodedata.normalize("NFD", term)])
    return "|".join(map(of_form, forms))


def _as_whole_word(form: str) -> str:
    """It starts with the word itself, and only then looks behind, which makes the search many times faster."""
    return rf"{re.escape(form)}(?<!\w(?s:.){{{len(form)}}})(?!\w)"


def _span_at_offsets(text: str, aspect: Record) -> Span:
    start = index_field(aspect, "start")
    term = text_field(aspect, "term") if "term" in aspect else None
    end = start + len(term) if term and "end" not in aspect else index_field(aspect, "end")
    if term and term == text[start:end] and end <= len(text) and term.strip():
        return start, end
    if term and _comparable(term) != _comparable(text[start:end]):
        if (span := from_utf16(text, start, end)) and _comparable(term) == _comparable(text[slice(*span)]):
            raise InputError(
                f"offsets {start} to {end} count UTF-16 units, as a browser's do, and ours count characters. "
                "Leave them out, or read the records with hier_hf.read_records, which converts them."
            )
        start, end = _counted_in_other_form(text, term, start, end)
    if end > len(text) or not text[start:end].strip():
        raise InputError(
            f"offsets {start} to {end} mark no words in a text of {len(text)} characters. "
            "Offsets count characters from 0, end exclusive."
        )
    if term is not None and _comparable(term) != _comparable(text[start:end]):
        raise InputError(
            f"offsets {start} to {end} mark {quoted(text[start:end])}, not aspect {quoted(term)}. "
            "Offsets count characters from 0, end exclusive; correct them or leave them out."
        )
    return start, end


def from_utf16(text: str, start: int, end: int) -> Span | None:
    """The characters that offsets in UTF-16 units mark, where those differ: an emoji is two such units."""
    units = text[:end].encode("utf-16-le", "surrogatepass")
    first, last = (len(units[: 2 * offset].decode("utf-16-le", "replace")) for offset in (start, end))
    return (first, last) if last < end <= len(units) // 2 else None


def _counted_in_other_form(text: str, term: str, start: int, end: int) -> Span:
    """The offsets in `text`, if they mark `term` once its accents are composed or decomposed; else as they are."""
    forms: list[Literal["NFC", "NFD"]] = ["NFD", "NFC"]
    for own, other in (forms, forms[::-1]):
        counted = unicodedata.normalize(other, text)
        if unicodedata.is_normalized(own, text) and _comparable(counted[start:end]) == _comparable(term):
            return len(unicodedata.normalize(own, counted[:start])), len(unicodedata.normalize(own, counted[:end]))
    return start, end


def _comparable(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).casefold().split()
