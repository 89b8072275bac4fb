"""The review record, and its checks."""

import re
from collections.abc import Collection, Mapping
from itertools import accumulate

from typing_extensions import NotRequired, TypedDict

from ..common.errors import EmptyRecord, InputError, located, quoted, suggest
from ..common.records import (
    MAX_CHARACTERS,
    Record,
    as_list,
    check_size,
    identity,
    list_field,
    plain_text,
    present_fields,
    refuse_keys,
    text_field,
)
from .placing import Finder, locate_aspect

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


class Opinion(TypedDict):
    """Without a label, an opinion about an aspect has that aspect's."""

    text: str
    start: int
    end: int
    label: NotRequired[str]
    kind: NotRequired[str]
    quote: NotRequired[Quote]


class Aspect(TypedDict):
    term: str
    start: int
    end: int
    label: NotRequired[str]
    kind: NotRequired[str]
    quote: NotRequired[Quote]
    opinions: NotRequired[list[Opinion]]


class Category(TypedDict):
    category: str
    label: NotRequired[str]


class Review(TypedDict):
    """`implicit` holds the opinions that name no aspect, and `categories` the topics that the review speaks of.

    With `partial`, the text may hold more than is marked. `other_language` marks an example of text that a model
    should say it cannot read.
    """

    id: NotRequired[str | int]
    text: str
    aspects: NotRequired[list[Aspect]]
    implicit: NotRequired[list[Opinion]]
    categories: NotRequired[list[Category]]
    partial: NotRequired[bool]
    other_language: NotRequired[bool]


def check_review(value: object, max_characters: int = MAX_CHARACTERS) -> Record:
    """A `Review` with offsets on every aspect and opinion, from a record or one of its short forms."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a review")
    text = text_field(fields, "text")
    check_size(len(text), max_characters, "characters")
    if not text.strip():
        raise EmptyRecord("the text is empty. Fill it in, or remove the record.")
    if "aspects" not in fields:
        fields |= _aspects_in_other_forms(text, fields)
        text = fields["text"]

    review = {**identity(fields), "text": text}
    if "aspects" in fields:
        review["aspects"] = _check_aspects(text, list_field(fields, "aspects"))
    if "implicit" in fields:
        review["implicit"] = _check_opinions(text, list_field(fields, "implicit"))
    if is_category_list(categories := as_list(fields.get("categories"))):
        review["categories"] = [
            {"category": plain_text(given["category"]), **_label_entry(given)}
            for given in (present_fields(item, "a category") for item in categories)
        ]
    return review | {flag: True for flag in ("partial", "other_language") if fields.get(flag) is True}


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


def as_annotation(result: Record, labels: Collection[str] = POLARITIES) -> Record:
    """What a pipeline found in a review, as the marks of a record. An aspect that is only mentioned has no quote."""

    def marks(entry: Record) -> Record:
        is_mention = entry["label"] == "neutral" and "term" in entry and not entry.get("opinions")
        keys = ["term", "text", "start", "end", "opinions"]
        keys += ["label", "kind"] if entry["label"] in labels else []
        keys += [] if is_mention else ["quote"]
        return {key: entry[key] for key in keys if key in entry}

    return {key: list(map(marks, result[key])) for key in ("aspects", "implicit") if key in result}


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


def marks_all_quotes(review: Record) -> bool:
    """Whether a word outside the quotes of a checked review is known to give no verdict."""
    judged = [one for one in review.get("aspects", []) if one.get("label") != "neutral" or one.get("opinions")]
    return marks_all_opinions(review) and all("quote" in one for one in [*judged, *review.get("implicit", [])])


def _check_aspects(text: str, items: list[object]) -> list[Record]:
    aspects, finder = [], Finder(text)
    for item in items:
        given = present_fields({"term": item} if isinstance(item, str) else item, "an aspect")
        start, end = finder.locate(given)
        finder.taken.add((start, end))
        aspect = {"term": text[start:end], "start": start, "end": end, **_verdict_entries(text, given)}
        if "opinions" in given:
            aspect["opinions"] = _check_opinions(text, list_field(given, "opinions"))
        aspects.append(aspect)
    return aspects


def _check_opinions(text: str, items: list[object]) -> list[Record]:
    opinions = []
    for item in items:
        given = present_fields({"text": item} if isinstance(item, str) else item, "an opinion")
        opinions.append({**_check_words(text, given, "an opinion"), **_verdict_entries(text, given)})
    return opinions


def _check_words(text: str, item: object, name: str) -> Record:
    given = present_fields({"text": item} if isinstance(item, str) else item, name)
    with located(f"{name}, which is marked as an aspect is"):
        start, end = locate_aspect(text, {"term" if key == "text" else key: part for key, part in given.items()})
    return {"text": text[start:end], "start": start, "end": end}


def _verdict_entries(text: str, fields: Record) -> Record:
    """`label`, `kind` and `quote`, as far as they are given. A label that was corrected overrules the kind."""
    entries = _label_entry(fields)
    if "kind" in fields:
        if (kind := plain_text(fields["kind"]).casefold()) not in KINDS:
            raise InputError(f"the kind {quoted(fields['kind'])} is unknown. {suggest(kind, KINDS)}")
        if entries.setdefault("label", KINDS[kind]) == KINDS[kind]:
            entries["kind"] = kind
    return entries | ({"quote": _check_words(text, fields["quote"], "a quote")} if "quote" in fields else {})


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
