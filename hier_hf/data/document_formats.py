"""The file layouts of documents."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..models.common.errors import InputError, quoted
from ..models.common.records import Record
from ..models.common.sentences import Block
from ..models.hier_document.configuration_hier_document import MULTI_LABEL, REGRESSION
from .columns import Columns, missing_column
from .prose import html_blocks, is_html, is_markdown, markdown_blocks
from .reading import Format, Placed, Reading, by_line, converted
from .source import Source
from .tables import holds_rows, parse_list, read_table

_COLUMNS = {
    "id": ["document_id", "doc_id"],
    "text": ["document", "content", "body", "article", "review", "sentence"],
    "paragraphs": [],
    "label": ["labels", "class", "category", "sentiment", "target", "tags"],
}
_GROUPED_NUMBER = re.compile(
    r"(?P<whole>-?[1-9]\d{0,2}(?P<mark>[.,\s'])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_SPLIT_FOLDERS = ("train", "test", "validation", "dev")


def read_document_rows(rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
    columns = Columns(_COLUMNS, reading)
    return converted(rows, lambda row: _document_of_row(row, columns), Mapping)


def _document_of_row(row: Mapping[str, Any], columns: Columns) -> Record:
    cells = columns.pick(row)
    if isinstance(cells.get("paragraphs"), str):
        cells["paragraphs"] = parse_list(cells["paragraphs"])
    if cells.get("paragraphs") is not None:
        return cells
    if "text" not in cells:
        raise missing_column("text", row)
    return {**cells, "text": cells["text"] or ""}


def map_label(label: object, reading: Reading, problem_type: str | None) -> object:
    """A raw label under `data.labels`. A cell lists several as JSON, or, where several are expected, with , ; or |."""
    if isinstance(label, str) and re.match(r"""\s*\[\s*["'\]\d]""", label):
        label = parse_list(label)
    elif isinstance(label, str) and problem_type == MULTI_LABEL:
        label = re.split(r"[,;|]", label)
    if isinstance(label, list) and reading.with_labels:
        return [reading.one_spelling(name) for name in map(reading.label, label) if name is not None]
    if (name := reading.label(label)) is None:
        return None
    return _with_decimal_point(name) if problem_type == REGRESSION else reading.one_spelling(name)


def _with_decimal_point(number: str) -> str:
    """A single point is a decimal one, as in every programming language. A single comma may be either."""
    if re.fullmatch(r"-?\d*\.\d+", number):
        return number
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number):
        raise InputError(f"the comma in {quoted(number)} may mark decimals or thousands. Use a point, or no mark.")
    if grouped := _GROUPED_NUMBER.fullmatch(number):
        return re.sub(r"[^\d-]", "", grouped["whole"]) + "." + (grouped["fraction"] or "0")
    return number.replace(",", ".") if re.fullmatch(r"-?\d*,\d+", number) else number


def _whole_file(text_of: Callable[[Source], str]) -> Callable[[Source, Reading], Iterator[Placed]]:
    """The file is one document. In a folder of folders, the one that holds it is its label."""

    def read(source: Source, reading: Reading) -> Iterator[Placed]:
        label = source.subfolders[0] if source.subfolders else None
        if reading.with_labels and len(source.subfolders) > 1 and label in _SPLIT_FOLDERS:
            raise InputError(f"its folder {quoted(label)} is a split, not a class. Give that folder itself.")
        yield "", {"id": source.file_name, "text": text_of(source), "label": label}

    return read


def _joined(blocks: list[Block]) -> str:
    return "\n\n".join(text for _, text in blocks)


DOCUMENT_FORMATS = (
    Format("html", lambda source, reading: is_html(source), _whole_file(lambda source: _joined(html_blocks(source)))),
    Format(
        "markdown",
        lambda source, reading: is_markdown(source),
        _whole_file(lambda source: _joined(markdown_blocks(source))),
    ),
    Format(
        "table",
        lambda source, reading: holds_rows(source, Columns(_COLUMNS, reading)),
        lambda source, reading: read_document_rows(read_table(source, Columns(_COLUMNS, reading), reading), reading),
    ),
    Format("text", lambda source, reading: True, _whole_file(Source.whole_text)),
    Format(
        "lines",
        lambda source, reading: False,
        lambda source, reading: by_line(source),
    ),
)
