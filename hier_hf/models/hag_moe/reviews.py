"""The review record, and how an aspect is placed in its text."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Literal

from typing_extensions import NotRequired, TypedDict

from ..common.errors import EmptyRecord, InputError, located, quoted, suggest
from ..common.records import (
    MAX_CHARACTERS,
    Record,
    Span,
    check_size,
    identity,
    index_field,
    list_field,
    plain_text,
    present_fields,
    text_field,
)

POLARITIES = ("negative", "neutral", "positive")
_POLARITY_NAMES = {name: polarity for polarity in POLARITIES for name in (polarity, polarity[:3])}


class Opinion(TypedDict):
    """Without a label, an opinion about an aspect has that aspect's."""

    text: str
    start: int
    end: int
    label: NotRequired[str]


class Aspect(TypedDict):
    term: str
    start: int
    end: int
    label: NotRequired[str]
    opinions: NotRequired[list[Opinion]]


class Category(TypedDict):
    category: str
    label: NotRequired[str]


class Review(TypedDict):
    """`implicit` holds the opinions that name no aspect, and `categories` the topics that the review speaks of.

    With `partial`, the text may hold more than is marked.
    """

    id: NotRequired[str | int]
    text: str
    aspects: NotRequired[list[Aspect]]
    implicit: NotRequired[list[Opinion]]
    categories: NotRequired[list[Category]]
    partial: NotRequired[bool]


def check_review(value: object, max_characters: int = MAX_CHARACTERS) -> Record:
    """A `Review` with offsets on every aspect and opinion, from a record or one of its short forms."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a review")
    text = text_field(fields, "text")
    check_size(len(text), max_characters, "characters")
    if not text.strip():
        raise EmptyRecord("the text is empty. Fill it in, or remove the record.")
    if "aspects" not in fields and "aspect" in fields:
        raise InputError('a review has no key "aspect". Give "aspects", a list.')

    review = {**identity(fields), "text": text}
    if "aspects" in fields:
        review["aspects"] = _check_aspects(text, list_field(fields, "aspects"))
    if "implicit" in fields:
        review["implicit"] = _check_opinions(text, list_field(fields, "implicit"))
    if is_category_list(fields.get("categories")):
        review["categories"] = [
            {"category": plain_text(given["category"]), **_label_entry(given)}
            for given in (present_fields(item, "a category") for item in fields["categories"])
        ]
    return review | ({"partial": True} if fields.get("partial") is True else {})


def is_category_list(value: object) -> bool:
    """A shop's export may have a key of the same name for the kinds of product, which are no annotation."""
    return isinstance(value, list) and all(isinstance(item, Mapping) and item.get("category") for item in value)


def marks_all_aspects(review: Record) -> bool:
    """Whether a word that a checked review does not mark is known to be no aspect."""
    return "aspects" in review and "partial" not in review


def marks_all_opinions(review: Record) -> bool:
    """Whether a word that a checked review does not mark is known to be no opinion."""
    has_opinions = "implicit" in review or any("opinions" in aspect for aspect in review.get("aspects", []))
    return has_opinions and "partial" not in review


def _check_aspects(text: str, items: list[object]) -> list[Record]:
    aspects, taken = [], set[Span]()
    for item in items:
        given = present_fields({"term": item} if isinstance(item, str) else item, "an aspect")
        start, end = locate_aspect(text, given, taken)
        taken.add((start, end))
        aspect = {"term": text[start:end], "start": start, "end": end, **_label_entry(given)}
        if "opinions" in given:
            aspect["opinions"] = _check_opinions(text, list_field(given, "opinions"))
        aspects.append(aspect)
    return aspects


def _check_opinions(text: str, items: list[object]) -> list[Record]:
    opinions = []
    for item in items:
        given = present_fields({"text": item} if isinstance(item, str) else item, "an opinion")
        with located("an opinion, which is marked as an aspect is"):
            start, end = locate_aspect(text, {"term" if key == "text" else key: part for key, part in given.items()})
        opinions.append({"text": text[start:end], "start": start, "end": end, **_label_entry(given)})
    return opinions


def _label_entry(fields: Record) -> Record:
    return {"label": polarity(fields["label"])} if "label" in fields else {}


def polarity(label: object) -> str:
    """The polarity that `label` names, in any case, in full or by its first three letters."""
    name = plain_text(label).casefold()
    if name in _POLARITY_NAMES:
        return _POLARITY_NAMES[name]
    if name.lstrip("+-").isdecimal():
        raise InputError(
            f"the label {name} is ambiguous: data sets number their classes differently. Say what each number means "
            "with data.labels, for example --set 'data.labels={0: negative, 1: neutral, 2: positive}'."
        )
    raise InputError(
        f"the label {quoted(label)} is no polarity. {suggest(name, POLARITIES)} Or map it with data.labels."
    )


def locate_aspect(text: str, aspect: Record, taken: Collection[Span] = ()) -> Span:
    """The span of an aspect that is given by offsets, by `term` and `ordinal`, or by `term` alone.

    A term alone means its first occurrence that is not in `taken`. Whole words come before parts of words, and among
    each of those, the same case comes before another.
    """
    if "start" in aspect or "end" in aspect:
        return _span_at_offsets(text, aspect)
    term = text_field(aspect, "term").strip()
    if not term:
        raise InputError("an aspect is empty. Give a span of the text, or its offsets.")
    forms = dict.fromkeys([term, unicodedata.normalize("NFC", term), unicodedata.normalize("NFD", term)])
    pattern = "|".join(map(re.escape, forms))

    if "ordinal" in aspect:
        spans, ordinal = [match.span() for match in re.finditer(pattern, text)], index_field(aspect, "ordinal")
        if ordinal >= len(spans):
            raise InputError(
                f"aspect {quoted(term)} has ordinal {ordinal}, but occurs {len(spans)} times. Ordinals count from 0."
            )
        return spans[ordinal]

    for expression in (rf"(?<!\w)(?:{pattern})(?!\w)", pattern):
        spans = [match.span() for flags in (0, re.IGNORECASE) for match in re.finditer(expression, text, flags)]
        if spans:
            return next((span for span in spans if span not in taken), spans[0])
    raise InputError(f"aspect {quoted(term)} is not in the text. Give a span of the text, or its offsets.")


def _span_at_offsets(text: str, aspect: Record) -> Span:
    start = index_field(aspect, "start")
    term = text_field(aspect, "term") if "term" in aspect else None
    end = start + len(term) if term and "end" not in aspect else index_field(aspect, "end")
    if term and _comparable(term) != _comparable(text[start:end]):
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
