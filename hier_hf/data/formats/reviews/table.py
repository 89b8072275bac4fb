"""Reviews in a table, in JSON, one on each line, or one in each file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ....models.common.records import Record, as_list, index_field, plain_text
from ...io.blocks import text_of
from ...io.columns import Columns, missing_column
from ...io.reading import FALLBACK, MISSING, Format, LocatedRecord, ReadContext, by_line, converted, note_plain_lines
from ...io.source import Source
from ...io.tables import parse_list
from ..column_names import table_format
from ..labelling_tools import is_span_list
from ..running_text import text_format
from ..text_columns import one_text_a_row, sampled
from .labels import review_of_tokens

_OF_AN_ASPECT = ("aspect", "start", "end", "ordinal", "label")
_OF_A_SPAN, _OFFSET = {"aspect", "start", "end"}, re.compile(r"\s*-?\d{1,3}(\.\d*)?\s*|\s*(?!19|20)\d{4,5}(\.0*)?\s*")
# Where labelling tools and spaCy put the spans of a text.
_SPAN_KEYS = ("spans", "entities", "ents", "labels", "label", "annotations")
_WHOLE_REVIEW = "If the label is that of the whole review, train hier-document on it."

PDF, WORD, EMAIL, CAPTIONS = (
    text_format(name, lambda blocks, source, reading: {"text": text_of(blocks)}, order=-2)
    for name in ("pdf", "word", "email", "captions")
)


def _reviews_of_rows(rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    """One review for each row, which holds one aspect, a list of them, or one category."""
    sample, rows = sampled(rows)
    sample, rows = sampled(one_text_a_row(rows, sample, columns, reading))
    if theirs := _namesakes(sample, columns):
        rows = converted(rows, lambda row: {key: cell for key, cell in row.items() if key not in theirs}, Mapping)
    return converted(rows, lambda row: _review_of_row(row, columns, reading), Mapping)


def _namesakes(sample: Sequence[Mapping[str, Any]], columns: Columns) -> list[str]:
    """Columns such as "term", "from" and "start" are the user's own, where none of their values marks a span."""
    names, rows = columns.names_in(sample[0]) if sample else {}, list(map(columns.pick, sample))

    def marks_span(ours: str, cells: Mapping[str, Any]) -> bool:
        value, text = str(cells[ours]).casefold(), str(cells.get("text", cells.get("tokens"))).casefold()
        if ours == "aspect":
            return (
                not isinstance(cells[ours], str)
                or value.strip() in f"{text} null"
                or names[ours].casefold() == "aspect"
            )
        return isinstance(cells[ours], list) or (bool(_OFFSET.fullmatch(value)) and len(names.keys() & _OF_A_SPAN) > 1)

    filled = {ours: [row for row in rows if row.get(ours) is not None] for ours in names.keys() & _OF_A_SPAN}
    unasked = {ours: own for ours, own in filled.items() if own and not columns.is_asked(ours)}
    return [names[ours] for ours, own in unasked.items() if not any(marks_span(ours, row) for row in own)]


def _review_of_row(row: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    cells = columns.pick(row)
    listed = cells.get("aspects") if "aspects" in cells or "aspect" in cells else _marked_spans(row, cells)
    if not reading.with_labels or (listed is not None and listed is cells.get("label")):
        cells.pop("label", None)
    if isinstance(listed, str):
        listed = parse_list(listed)
    if (
        isinstance(listed, Mapping)
        and all(isinstance(label, str) for label in listed.values())
        and "term" not in listed
    ):
        listed = [{"aspect": term, "label": label} for term, label in listed.items()]
    if listed is None and isinstance(cells.get("aspect"), list) and "tokens" not in cells:
        listed = {name: row[name] for ours, name in columns.names_in(row).items() if ours in _OF_AN_ASPECT}
    if isinstance(listed := as_list(listed), list):
        listed = [_listed_aspect(item, str(cells.get("text")), columns) for item in listed]
        listed = [item for item in listed if not (isinstance(item, Mapping) and item["term"] == "noaspectterm")]
        has_token_spans = (listed or "text" not in cells) and all(map(_counts_tokens, listed))
        if isinstance(cells.get("tokens"), list) and has_token_spans:
            spans = [(index_field(item, "start"), index_field(item, "end"), item["label"]) for item in listed]
            return {"id": cells.get("id"), **review_of_tokens(list(map(str, cells["tokens"])), spans)}

    if "text" not in cells:
        raise missing_column("text", row)
    categories = cells.get("categories")
    said = _verdict_of_row(cells, reading) if listed is None and reading.with_labels else {}
    if said and not cells.get("aspect"):
        opinion = {"text": said["quote"], "label": cells.get("label"), **said}
        is_partial = cells.get("partial") or not cells["quote"] or None  # Without a quote, the place is not known.
        return {
            "id": cells.get("id"),
            "text": cells["text"],
            "aspects": [],
            "implicit": [opinion],
            "partial": is_partial,
        }
    if listed is None and cells.keys() & {"aspect", "start"}:
        aspect = _aspect(
            {key: None if _is_missing(value, cells) and key != "label" else value for key, value in cells.items()}
        )
        aspect["label"] = None if not aspect["term"] and _is_missing(aspect["label"], cells) else aspect["label"]
        listed = [aspect | said] if any(value is not None for value in aspect.values()) else []
    elif listed is None and "aspects" not in cells and "label" in cells:
        if "category" in cells:
            categories = [] if cells["category"] is None else [{key: cells[key] for key in ("category", "label")}]
        elif cells["label"] is not None and len(row) > len(cells):
            raise missing_column("aspect", row, _WHOLE_REVIEW)
        elif cells["label"] is not None:
            reading.counts["labels of a whole review, not read (hier-document learns those)"] += 1
    if listed is None and not cells.keys() & {"aspects", "category"}:
        columns.note_unread(row, cells, "aspects")
    elif isinstance(listed, list) and listed and not any(map(_has_label, listed)):
        columns.note_unread(row, cells, "label")
    review = {"id": cells.get("id"), "text": cells["text"] or "", "aspects": listed, "categories": categories}
    flags = {key: cells.get(key) for key in ("partial", "other_language")}
    return review | {"implicit": _opinions(cells.get("implicit")), **flags}


def _verdict_of_row(cells: Mapping[str, Any], reading: ReadContext) -> Record:
    """The `quote`, `kind` and `category` of a row that has all three columns, as a sheet from `suggest` does."""
    said = {key: cells.get(key) for key in ("quote", "kind", "category")}
    if not said.keys() <= cells.keys() or not any(said.values()) or not cells["text"]:
        return {}
    aspect, quote = str(cells.get("aspect") or ""), str(said["quote"] or "")
    if not quote or aspect.casefold() not in quote.casefold():
        quote = aspect or cells["text"]
    return said | {"quote": quote, "category": reading.one_spelling(plain_text(said["category"] or ""))}


def _marked_spans(row: Mapping[str, Any], cells: Mapping[str, Any]) -> Any:
    found = [row[key] for key in _SPAN_KEYS if key in row and (row[key] == [] or is_span_list(row[key]))]
    return next(filter(None, found), found[0]) if found and "start" not in cells else None


def _listed_aspect(item: Any, text: str, columns: Columns) -> Any:
    """Tools write [start, end, label], or the span's words as `text` and its label in a list."""
    if is_span_list([item]) and isinstance(item, list):
        return _aspect(dict(zip(("start", "end", "label"), item, strict=False)))
    if not isinstance(item, Mapping):
        return item
    cells = columns.pick(item)
    if "aspect" not in cells and isinstance(item.get("text"), str):
        # Label Studio spells out a line break.
        is_spelt_out = "\\n" in item["text"] and item["text"] not in text
        cells["aspect"] = item["text"].replace("\\n", "\n") if is_spelt_out else item["text"]
    label = cells.get("label", item.get("labels", item.get("label")))
    aspect = _aspect({**cells, "label": label[0] if isinstance(label, list) and len(label) == 1 else label})
    # Other tools have a `kind` too, so it is ours only beside a quote.
    return aspect | ({key: item.get(key) for key in ("kind", "quote", "category")} if item.get("quote") else {})


def _has_label(aspect: object) -> bool:
    return isinstance(aspect, Mapping) and aspect.get("label") is not None


def _is_missing(value: Any, cells: Mapping[str, Any]) -> bool:
    """An aspect may well be "NA", if the text has that word. SemEval's NULL has a meaning of its own."""
    return isinstance(value, str) and value in MISSING and value != "NULL" and value not in str(cells["text"])


def _aspect(cells: Mapping[str, Any]) -> Record:
    aspect = {"term": cells.get("aspect"), "opinions": _opinions(cells.get("opinions"))}
    return aspect | {key: cells.get(key) for key in ("start", "end", "ordinal", "label")}


def _opinions(cell: object) -> list[Any] | None:
    """Only a list marks opinions. A column of the user's own may have the same name, and hold anything."""
    return cell if isinstance(cell, list) else None


def _counts_tokens(aspect: object) -> bool:
    return isinstance(aspect, Mapping) and isinstance(aspect["term"], list)


TABLE = table_format("reviews", _reviews_of_rows)


def _read_lines(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    note_plain_lines(source, reading, "a review")
    return by_line(source)


LINES = Format("lines", lambda source, reading: True, _read_lines, order=FALLBACK)
