"""Finding the header among the rows of a sheet as people save it: under a title, over further headers, or missing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice, repeat
from typing import Any

from ...models.common.errors import InputError, quoted
from .columns import Columns, column_key, is_prose
from .reading import LocatedRecord, ReadContext, distinct_names

# A row's number, as a spreadsheet shows it, and its cells.
NumberedRow = tuple[int, list[Any]]

TITLE_ROWS = 10
_TOP_ROWS = 100  # Those in which the first filled ones are looked for.
_EMPTY_ROW = re.compile(r"\s*(```\w*)?")  # Or the fence round a table that was copied from Markdown.
_OF_A_SURVEY = re.compile(r'\{"ImportId":.*|(Open-Ended )?Response')
_VALUE = re.compile(r"[\W\d]*\d[\W\dTZ]*")


class Grid:
    """The rows of one sheet, of which the first few have been looked at. `header` is empty where there are none."""

    def __init__(self, rows: Iterator[NumberedRow], columns: Columns) -> None:
        top = list(islice(dropwhile(lambda row: _is_empty(row[1]), rows), _TOP_ROWS))
        filled = [(index, as_text(cells)) for index, (_, cells) in enumerate(top) if not _is_empty(cells)]
        self._columns, self._rows, self._notes = columns, rows, dict[str, int]()
        self.header: list[str] = []
        self.top: list[NumberedRow] = []
        if not filled:
            return
        texts = [cells for _, cells in filled]
        first = _header_among(texts, columns)
        self._notes["rows above the header, skipped"] = first
        if columns.count_known(texts[first]) or not _is_data(texts[first], texts[first + 1 :]):
            further = _further_headers(texts[first], texts[first + 1 : first + 3])
            self._notes["further rows of a survey's header, skipped"] = further
            self.header, self.top = texts[first], top[filled[first + further][0] + 1 :]
        else:
            self._notes["tables without a header, whose columns are numbered"] = 1
            self.header = [f"column {number + 1}" for number in range(max(map(len, texts[first:])))]
            self.top = top[filled[first][0] :]

    @property
    def layout(self) -> frozenset[str]:
        return frozenset(filter(None, map(column_key, self.header)))

    @property
    def promise(self) -> tuple[bool, bool, bool]:
        """How sure it is that this sheet holds the records, and not a cover or a summary."""
        cells = [as_text(cells) for _, cells in self.top]
        has_prose = any(is_prose([row[at] for row in cells if at < len(row)]) for at in range(len(self.header)))
        return bool(cells) and self._columns.knows_text(self.header), has_prose, bool(cells)

    def records(self, reading: ReadContext, sheet: str | None = None) -> Iterator[LocatedRecord]:
        """Readers get every cell as text. The row that a place carries keeps the values as they were."""
        if not self.header:
            return
        reading.counts.update({what: count for what, count in self._notes.items() if count})
        as_written, header = distinct_names(self.header), [name.strip() for name in self.header]
        self._columns.require_asked(header)
        for name in header:
            if header.count(name) > 1 and self._columns.count_known([name]):
                raise InputError(f"two columns are named {quoted(name)}. Rename one.")

        of_sheet = {} if sheet is None else {distinct_names([*as_written, "sheet"])[-1]: sheet}
        for number, cells in _data_rows(chain(self.top, self._rows), len(header)):
            texts = as_text(cells)
            if [text.strip("\ufeff ") for text in texts] == header:  # As where files were joined end to end.
                reading.counts["repeats of the header, skipped"] += 1
                continue
            own = zip(as_written, header, chain(cells, repeat(None)), strict=False)
            kept = {written: cell for written, name, cell in own if name or cell not in (None, "")}
            place = reading.with_row(
                f"row {number}" if sheet is None else f"sheet {quoted(sheet)}, row {number}", of_sheet | kept
            )
            if _is_empty(cells) and not reading.keeps_rows:
                continue
            if any(text.strip() for text in texts[len(header) :]):
                advice = "Quote text that holds the delimiter."
                yield place, InputError(f"it has {len(cells)} cells for {len(header)} columns. {advice}")
            else:
                named = zip(header, chain(texts, repeat("")), strict=False)
                yield place, {name: text or None for name, text in named if name}


def _header_among(rows: Sequence[list[str]], columns: Columns) -> int:
    """The row with the most names that we know; or without any, the first that is about as wide as the table."""
    known = [columns.count_known(row) for row in rows[:TITLE_ROWS]]
    if any(known):
        return known.index(max(known))
    widths = [sum(bool(cell.strip()) for cell in row) * (not row[0].startswith("# ")) for row in rows]
    usual = sorted(widths)[len(widths) // 2]
    return next((at for at, width in enumerate(widths[:TITLE_ROWS]) if 2 * width > usual), 0)


def _is_data(first: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a first row is like the others: a sentence above sentences, and no word above a column of numbers."""
    columns = [
        (cell.strip(), [row[at].strip() for row in below if at < len(row) and row[at].strip()])
        for at, cell in enumerate(first)
    ]
    numeric = [
        bool(_VALUE.fullmatch(cell)) for cell, others in columns if others and all(map(_VALUE.fullmatch, others))
    ]
    sentences = [cell for cell, others in columns if is_prose([cell, *others]) and not cell.endswith(("?", ":"))]
    if numeric:
        return all(numeric) and bool(sentences)
    return any(len(cell.split()) > 4 or cell.endswith((".", "!", "\u3002")) for cell in sentences)


def _further_headers(header: list[str], below: Sequence[list[str]]) -> int:
    """Qualtrics adds a row of the questions and one of ids, and SurveyMonkey one of the kinds of answer."""

    def is_one(row: list[str]) -> bool:
        repeats = sum(
            bool(cell) and column_key(cell) == column_key(name) for cell, name in zip(row, header, strict=False)
        )
        return (repeats > 1 and row != header) or any(map(_OF_A_SURVEY.fullmatch, row))

    return max((count for count, row in enumerate(below, 1) if is_one(row)), default=0)


def _data_rows(rows: Iterable[NumberedRow], width: int) -> Iterator[NumberedRow]:
    """Empty rows count only before a filled one. A line of text without even its delimiters is no row."""
    empty: list[NumberedRow] = []
    for number, cells in rows:
        if not _is_empty(cells):
            yield from [*empty, (number, cells)]
            empty = []
        elif len(cells) > 1 or width == 1 or cells == [None]:
            empty.append((number, cells))


def _is_empty(cells: Sequence[Any]) -> bool:
    return bool(_EMPTY_ROW.fullmatch("".join(as_text(cells))))


def as_text(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]
