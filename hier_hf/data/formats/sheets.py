"""Tables with a model's guesses, from `suggest` or `predict --out`, of which only those confirmed are truth."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...models.common.errors import InputError, quoted
from ...models.common.records import Record, plain_text
from ...models.common.reviews import KINDS
from ...reports.tables import without_apostrophe
from ..io.reading import DROPPED, LocatedRecord, ReadContext, converted

CONFIRMED, SUGGESTED = "confirmed", "suggested"
# A row that is read from a sheet has this key where nobody has vouched for its answer.
UNCONFIRMED = "partial"
_ANSWERS = ("aspect", "category", "kind", "label", "conversation_label", "outcome", "reply_to", "answer", "summary")
_YES = {"yes", "y", "x", "ok", "1", "true", "ja", "oui", "si", "sí", "wahr", "vrai", "✓", "✔", "☑"}
_NO = {"no", "n", "0", "false", "nein", "non", "falsch", "faux"}
_CHARACTERS_IN_A_CELL = 16_000  # Excel holds twice as many, and counts an emoji as two.
_CONTINUED = re.compile(r"(\w+), part \d+")

_OF_A_FINDING = ("aspect", "start", "end", "opinion", "quote", "issue", "error")


def sheet_row(cells: Mapping[str, Any]) -> Record:
    """A row to write. A text that is too long for a cell goes on in further columns."""
    row = {**cells, CONFIRMED: None, SUGGESTED: _answer(cells) or None}
    for name, value in cells.items():
        if isinstance(value, str) and len(value) > _CHARACTERS_IN_A_CELL:
            row[name], *rest = re.findall(rf"(?s).{{1,{_CHARACTERS_IN_A_CELL}}}", value)
            # The bar keeps a spreadsheet from trimming a part, or from taking it for a number or a formula.
            row |= {f"{name}, part {number}": f"|{part}" for number, part in enumerate(rest, 2)}
    return row


def confirmed_rows(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """The rows of any table. In a sheet, an answer stays only if someone confirmed, changed or added it."""
    return converted(rows, lambda row: _confirmed(row, reading) if {CONFIRMED, SUGGESTED} <= row.keys() else row, dict)


def vouched_for(row: Record, reading: ReadContext) -> Record:
    """A row of guesses that does not say what was suggested, so that only its mark can vouch for it."""
    cells = _confirmed(row | {SUGGESTED: _answer(row)}, reading)
    return cells if _folded(row[CONFIRMED]) in _YES else cells | {UNCONFIRMED: True, "start": "", "end": ""}


def _confirmed(row: Record, reading: ReadContext) -> Record:
    cells = {name: cell for name, cell in _unguarded(row).items() if name not in (CONFIRMED, SUGGESTED, "score", "row")}
    for name in row:
        if (continued := _CONTINUED.fullmatch(name)) and isinstance(cells.get(continued[1]), str):
            cells[continued[1]] += str(cells.pop(name) or "")[1:]
    mark = _folded(row[CONFIRMED])
    if mark and mark not in _YES | _NO:
        raise InputError(f"{CONFIRMED} is {quoted(row[CONFIRMED])}. Write yes or no, or leave it empty.")
    answer = _answer(cells)
    is_changed = answer.lstrip("'") != _folded(row[SUGGESTED]).lstrip("'")
    if mark in _YES and "question" in cells and not answer:
        return cells | {"answer": ""}
    if mark in _YES or (answer and is_changed):
        if is_changed and _has_stale_label(cells, _folded(row[SUGGESTED])):
            cells["label"] = KINDS[_folded(cells["kind"])]
        return cells | {"ordinal": ""} if is_changed and _has_stale_ordinal(cells) else cells
    blanks = dict.fromkeys(cells.keys() & {*_ANSWERS, "ordinal", "quote"})
    if mark or is_changed:
        reading.counts["suggestions that were rejected"] += 1
        return cells | blanks | ({UNCONFIRMED: True} if "reply_to" in cells else {})
    if reading.with_labels and (answer or "aspect" in cells):
        reading.counts["suggestions that nobody confirmed, not learned from"] += 1
    return cells | blanks | {UNCONFIRMED: True}


def _has_stale_label(cells: Mapping[str, Any], suggested: str) -> bool:
    """Whether someone corrected a finding's kind, and left its label as it was."""
    kind, parts = _folded(cells.get("kind")), suggested.split(" = ")
    return kind in KINDS and kind not in parts and _folded(cells.get("label")) in parts


def _has_stale_ordinal(cells: Mapping[str, Any]) -> bool:
    """An ordinal picks among the matches of the suggested aspect. An aspect typed over it may have one only."""
    aspect = _folded(cells.get("aspect"))
    return "ordinal" in cells and (not aspect or _folded(cells.get("text")).count(aspect) < 2)


def _answer(cells: Mapping[str, Any]) -> str:
    parts = filter(None, (_folded(cells.get(name)) for name in _ANSWERS))
    return " = ".join(parts)[:_CHARACTERS_IN_A_CELL]


def _folded(cell: object) -> str:
    return "" if cell is None else " ".join(plain_text(cell).casefold().split())


def result_rows(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """The rows of any table. Of a table of results, those that say nothing about a record are left out."""
    kept = converted(rows, lambda row: _corrected(row, reading) if _is_result(row) else row, dict)
    return kept if reading.with_labels else _once_a_review(kept, reading)


def _once_a_review(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """A table of results has a line for each finding. To be predicted again, a review needs one, without that."""
    before = None
    for place, row in rows:
        if not (isinstance(row, dict) and _is_result(row) and "opinion" in row and "predicted_aspect" not in row):
            yield place, row
        elif before == (before := row["row"]):
            reading.counts["further lines of a review in a table of results, left out"] += 1
        else:
            yield place, {name: cell for name, cell in row.items() if name not in _OF_A_FINDING}


def _unguarded(row: Record) -> Record:
    return {name: without_apostrophe(cell) if isinstance(cell, str) else cell for name, cell in row.items()}


def _is_result(row: Record) -> bool:
    return "row" in row and not row.keys().isdisjoint(["error", "score", "predicted_score"])


def _corrected(row: Record, reading: ReadContext) -> Any:
    row = _unguarded(row)
    if not reading.with_labels:
        return row
    if "beginning" in row and "text" not in row:
        raise InputError(
            "it is a table that predict wrote, which holds only the beginning of each document. "
            "Write a sheet to correct with `hier-hf suggest`, and train on that."
        )
    if "issue" in row:  # The topics were found, or given by name. They are no categories to learn.
        row = {name: cell for name, cell in row.items() if name != "category"}
    if row.get("error"):
        reading.counts["rows that predict could not use, dropped"] += 1
        return DROPPED
    if row.get("opinion") and not row.get("aspect") and not row.get("predicted_aspect"):
        reading.counts["rows of an opinion that names no aspect, dropped"] += 1
        return DROPPED
    if "predicted_label" in row:
        reading.counts[
            'rows of a table that predict wrote, read by your "label" (data.columns.label can name another)'
        ] += 1
    elif not reading.options.trust_guesses:
        if CONFIRMED not in row:
            raise InputError(
                f"it is a table that predict wrote, whose labels are guesses. Add a column {CONFIRMED}, with yes in "
                "each row that you have checked. If you have checked them all, set data.trust_guesses=true."
            )
        if UNCONFIRMED in (row := vouched_for(row, reading)):
            return row
    if "thread" in row and row.get("parent") not in (None, ""):
        row["links"] = [row.pop("parent")]
    return row
