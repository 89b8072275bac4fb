"""Checks that every kind of record needs."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from .errors import InputError, quoted

Record = dict[str, Any]
# A start and an exclusive end, in characters or in tokens.
Span = tuple[int, int]

MAX_CHARACTERS = 5_000_000
MULTI_LABEL = "multi_label_classification"


def present_fields(value: object, kind: str) -> Record:
    """The keys of a mapping that have a value. Arrow fills absent keys with None, so None counts as absent."""
    if not isinstance(value, Mapping):
        raise InputError(f"{kind} must be a dictionary, but is {quoted(value)}.")
    if not value:
        raise InputError(f"{kind} is empty. With the stock Trainer, set remove_unused_columns=False.")
    return {key: item for key, item in value.items() if item is not None}


def text_field(fields: Mapping[str, Any], key: str) -> str:
    if key not in fields:
        raise InputError(f"{quoted(key)} is missing. The keys given are: {', '.join(map(quoted, fields))}.")
    text = fields[key]
    if not isinstance(text, str):
        raise InputError(f"{quoted(key)} must be a string, but is {type(text).__name__} {quoted(text)}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{quoted(key)} holds half of a surrogate pair at {error.start}. Remove it.") from None
    return text


def list_field(fields: Mapping[str, Any], key: str) -> list[Any]:
    items = fields.get(key)
    if not isinstance(items, list | tuple):
        raise InputError(f"{quoted(key)} must be a list, but is {'missing' if items is None else quoted(items)}.")
    return list(items)


def index_field(fields: Mapping[str, Any], key: str) -> int:
    """A whole number from 0, which a table may hold as "3", 3.0 or "3.0"."""
    text = plain_text(fields.get(key, ""))
    if not text.isdecimal() or len(text) > 18:
        raise InputError(f"{quoted(key)} must be a whole number from 0, but is {quoted(text)}.")
    return int(text)


def plain_text(value: object) -> str:
    """A label or id as text: accents composed, no spaces round it, no ".0" that a spreadsheet gives a whole number."""
    text = unicodedata.normalize("NFC", str(value).strip())
    whole, _, fraction = text.partition(".")
    return whole if whole.removeprefix("-").isdecimal() and set(fraction) == {"0"} else text


def label_list(label: str | list[str] | None) -> list[str]:
    return label if isinstance(label, list) else [] if label is None else [label]


def identity(fields: Mapping[str, Any]) -> Record:
    """The `id` entry of a record, to carry over to its checked form or its result."""
    return {"id": fields["id"]} if "id" in fields else {}


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"it has {size:,} {unit}, and the limit is {limit:,}. Split it, or raise the model's max_{unit}."
        )
