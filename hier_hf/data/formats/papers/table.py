"""Papers in a table or in JSON: ours, Cohan et al.'s, and Science Parse's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.papers import paper_of_blocks, paper_of_text
from ....models.common.records import Record, as_list, list_field
from ....models.common.sentences import collapse
from ...io.columns import Columns, missing_column
from ...io.reading import LocatedRecord, ReadContext, converted
from ...io.tables import holds_rows, parse_list
from ..column_names import table_format
from .text import NO_PAPER


def _papers_of_rows(rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    return converted(rows, lambda row: _paper_of_row(row, columns, reading), Mapping)


def _paper_of_row(row: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    if isinstance(row.get("metadata"), Mapping) and "sections" in row["metadata"]:  # As Science Parse's command writes.
        row = {"id": row.get("name"), **row["metadata"]}
    cells = columns.pick(row)
    if {"speaker", "messages"} & {name.casefold() for name in row} and not cells.keys() & {"title", "summary"}:
        raise InputError(NO_PAPER)
    summary = cells.get("summary") and collapse(re.sub(r"</?S>", " ", _running_text(cells["summary"], "summary")))
    paper = {"id": cells.get("id"), "title": cells.get("title"), "summary": summary or None}
    if isinstance(cells.get("sections"), str):
        cells["sections"] = parse_list(cells["sections"])
    columns.note_unread(row, cells, "summary")
    if (
        "sections" not in cells
        and isinstance(parts := as_list(cells.get("text")), list)
        and parts
        and isinstance(parts[0], Mapping)
    ):
        cells["sections"] = cells.pop("text")
    if not _holds_text(cells.get("sections")):
        if "text" not in cells and "sections" not in cells:
            raise missing_column("text", row)
        return _paper_of_running_text(_running_text(cells.get("text") or "", "text"), paper, reading)

    sections = [_section(item) for item in list_field(cells, "sections")]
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


def _holds_text(value: Any) -> bool:
    """Cohan et al. write [[""]] where a paper has no sections."""
    if isinstance(value, list | dict):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return value is not None and bool(str(value).strip())


def _paper_of_running_text(text: str, paper: Record, reading: ReadContext) -> Record:
    """Its headings make sections, if it has any. Without a summary of its own, an abstract in it is the summary."""
    found = paper_of_text(text) if "\n" in text and len(text) <= reading.max_characters else {"sections": []}
    if len(found["sections"]) > 1:
        return {**paper, **found, **{key: value for key, value in paper.items() if value}}
    reading.counts["papers without sections, read as one"] += 1
    return {**paper, "sections": [{"heading": "", "text": text}]}


def _section(item: Any) -> Any:
    """QASPER and S2ORC have their own names for a section's heading and text."""
    if not isinstance(item, Mapping) or "heading" in item:
        return item
    heading = next((item[key] for key in ("section_name", "section", "title", "name") if item.get(key)), "")
    return {**item, "heading": heading} | (
        {"text": _running_text(item["paragraphs"], "section")} if "paragraphs" in item else {}
    )


def _as_list(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return parse_list(cell) if cell.lstrip().startswith("[") else cell.split("\n")


def _running_text(value: Any, name: str) -> str:
    sentences = value if isinstance(value, list) else [value]
    if not all(isinstance(sentence, str) for sentence in sentences):
        raise InputError(f"the {name} must be a string, or a list of sentences.")
    return " ".join(sentences)


FORMAT = table_format("papers", _papers_of_rows, holds_rows)
