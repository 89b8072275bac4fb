"""Text to tables, for every reader: delimited text, JSON, JSON lines, Parquet and .xlsx, told apart by content."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import datasets
import pandas
import pyarrow
import pyarrow.parquet

from ...models.common.errors import InputError, quoted
from ...models.common.records import frame_rows
from .columns import Columns
from .headers import TITLE_ROWS, Grid
from .json_text import is_json, read_json, starts_with_record
from .reading import LocatedRecord, ReadContext, distinct_names
from .source import Source
from .workbooks import read_workbook

_DELIMITERS = "\t,;|"
_LIST_NAME = re.compile(
    r"data|records|rows|items|results|value|entries|examples|reviews|comments|posts|tickets|documents|articles|papers|questions"
)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', flags=re.IGNORECASE)


def is_table(source: Source, columns: Columns) -> bool:
    if source.is_binary_table or is_json(source) or source.suffix in (".csv", ".tsv"):
        return True
    return _find_delimiter(source, columns) is not None


def holds_rows(source: Source, columns: Columns) -> bool:
    """As `is_table`, where the file could also be one running text: prose with commas in it is no table."""
    if source.is_binary_table or source.suffix in (".csv", ".tsv", ".json", ".jsonl") or starts_with_record(source):
        return True
    delimiter = _find_delimiter(source, columns)
    top = (
        [next(csv.reader([line[:10_000]], delimiter=delimiter)) for line in source.head_lines[:2]] if delimiter else []
    )
    return any(_is_header(row) and columns.count_known(row) > (source.suffix == ".txt") for row in top)


def read_table(source: Source, columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Each row as a dictionary by column name; from JSON, each item as it stands. Text cells stay text."""
    if source.container == "parquet":
        return _read_parquet(source, columns, reading)
    if source.is_binary_table:
        return read_workbook(source, columns, reading)
    if is_json(source):
        rows = _unwrapped(read_json(source), columns)
        return ((reading.with_row(at, row) if isinstance(row, dict) else at, row) for at, row in rows)
    return Grid(_delimited_rows(source, columns), columns).records(reading)


def dataset_rows(
    rows: Iterable[dict[str, Any]],
    features: datasets.Features | None,
    reading: ReadContext,
    schema: pyarrow.Schema | None = None,
) -> Iterator[LocatedRecord]:
    """The rows of a data set, with the names of its classes in place of their numbers."""
    classes = {name: kind for name, kind in (features or {}).items() if "ClassLabel" in repr(kind)}
    for column in schema or []:
        reading.column_types[column.name].add(column.type)
    for index, row in enumerate(rows):
        place = reading.with_row(f"record {index}", row)
        yield place, row | {name: _with_class_names(row[name], kind) for name, kind in classes.items()}


def _with_class_names(value: Any, kind: Any) -> Any:
    if isinstance(kind, datasets.ClassLabel) and isinstance(value, int):
        return None if value < 0 else kind.names[value] if value < len(kind.names) else value
    if isinstance(value, list):
        return [_with_class_names(item, getattr(kind, "feature", None)) for item in value]
    if isinstance(value, dict) and isinstance(kind, dict):
        return {name: _with_class_names(item, kind.get(name)) for name, item in value.items()}
    return value


def _unwrapped(items: Iterator[LocatedRecord], columns: Columns) -> Iterator[LocatedRecord]:
    """The rows of JSON that is one object round them: as an API wraps its list, or as pandas writes by default."""
    top = list(islice(items, 2))
    if len(top) == 1 and isinstance(whole := top[0][1], dict) and (rows := _rows_inside(whole, columns)):
        return ((f"record {index}", row) for index, row in enumerate(rows))
    return chain(top, items)


def _rows_inside(whole: dict[str, Any], columns: Columns) -> list[Any]:
    values = list(whole.values())
    if values and all(isinstance(one, dict) and one.keys() == values[0].keys() for one in values):
        if all(map(str.isdecimal, values[0])):
            return [{name: column[index] for name, column in whole.items()} for index in values[0]]
        if columns.count_known(values[0]) and not columns.count_known(whole):
            return [{"id": key, **row} for key, row in whole.items()]
    if isinstance(names := whole.get("columns"), list) and isinstance(data := whole.get("data"), list):
        return [dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row for row in data]
    lists = [name for name, value in whole.items() if _LIST_NAME.fullmatch(name) and isinstance(value, list) and value]
    beside = columns.names_in({name: None for name in whole if name not in lists}).keys() - {"id", "title"}
    return whole[lists[0]] if len(lists) == 1 and isinstance(whole[lists[0]][0], dict) and not beside else []


def pandas_rows(frame: pandas.DataFrame, reading: ReadContext) -> Iterator[LocatedRecord]:
    return dataset_rows(frame_rows(frame.set_axis(distinct_names(frame.columns), axis=1)), None, reading)


def parse_list(cell: str) -> Any:
    """A list that a cell holds as JSON or as Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InputError(f'{quoted(cell)} is no list. Write it as ["one", "two"], or give each item a row of its own.')


def _read_parquet(source: Source, columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    try:
        file = pyarrow.parquet.ParquetFile(source.seekable())
        for group in range(file.num_row_groups):
            source.check_size(file.metadata.row_group(group).total_byte_size)
        columns.require_asked(file.schema_arrow.names)
        rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
        yield from dataset_rows(
            rows, datasets.Features.from_arrow_schema(file.schema_arrow), reading, file.schema_arrow
        )
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"the Parquet data is damaged ({error}). Write the file again.") from None


def _find_delimiter(source: Source, columns: Columns) -> str | None:
    """The delimiter of the header, if an early line is one: it has the most names that we know, or it is the first."""
    lines = [line[:10_000].replace("\0", " ") for line in source.head_lines]  # CleverCSV refuses NUL.
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]
    cells = [re.split(f"[{_DELIMITERS}]", line.replace('"', "")) for line in lines[:TITLE_ROWS]]
    known = [columns.count_known(row) * (index == 0 or _is_header(row)) for index, row in enumerate(cells)]
    if source.suffix not in (".csv", ".tsv"):  # "Thanks, Target" is prose, though "target" is a name that we know.
        known = [
            count * (count > 1 or not any(cell.startswith(" ") for cell in row))
            for count, row in zip(known, cells, strict=True)
        ]
    table = lines[known.index(max(known)) :] if any(known) else lines[:3]
    if not (marks := [mark for mark in _DELIMITERS if table and mark in table[0]]):
        return "\t" if any(known) else None
    import clevercsv  # It takes a tenth of a second, which other files need not wait for.

    dialect = clevercsv.Detector().detect("\n".join(line[:500] for line in table[:10]), delimiters=marks)
    delimiter = (dialect and dialect.delimiter) or marks[0]
    # Columns that we do not know still make a table, so that the user is asked to name them.
    header, *rows = (next(csv.reader([line], delimiter=delimiter)) for line in table[:3])
    is_bare = _is_header(header) and not any(cell.startswith(" ") for cell in header)
    return delimiter if any(known) or (is_bare and {len(row) for row in rows} == {len(header)}) else None


def _is_header(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(len(cell.split()) <= 3 for cell in cells)


def _delimited_rows(source: Source, columns: Columns) -> Iterator[tuple[int, list[Any]]]:
    delimiter = _find_delimiter(source, columns) or ("\t" if source.suffix == ".tsv" else ",")
    csv.field_size_limit(2**31 - 1)
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(source) else csv.QUOTE_MINIMAL
    padded = delimiter != "\t" and all(f"{delimiter} " in line for line in source.head_lines[:1])
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in source.raw_lines():
            lines.append(line)
            yield line

    def rows() -> Iterator[list[str]]:
        """A quote that opens in one row of a .tsv and closes in another is text, if each line is a whole row."""
        for cells in csv.reader(
            remembered(), delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=padded
        ):
            if (
                len(lines) > 1
                and len(cells) > 1
                and delimiter == "\t"
                and {line.count("\t") for line in lines} == {len(cells) - 1}
            ):
                yield from (line.rstrip("\r\n").split("\t") for line in lines)
            else:
                yield cells
            lines.clear()

    number = 0
    try:
        for number, cells in enumerate(rows(), 1):
            if number > 1 or not _SEPARATOR_LINE.fullmatch(delimiter.join(cells)):
                yield number, cells
    except csv.Error as error:
        raise InputError(
            f"the quotes of row {number + 1} do not pair up ({error}). Close the quote, or double one that is text."
        ) from None


def _has_bare_quotes(source: Source) -> bool:
    """Whether quotes are plain text, as in many tab-separated files."""
    try:
        list(csv.reader(io.StringIO(source.head, newline=""), delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" not in str(error) or len(source.head_bytes) < 65536
    return False
