"""Papers in a table or in JSON: ours, Cohan et al.'s, and Science Parse's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, list_field
from ....models.common.sentences import collapse
from ....models.section_led.plain_papers import paper_of_blocks
from ...io.columns import Columns, missing_column
from ...io.reading import Reading, WithPlace, converted
from ...io.tables import holds_rows, parse_list
from ..column_names import table_format


def _papers_of_rows(rows: Iterator[WithPlace], columns: Columns, reading: Reading) -> Iterator[WithPlace]:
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


FORMAT = table_format("papers", _papers_of_rows, holds_rows)
