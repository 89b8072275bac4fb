"""Checks that every kind of record needs, and records from tables and from batches of columns."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from typing_extensions import NotRequired, TypedDict

from .errors import InputError, quoted

# A record or a result of any kind, as files and the layers that serve every model hold it.
Record = dict[str, Any]
# A start and an exclusive end, in characters or in tokens.
Span = tuple[int, int]

MAX_CHARACTERS = 5_000_000
MULTI_LABEL = "multi_label_classification"
REGRESSION = "regression"

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese are written without spaces between words.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")


class Identity(TypedDict):
    """What every record and every result may have: the user's own id."""

    id: NotRequired[Any]


def present_fields(value: object, kind: str) -> Record:
    """The keys of a mapping that have a value. Arrow fills absent keys with None, so None counts as absent.

    So does NaN, which pandas has in its stead.
    """
    if not isinstance(value, Mapping):
        raise InputError(f"{kind} must be a dictionary, but is {quoted(value)}.")
    if not value:
        raise InputError(f"{kind} is empty. With the stock Trainer, set remove_unused_columns=False.")
    return {key: item for key, item in value.items() if not is_absent(item)}


def is_absent(value: object) -> bool:
    return (
        value is None
        or (isinstance(value, float) and math.isnan(value))
        or type(value).__name__ in ("NAType", "NaTType")
    )


def refuse_keys(fields: Mapping[str, Any], kind: str, hints: Mapping[str, str]) -> None:
    """Refuse a key that plainly carries input or labels, and that would otherwise be passed over."""
    for key in fields.keys() & hints.keys():
        raise InputError(f"{kind} has no key {quoted(key)}. {hints[key]}")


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
    """A list, which pandas gives as an array, and the Hub may give as a dictionary of lists."""
    items = as_list(fields.get(key))
    if not isinstance(items, list | tuple):
        raise InputError(f"{quoted(key)} must be a list, but is {'missing' if items is None else quoted(items)}.")
    return list(items)


def as_list(value: Any) -> Any:
    """The list that an array holds, or the rows of a dictionary of equally long lists. Anything else stays."""
    if getattr(value, "ndim", 0):
        return value.tolist()
    if isinstance(value, Mapping) and value:
        columns = {key: item.tolist() if getattr(item, "ndim", 0) else item for key, item in value.items()}
        columns = {key: column for key, column in columns.items() if column is not None}
        if {isinstance(column, list) for column in columns.values()} == {True} and len(
            set(map(len, columns.values()))
        ) == 1:
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return value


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


def name_text(value: object, key: str) -> str:
    """`plain_text` of a label or a speaker, which has to be one name, and one that can be written to a file."""
    if isinstance(value, list | Mapping):
        raise InputError(f"{quoted(key)} must be one name, but is {quoted(value)}.")
    return text_field({key: plain_text(value)}, key)


def chosen_classes(label: Any) -> Any:
    """From spaCy's `{class: 0 or 1}`, the one class that holds, or else a list. Any other label stays as it is."""
    if not isinstance(label, Mapping):
        return as_list(label)
    scores = {name: score for name, score in label.items() if score is not None}
    if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores.values()):
        raise InputError(f'"label" must be one name, but is {quoted(label)}. Give a name, a list, or {{name: 0 or 1}}.')
    chosen = [name for name, score in scores.items() if score >= 0.5]
    return chosen[0] if len(chosen) == 1 else chosen if scores else None


def label_list(label: str | list[str] | None) -> list[str]:
    return label if isinstance(label, list) else [] if label is None else [label]


def identity(fields: Mapping[str, Any]) -> Identity:
    """The `id` entry of a record, to carry over to its checked form or its result."""
    return {"id": fields["id"]} if "id" in fields else {}


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"it has {size:,} {unit}, and the limit is {limit:,}. Split it, or raise the model's max_{unit}."
        )


def is_pandas(value: object) -> bool:
    return hasattr(value, "iloc")


def frame_rows(frame: Any) -> Iterator[Record]:
    """Each row of a DataFrame in plain Python values, with None for what is missing."""
    for start in range(0, len(frame), 1024):
        part = frame.iloc[start : start + 1024].astype(object)
        yield from (_plain(row) for row in part.where(part.notna(), None).to_dict("records"))


def pandas_records(table: Any) -> list[Any]:
    """A DataFrame's rows or a Series' values, as a pipeline takes them. A missing text is an empty one."""
    if table.ndim == 1:
        return ["" if row["value"] is None else row["value"] for row in frame_rows(table.to_frame("value"))]
    return [row | ({"text": ""} if row.get("text", "") is None else {}) for row in frame_rows(table)]


def batch_rows(value: Any) -> Any:
    """The records of a batch of columns, as `Dataset.map(batched=True)` or a slice gives one. All else stays."""
    if not isinstance(value, Mapping):
        return value
    # In one record these keys hold a string, or a list whose items are no lists. In a batch they are a level deeper.
    for key, depth in [("text", 1), ("question", 1), ("messages", 2), ("sections", 2), ("paragraphs", 3)]:
        if key in value:
            return as_list(value) if _list_depth(value[key]) >= depth else value
    return value


def _list_depth(value: Any) -> int:
    return 1 + (_list_depth(value[0]) if len(value) else 0) if isinstance(value, list | np.ndarray) else 0


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def is_unspaced(character: str) -> bool:
    return bool(UNSPACED.match(character))
