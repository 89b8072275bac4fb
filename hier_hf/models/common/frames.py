"""Records from pandas' tables and from batches of columns, without importing pandas."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .records import Record, as_list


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
