"""Documents in a table, in JSON, one in each file, or one on each line."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...models.common.errors import InputError, quoted
from ...models.common.records import Record
from ..io.blocks import Block, parts_of, plain_blocks, text_of
from ..io.columns import Columns, missing_column
from ..io.reading import FALLBACK, Format, LocatedRecord, ReadContext, by_line, converted
from ..io.source import Source
from ..io.tables import holds_rows, parse_list
from .column_names import table_format
from .papers import latex
from .running_text import text_format

_SPLIT_FOLDERS = ("train", "test", "validation", "dev")

LINES = Format("lines", lambda source, reading: False, by_line, order=FALLBACK)


def _documents_of_rows(
    rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext
) -> Iterator[LocatedRecord]:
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


TABLE = table_format("documents", _documents_of_rows, holds_rows)


def _document(blocks: list[Block], source: Source, reading: ReadContext) -> Record:
    """In a folder of folders, the one that holds the file is its label."""
    label = source.subfolders[0] if source.subfolders else None
    if reading.with_labels and len(source.subfolders) > 1 and label in _SPLIT_FOLDERS:
        raise InputError(f"its folder {quoted(label)} is a split, not a class. Give that folder itself.")
    return {
        "text": text_of(blocks),
        "label": label,
        "parts": parts_of(blocks, source.name) if reading.finds_parts else None,
    }


def _read_text(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    text = source.record_text()
    blocks = plain_blocks(text) if reading.finds_parts else []
    yield "", {"id": source.file_name, **_document(blocks, source, reading), "text": text}


def _read_latex(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    yield "", {"id": source.file_name, **_document(latex.latex_blocks(source, reading), source, reading)}


PDF, WORD, EMAIL, CAPTIONS, HTML, MARKDOWN, XML = (
    text_format(name, _document) for name in ("pdf", "word", "email", "captions", "html", "markdown", "xml")
)
LATEX = Format("latex", lambda source, reading: source.suffix == ".tex", _read_latex, parts=latex.parts_of_papers)
TEXT = Format("text", lambda source, reading: True, _read_text, order=FALLBACK)
