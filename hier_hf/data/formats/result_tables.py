"""A table that `hier-hf predict --out` wrote, read back as data."""

from collections.abc import Iterator
from typing import Any

from ...models.common.errors import InputError
from ...models.common.records import Record
from ...reports.tables import without_apostrophe
from ..io.reading import Reading, WithPlace, converted
from .sheets import CONFIRMED, UNCONFIRMED, vouched_for

_NOTHING = object()


def result_rows(rows: Iterator[WithPlace], reading: Reading) -> Iterator[WithPlace]:
    """The rows of any table. Of a table of results, those that say nothing about a record are left out."""
    plain = converted(rows, lambda row: _corrected(row, reading) if _is_result(row) else row, dict)
    return ((place, row) for place, row in plain if row is not _NOTHING)


def _is_result(row: Record) -> bool:
    return "row" in row and not row.keys().isdisjoint(["error", "score", "predicted_score"])


def _corrected(row: Record, reading: Reading) -> Any:
    row = {name: without_apostrophe(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
    if not reading.with_labels:
        return row
    if "beginning" in row and "text" not in row:
        raise InputError(
            "it is a table that predict wrote, which holds only the beginning of each document. "
            "Write a sheet to correct with `hier-hf suggest`, and train on that."
        )
    if row.get("error"):
        reading.counts["rows that predict could not use, dropped"] += 1
        return _NOTHING
    if row.get("opinion") and not row.get("aspect") and not row.get("predicted_aspect"):
        reading.counts["rows of an opinion that names no aspect, dropped"] += 1
        return _NOTHING
    if "predicted_label" in row:
        reading.counts[
            'rows of a table that predict wrote, read by your "label" (data.columns.label can name another)'
        ] += 1
    elif not reading.options.trust_guesses:
        if CONFIRMED not in row:
            raise InputError(
                f"it is a table that predict wrote, whose labels are guesses. Add a column {CONFIRMED}, with yes in "
                "each row that you have checked. If you have checked them all, set data.trust_guesses=true."
            )
        if UNCONFIRMED in (row := vouched_for(row, reading)):
            return row
    if "thread" in row and row.get("parent") not in (None, ""):
        row["links"] = [row.pop("parent")]
    return row
