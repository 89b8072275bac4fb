"""Reviews in a table or in JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.records import Record, index_field
from ...io.columns import Columns, missing_column
from ...io.reading import Reading, WithPlace, converted
from ...io.tables import parse_list
from ..column_names import table_format
from .tokens import review_of_tokens


def _reviews_of_rows(rows: Iterator[WithPlace], columns: Columns, reading: Reading) -> Iterator[WithPlace]:
    """One review for each row, which holds one aspect, a list of them, or one category."""
    return converted(rows, lambda row: _review_of_row(row, columns, reading), Mapping)


def _review_of_row(row: Mapping[str, Any], columns: Columns, reading: Reading) -> Record:
    cells = columns.pick(row)
    if not reading.with_labels:
        cells.pop("label", None)
    listed = cells.get("aspects")
    if isinstance(listed, str):
        listed = parse_list(listed)
    if (
        isinstance(listed, Mapping)
        and all(isinstance(label, str) for label in listed.values())
        and "term" not in listed
    ):
        listed = [{"aspect": term, "label": label} for term, label in listed.items()]
    if isinstance(listed, list):
        listed = [_aspect(columns.pick(item)) if isinstance(item, Mapping) else item for item in listed]
        listed = [item for item in listed if not (isinstance(item, Mapping) and item["term"] == "noaspectterm")]
        if isinstance(cells.get("tokens"), list) and all(_counts_tokens(item) for item in listed):
            spans = [(index_field(item, "start"), index_field(item, "end"), item["label"]) for item in listed]
            return {"id": cells.get("id"), **review_of_tokens(list(map(str, cells["tokens"])), spans)}

    if "text" not in cells:
        raise missing_column("text", row)
    categories = cells.get("categories")
    if listed is None and cells.keys() & {"aspect", "start"}:
        aspect = _aspect(cells)
        listed = [aspect] if any(value is not None for value in aspect.values()) else []
    elif listed is None and "aspects" not in cells and "label" in cells:
        if "category" in cells:
            categories = [] if cells["category"] is None else [{key: cells[key] for key in ("category", "label")}]
        elif cells["label"] is not None and len(row) > len(cells):
            raise missing_column("aspect", row)
    review = {"id": cells.get("id"), "text": cells["text"] or "", "aspects": listed, "categories": categories}
    return review | {"implicit": _opinions(cells.get("implicit")), "partial": cells.get("partial")}


def _aspect(cells: Mapping[str, Any]) -> Record:
    aspect = {"term": cells.get("aspect"), "opinions": _opinions(cells.get("opinions"))}
    return aspect | {key: cells.get(key) for key in ("start", "end", "ordinal", "label")}


def _opinions(cell: object) -> list[Any] | None:
    """Only a list marks opinions. A column of the user's own may have the same name, and hold anything."""
    return cell if isinstance(cell, list) else None


def _counts_tokens(aspect: object) -> bool:
    return isinstance(aspect, Mapping) and isinstance(aspect["term"], list)


FORMAT = table_format("reviews", _reviews_of_rows)
