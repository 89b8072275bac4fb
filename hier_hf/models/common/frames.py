"""Records from pandas' tables, without importing pandas."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .records import Record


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


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
