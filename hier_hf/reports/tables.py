"""A table of results: the user's columns, then ours, and its writers."""

import csv
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from .json_files import encodable, write_json_lines

_ARROW_TYPES = {
    bool: pyarrow.bool_(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    datetime: pyarrow.timestamp("us"),
    date: pyarrow.date32(),
    time: pyarrow.time64("us"),
}
_EXACT_IN_A_FLOAT = 2**53

logger = logging.getLogger("hier_hf")

Lines = Iterator[Mapping[str, Any]]

# What a spreadsheet would compute on opening a .csv. Neither a negative number nor a phone number is a formula.
_SIGNED = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"-\d*[.,]?\d+([eE][+-]?\d+)?|\+\d[\d ().-]{6,}")
_LINES_IN_A_GROUP = 10_000
_BEGINNING, _SHORT_CELL, _CELL_BESIDE_QUOTE = 200, 44, 36
_NOT_TO_READ = ("row", "start", "end", "parent_text", "issue")


@dataclass
class Column:
    """`declared` is its type in a typed input, such as Parquet. Otherwise the type follows from the values seen."""

    name: str
    declared: pyarrow.DataType | None = None
    _kinds: set[type] = field(default_factory=set)
    _largest: int = 0

    def see(self, value: Any) -> None:
        if getattr(value, "tzinfo", None):
            self._kinds.add(str)
        elif value is not None:
            self._kinds.add(datetime if isinstance(value, datetime) else type(value))
        if type(value) is int:
            self._largest = max(self._largest, abs(value))

    @property
    def arrow_type(self) -> pyarrow.DataType:
        """Text, unless one type holds every value exactly."""
        if self.declared is not None:
            return self.declared
        if self._kinds == {int, float} and self._largest <= _EXACT_IN_A_FLOAT:
            return pyarrow.float64()
        is_uniform = len(self._kinds) == 1 and self._largest < 2**63
        return _ARROW_TYPES.get(next(iter(self._kinds)), pyarrow.string()) if is_uniform else pyarrow.string()


class TableLayout:
    """The columns of a table of results.

    Where a name of ours is taken by one of the user's columns, ours gets the prefix `predicted_`.
    """

    def __init__(self, theirs: Iterable[Column], ours: Mapping[str, type]) -> None:
        self.theirs = list(theirs)
        self.ours: dict[str, Column] = {}
        taken = {column.name for column in self.theirs}
        for key, kind in {"row": int, **ours, "error": str}.items():
            name = key
            while name in taken:
                name = f"predicted_{name}"
            self.ours[key] = Column(name, _ARROW_TYPES.get(kind, pyarrow.string()))

    @property
    def columns(self) -> list[Column]:
        return [*self.theirs, *self.ours.values()]

    def line(self, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
        """One line of the table, by column name. A cell of ours that has no value is left out."""
        return {**theirs, **{column.name: ours[key] for key, column in self.ours.items() if ours.get(key) is not None}}


def cell_text(value: Any) -> str:
    if is_missing(value):
        return ""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)


def beginning(text: str, most: int = _BEGINNING) -> str:
    """Enough of a text to know it by, on one line."""
    words = " ".join(text[: 5 * most].split())
    return words if len(words) <= most else f"{words[:most]}…"


def lines_to_read(
    layout: TableLayout, found: Iterable[tuple[Mapping[str, Any], Mapping[str, Any]]]
) -> list[dict[str, str]]:
    """For each pair of the user's cells and ours, a line for a person's eyes.

    The user's cells are shortened, and stand once for each of their rows. Offsets and empty columns are left out.
    """
    lines, before, width = [], None, _CELL_BESIDE_QUOTE if "quote" in layout.ours else _SHORT_CELL
    for theirs, ours in found:
        is_new, before = before != (ours["row"], theirs), (ours["row"], theirs)
        short = {name: beginning(cell_text(cell), width) for name, cell in theirs.items() if is_new}
        shown = {key: f"{cell:.2f}" if isinstance(cell, float) else cell_text(cell) for key, cell in ours.items()}
        if ours.get("answer") == "":  # Its score would otherwise stand beside a blank.
            shown["answer"] = "(no answer)"
        lines.append(layout.line(short, {key: cell for key, cell in shown.items() if key not in _NOT_TO_READ}))
    names = [column.name for column in layout.columns if any(line.get(column.name) for line in lines)]
    return [{name: line.get(name, "") for name in names} for line in lines]


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def write_csv(path: Path, columns: Sequence[Column], lines: Lines) -> None:
    """Write a table as CSV.

    With a byte order mark, without which Excel garbles accents. An apostrophe keeps a formula from being one.
    """
    names = [column.name for column in columns]
    rows, guarded = ([cell_text(line.get(name)) for name in names] for line in lines), 0
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        for cells in chain([names], rows):
            guarded += sum(map(_is_formula, cells))
            writer.writerow(f"'{cell}" if _is_formula(cell) else cell for cell in cells)
    if guarded:
        logger.warning(
            "Cells that got an apostrophe in front, so that no spreadsheet computes them: %s", f"{guarded:,}"
        )


def without_apostrophe(cell: str) -> str:
    """A cell as it was before `write_csv` guarded it."""
    return cell[1:] if cell.startswith("'") and _SIGNED.match(cell, 1) else cell


def write_jsonl(path: Path, columns: Sequence[Column], lines: Lines) -> None:
    write_json_lines(path, map(_finite, lines))


def write_parquet(path: Path, columns: Sequence[Column], lines: Lines) -> None:
    schema = pyarrow.schema([(encodable(column.name), column.arrow_type) for column in columns])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(lines, _LINES_IN_A_GROUP)):
            writer.write_table(pyarrow.table([arrow_array(column, group) for column in columns], schema=schema))


def arrow_array(column: Column, lines: Sequence[Mapping[str, Any]]) -> pyarrow.Array:
    values = [line.get(column.name) for line in lines]
    if column.arrow_type == pyarrow.string():
        values = [None if value is None else encodable(cell_text(value)) for value in values]
    return pyarrow.array(values, column.arrow_type)


def _is_formula(text: str) -> bool:
    return bool(_SIGNED.match(text)) and not _NUMBER.fullmatch(text)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
