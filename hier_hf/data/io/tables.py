"""Text to tables, for every reader: delimited text, JSON, JSON lines, Parquet and .xlsx, told apart by content."""

import ast
import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

import clevercsv
import datasets
import pyarrow
import pyarrow.parquet

from ...models.common.errors import InputError, quoted
from .columns import Columns
from .json_text import is_json, read_json, starts_with_record
from .reading import Reading, WithPlace, converted
from .source import Source

_DELIMITERS = "\t,;|"
_TITLE_ROWS = 10
_EMPTY_ROW = re.compile(r"\s*(```\w*)?")  # Or the fence round a table that was copied from Markdown.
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


def read_table(source: Source, columns: Columns, reading: Reading) -> Iterator[WithPlace]:
    """Each row as a dictionary by column name; from JSON, each item as it stands. Text cells stay text."""
    if source.head_bytes.startswith(b"PAR1"):
        return _read_parquet(source, columns)
    if source.is_binary_table:
        return _under_header(_sheet_rows(source, reading), columns, reading)
    if is_json(source):
        return read_json(source)
    return _under_header(_delimited_rows(source, columns), columns, reading)


def dataset_rows(rows: Iterable[dict[str, Any]], features: datasets.Features | None) -> Iterator[WithPlace]:
    """The rows of a data set, with the names of its classes in place of their numbers."""
    classes = {name: kind for name, kind in (features or {}).items() if isinstance(kind, datasets.ClassLabel)}
    for index, row in enumerate(rows):
        for name, kind in classes.items():
            row[name] = None if row[name] is None or row[name] < 0 else kind.int2str(row[name])
        yield f"record {index}", row


def parse_list(cell: str) -> Any:
    """A list that a cell holds as JSON or as Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InputError(f'{quoted(cell)} is no list. Write it as ["one", "two"], or give each item a row of its own.')


def _read_parquet(source: Source, columns: Columns) -> Iterator[WithPlace]:
    try:
        file = pyarrow.parquet.ParquetFile(source.seekable())
        for group in range(file.num_row_groups):
            source.check_size(file.metadata.row_group(group).total_byte_size)
        columns.require_asked(file.schema_arrow.names)
        rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
        yield from dataset_rows(rows, datasets.Features.from_arrow_schema(file.schema_arrow))
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"the Parquet data is damaged ({error}). Write the file again.") from None


def _find_delimiter(source: Source, columns: Columns) -> str | None:
    """The delimiter of the header, if an early line is one: it has the most names that we know, or it is the first."""
    lines = [line[:10_000].replace("\0", " ") for line in source.head_lines]  # CleverCSV refuses NUL.
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]
    cells = [re.split(f"[{_DELIMITERS}]", line.replace('"', "")) for line in lines[:_TITLE_ROWS]]
    known = [columns.count_known(row) * (index == 0 or _is_header(row)) for index, row in enumerate(cells)]
    table = lines[known.index(max(known)) :] if any(known) else lines[:3]
    if not (marks := [mark for mark in _DELIMITERS if table and mark in table[0]]):
        return "\t" if any(known) else None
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
    rows = csv.reader(source.raw_lines(), delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=padded)
    number = 0
    try:
        for number, cells in enumerate(rows, 1):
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


def _sheet_rows(source: Source, reading: Reading) -> Iterator[tuple[int, list[Any]]]:
    try:
        import openpyxl
    except ImportError:
        raise InputError("reading .xlsx needs openpyxl. Run: pip install openpyxl") from None
    content = source.seekable()
    try:
        source.check_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        if len(sheets) > 1:
            reading.counts["sheets after the first, not read"] += len(sheets) - 1
        sheets[0].reset_dimensions()  # Some programs state too few rows, and the rest would be passed over.
        for number, cells in enumerate(sheets[0].iter_rows(values_only=True), 1):
            yield number, ["" if cell is None else str(cell) for cell in cells]
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise InputError("it is a zip archive, but no readable .xlsx. Unpack it, or save it again.") from error


def _under_header(rows: Iterator[tuple[int, list[Any]]], columns: Columns, reading: Reading) -> Iterator[WithPlace]:
    filled = ((number, cells) for number, cells in rows if not _EMPTY_ROW.fullmatch("".join(cells)))
    top = list(islice(filled, _TITLE_ROWS))
    if not top:
        return
    titles = max(range(len(top)), key=lambda index: columns.count_known(top[index][1]))
    if titles:
        reading.counts["rows above the header, skipped"] += titles
    header = [name.strip() for name in top[titles][1]]
    columns.require_asked(header)
    for name in header:
        if header.count(name) > 1 and columns.count_known([name]):
            raise InputError(f"two columns are named {quoted(name)}. Rename one.")

    def named(cells: list[str]) -> dict[str, str]:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"it has {len(cells)} cells for {len(header)} columns. Quote text that holds the delimiter."
            )
        return {name: cell for name, cell in zip(header, chain(cells, repeat("")), strict=False) if name}

    yield from converted(((f"row {number}", cells) for number, cells in chain(top[titles + 1 :], filled)), named)
