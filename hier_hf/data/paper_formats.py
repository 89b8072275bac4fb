"""The file layouts of papers, and those among them that are rows: ours, Cohan et al.'s, and Science Parse's."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..models.common.errors import InputError
from ..models.common.records import Record, list_field
from ..models.common.sentences import collapse
from ..models.section_led.plain_papers import paper_of_blocks, paper_of_text
from .columns import Columns, missing_column
from .latex_source import parts_of_papers
from .markup import is_xml
from .paper_latex import is_latex, read_latex
from .paper_pdf import read_pdf
from .paper_xml import read_paper_xml
from .prose import html_blocks, is_html, is_markdown, markdown_blocks
from .reading import Format, Placed, Reading, converted
from .source import Source
from .tables import holds_rows, parse_list, read_table

_COLUMNS = {
    "id": ["article_id", "paper_id"],
    "title": [],
    "sections": [],
    "headings": ["section_names"],
    "text": ["article", "article_text", "body", "document"],
    "summary": ["abstract", "abstract_text"],
}


def read_paper_rows(rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
    columns = Columns(_COLUMNS, reading)
    return converted(rows, lambda row: _paper_of_row(row, columns, reading), Mapping)


def _paper_of_row(row: Mapping[str, Any], columns: Columns, reading: Reading) -> Record:
    if isinstance(row.get("metadata"), Mapping) and "sections" in row["metadata"]:  # As Science Parse's command writes.
        row = {"id": row.get("name"), **row["metadata"]}
    cells = columns.pick(row)
    summary = cells.get("summary") and collapse(re.sub(r"</?S>", " ", _running_text(cells["summary"], "summary")))
    paper = {"id": cells.get("id"), "title": cells.get("title"), "summary": summary or None}
    if isinstance(cells.get("sections"), str):
        cells["sections"] = parse_list(cells["sections"])
    if not cells.get("sections"):
        if "text" not in cells and "sections" not in cells:
            raise missing_column("text", row)
        reading.counts["papers without sections, read as one"] += 1
        return {**paper, "sections": [{"heading": "", "text": _running_text(cells.get("text") or "", "text")}]}

    sections = list_field(cells, "sections")
    if cells.get("headings") is not None:
        headings = list_field({"section_names": _as_list(cells["headings"])}, "section_names")
        if len(headings) != len(sections):
            raise InputError(f"it has {len(headings)} section names for {len(sections)} sections. Give one for each.")
        pairs = zip(headings, sections, strict=True)
        return {
            **paper,
            "sections": [{"heading": name, "text": _running_text(part, "section")} for name, part in pairs],
        }
    if {"abstractText", "references"} & row.keys() and all(isinstance(section, Mapping) for section in sections):
        # Science Parse lists subsections beside sections.
        blocks = [
            (level, collapse(_running_text(section.get(key) or "", key)))
            for section in sections
            for level, key in [(1, "heading"), (0, "text")]
        ]
        return {**paper, **paper_of_blocks(blocks, paper["title"] or "", paper["summary"])}
    return {**paper, "sections": sections}


def _as_list(cell: Any) -> Any:
    return parse_list(cell) if isinstance(cell, str) else cell


def _running_text(value: Any, name: str) -> str:
    sentences = value if isinstance(value, list) else [value]
    if not all(isinstance(sentence, str) for sentence in sentences):
        raise InputError(f"the {name} must be a string, or a list of sentences.")
    return " ".join(sentences)


def _whole_file(paper_of: Callable[[Source], Record]) -> Callable[[Source, Reading], Iterator[Placed]]:
    return lambda source, reading: iter([("", {"id": source.file_name, **paper_of(source)})])


PAPER_FORMATS = (
    Format("pdf", lambda source, reading: source.is_pdf, read_pdf),
    Format(
        "html",
        lambda source, reading: is_html(source),
        _whole_file(lambda source: paper_of_blocks(html_blocks(source, prose_only=True))),
    ),
    Format(
        "markdown",
        lambda source, reading: is_markdown(source),
        _whole_file(lambda source: paper_of_blocks(markdown_blocks(source, prose_only=True))),
    ),
    Format("xml", lambda source, reading: is_xml(source), read_paper_xml),
    Format("latex", lambda source, reading: is_latex(source), read_latex, parts=parts_of_papers),
    Format(
        "table",
        lambda source, reading: holds_rows(source, Columns(_COLUMNS, reading)),
        lambda source, reading: read_paper_rows(read_table(source, Columns(_COLUMNS, reading), reading), reading),
    ),
    Format("text", lambda source, reading: True, _whole_file(lambda source: paper_of_text(source.whole_text()))),
)
