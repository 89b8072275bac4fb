"""Documents in a table or in JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.records import Record
from ...io.columns import Columns, missing_column
from ...io.reading import Reading, WithPlace, converted
from ...io.tables import holds_rows, parse_list
from ..column_names import table_format


def _documents_of_rows(rows: Iterator[WithPlace], columns: Columns, reading: Reading) -> Iterator[WithPlace]:
    return converted(rows, lambda row: _document_of_row(row, columns), Mapping)


def _document_of_row(row: Mapping[str, Any], columns: Columns) -> Record:
    cells = columns.pick(row)
    columns.note_unread(row, cells, "label")
    if isinstance(cells.get("paragraphs"), str):
        cells["paragraphs"] = parse_list(cells["paragraphs"])
    if cells.get("paragraphs") is not None:
        return cells
    if "text" not in cells:
        raise missing_column("text", row)
    return {**cells, "text": cells["text"] or ""}


FORMAT = table_format("documents", _documents_of_rows, holds_rows)
