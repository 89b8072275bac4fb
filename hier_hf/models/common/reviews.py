"""The review record: its checks, and placing an aspect that is given by its words or its offsets."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, chain
from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

from .errors import EmptyRecord, InputError, did_you_mean, located, quoted
from .records import (
    MAX_CHARACTERS,
    Identity,
    Record,
    Span,
    as_list,
    check_size,
    identity,
    index_field,
    list_field,
    plain_text,
    present_fields,
    refuse_keys,
    text_field,
)

POLARITIES = ("negative", "neutral", "positive")
# The polarity of each kind of verdict.
KINDS = {"praise": "positive", "problem": "negative", "request": "negative"}
_POLARITY_NAMES = {name: polarity for polarity in POLARITIES for name in (polarity, polarity[:3])}

# The keys under which a record may name one aspect, as a row of a table does.
_ONE_ASPECT = ("aspect", "span", "term", "aspect_term", "text_pair")
_AS_ASPECTS = 'Give "aspects", a list of {"start", "end", "label"}, or read the records with hier_hf.read_records.'
_MARK = re.compile(r"(\[[BE]-ASP\])")


class Quote(TypedDict):
    """The clause in which a verdict is given."""

    text: str
    start: int
    end: int


class Verdict(TypedDict):
    """What is said of an aspect or in an opinion, as far as that is marked. A `category` of "" is none."""

    label: NotRequired[str]
    kind: NotRequired[str]
    quote: NotRequired[Quote]
    category: NotRequired[str]


class Opinion(Verdict):
    """The words that judge something. Without a label, an opinion about an aspect has that aspect's."""

    text: str
    start: int
    end: int


class Aspect(Verdict):
    term: str
    start: int
    end: int
    opinions: NotRequired[list[Opinion]]


class Category(TypedDict):
    category: str
    label: NotRequired[str]


class Review(Identity):
    """`implicit` holds the opinions that name no aspect, and `categories` the topics that the review speaks of.

    With `partial`, the text may hold more than is marked. `other_language` marks an example of text that a model
    should say it cannot read.
    """

    text: str
    aspects: NotRequired[list[Aspect]]
    implicit: NotRequired[list[Opinion]]
    categories: NotRequired[list[Category]]
    partial: NotRequired[bool]
    other_language: NotRequired[bool]


def check_review(value: object, max_characters: int = MAX_CHARACTERS) -> Review:
    """A `Review` with offsets on every aspect and opinion, from a record or one of its short forms."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a review")
    text = text_field(fields, "text")
    check_size(len(text), max_characters, "characters")
    if not text.strip():
        raise EmptyRecord("the text is empty. Fill it in, or remove the record.")
    if "aspects" not in fields:
        fields |= _aspects_in_other_forms(text, fields)
        text = fields["text"]

    review: Review = {**identity(fields), "text": text}
    if "aspects" in fields:
        review["aspects"] = _check_aspects(text, list_field(fields, "aspects"))
    if "implicit" in fields:
        review["implicit"] = _check_opinions(text, list_field(fields, "implicit"))
    if is_category_list(categories := as_list(fields.get("categories"))):
        review["categories"] = [_check_category(present_fields(item, "a category")) for item in categories]
    for flag in ("partial", "other_language"):
        if fields.get(flag) is True:
            review[flag] = True
    return review


def _check_category(fields: Record) -> Category:
    category: Category = {"category": plain_text(fields["category"])}
    if "label" in fields:
        category["label"] = polarity(fields["label"])
    return category


def _aspects_in_other_forms(text: str, fields: Record) -> Record:
    """Where a record without `aspects` names one under another key, or marks them in its text."""
    if "[B-ASP]" in text and "[E-ASP]" in text:
        return marked_review(text)
    keys = [key for key in _ONE_ASPECT if key in fields]
    if not keys and isinstance(target := fields.get("target"), str) and target.casefold() in text.casefold():
        keys = ["target"]
    if not keys and not {"start", "end"} <= fields.keys():
        lists = {key: value for key, value in fields.items() if isinstance(as_list(value), list) and len(value)}
        refuse_keys(
            lists, "a review", dict.fromkeys(["spans", "labels", "label", "entities", "aspect_terms"], _AS_ASPECTS)
        )
        return {}
    aspect = {key: fields[key] for key in ("start", "end", "ordinal", "label") if key in fields}
    if keys and not isinstance(fields[keys[0]], str):
        refuse_keys(fields, "a review", {keys[0]: f"That key takes the words of one aspect. {_AS_ASPECTS}"})
    if keys and not fields[keys[0]].strip():
        return {}
    return {"aspects": [{**aspect, "term": fields[keys[0]]} if keys else aspect]}


def marked_review(line: str) -> Record:
    """From PyABSA's text with each aspect between [B-ASP] and [E-ASP], which $LABEL$ and their labels may follow."""
    marked, _, listed = line.partition("$LABEL$")
    parts = _MARK.split(marked.strip())
    pieces, marks = parts[0::2], parts[1::2]
    ends = list(accumulate(map(len, pieces)))
    spans = list(zip(ends[0::2], ends[1::2], strict=False))
    if marks != ["[B-ASP]", "[E-ASP]"] * len(spans):
        raise InputError("its marks do not pair up. Put each aspect between one [B-ASP] and one [E-ASP].")
    labels = listed.split(",") if listed.strip() else [None] * len(spans)
    if len(labels) != len(spans):
        raise InputError(f"it has {len(spans)} aspects and {len(labels)} labels. Give one for each.")
    aspects = [{"start": s, "end": e, "label": label} for (s, e), label in zip(spans, labels, strict=True)]
    return {"text": "".join(pieces), "aspects": aspects}


def findings_in(review: Mapping[str, Any]) -> list[Record]:
    """The aspects and implicit opinions of a record or a result."""
    return [*review.get("aspects", []), *review.get("implicit", [])]


def is_category_list(value: object) -> bool:
    """A shop's export may have a key of the same name for the kinds of product, which are no annotation."""
    return isinstance(value, list) and all(isinstance(item, Mapping) and item.get("category") for item in value)


def marks_all_aspects(review: Mapping[str, Any]) -> bool:
    """Whether a word that a checked review does not mark is known to be no aspect."""
    return "aspects" in review and "partial" not in review


def marks_all_opinions(review: Mapping[str, Any]) -> bool:
    """Whether a word that a checked review does not mark is known to be no opinion."""
    has_opinions = "implicit" in review or any("opinions" in aspect for aspect in review.get("aspects", []))
    return has_opinions and "partial" not in review


def marks_all_quotes(review: Mapping[str, Any]) -> bool:
    """Whether a word outside the quotes of a checked review is known to give no verdict."""
    judged = [one for one in review.get("aspects", []) if one.get("label") != "neutral" or one.get("opinions")]
    return marks_all_opinions(review) and all("quote" in one for one in [*judged, *review.get("implicit", [])])


def _check_aspects(text: str, items: list[object]) -> list[Aspect]:
    aspects, locator = list[Aspect](), AspectLocator(text)
    for item in items:
        given = present_fields({"term": item} if isinstance(item, str) else item, "an aspect")
        start, end = locator.locate(given)
        locator.taken.add((start, end))
        aspect: Aspect = {"term": text[start:end], "start": start, "end": end, **_check_verdict(text, given)}
        if "opinions" in given:
            aspect["opinions"] = _check_opinions(text, list_field(given, "opinions"))
        aspects.append(aspect)
    return aspects


def _check_opinions(text: str, items: list[object]) -> list[Opinion]:
    opinions: list[Opinion] = []
    for item in items:
        given = present_fields({"text": item} if isinstance(item, str) else item, "an opinion")
        opinions.append({**_check_words(text, given, "an opinion"), **_check_verdict(text, given)})
    return opinions


def _check_words(text: str, item: object, name: str) -> Quote:
    given = present_fields({"text": item} if isinstance(item, str) else item, name)
    with located(f"{name}, which is marked as an aspect is"):
        start, end = locate_aspect(text, {"term" if key == "text" else key: part for key, part in given.items()})
    return {"text": text[start:end], "start": start, "end": end}


def _check_verdict(text: str, fields: Record) -> Verdict:
    """`label`, `kind` and `quote`, as far as they are given. A label that was corrected overrules the kind."""
    verdict: Verdict = {"label": polarity(fields["label"])} if "label" in fields else {}
    if "kind" in fields:
        if (kind := plain_text(fields["kind"]).casefold()) not in KINDS:
            raise InputError(f"the kind {quoted(fields['kind'])} is unknown. {did_you_mean(kind, KINDS)}")
        if verdict.setdefault("label", KINDS[kind]) == KINDS[kind]:
            verdict["kind"] = kind
    if "quote" in fields:
        verdict["quote"] = _check_words(text, fields["quote"], "a quote")
        if "category" in fields:
            verdict["category"] = plain_text(fields["category"])
    return verdict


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
        f"the label {quoted(label)} is no polarity. {did_you_mean(name, POLARITIES)} Or map it with data.labels."
    )


def locate_aspect(text: str, aspect: Record) -> Span:
    return AspectLocator(text).locate(aspect)


class AspectLocator:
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
