"""Putting results beside the rows that they belong to, as the lines of a table or the entries of a page."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..data.io.reading import Blank
from ..data.io.rows import Row
from ..evaluation.items import Item
from ..models.common.records import Record
from ..reports.page import About, Entry, Page
from .by_column import ByColumn
from .prediction_input import PredictionInput

_LISTED_ERRORS = 20


class Outcome(NamedTuple):
    """A record, its rows, its items with the cells of each, and why it was skipped or cannot be trusted."""

    record: Any
    rows: Iterable[Row]
    items: list[Item]
    cells: list[Record]
    error: str | None = None


def outcomes(
    source: PredictionInput, results: Iterable[Record], cells_of: Callable[[Item], Record], remarks: Counter[str]
) -> Iterator[Outcome]:
    """The input beside its results. What the user should hear of them is counted in `remarks`."""
    for (place, record), result in zip(source.records(), results, strict=True):
        remarks.update(source.remarks(record, result))
        has_items = isinstance(record, dict) and "error" not in result
        items = source.task.table_items(record, result) if has_items else []
        error = result.get("error") or result.get("notice")
        yield Outcome(record, source.rows_of(place, record), items, list(map(cells_of, items)), error)


def table_lines(found: Iterable[Outcome]) -> Iterator[tuple[Row, Record]]:
    """Each row with our cells, once for each of its items and at least once, in the order of the input."""
    waiting: list[tuple[int, int, Row, Record]] = []
    next_row = arrivals = 0
    for outcome in found:
        by_turn: dict[int | None, list[Record]] = {}
        for item, cells in zip(outcome.items, outcome.cells, strict=True):
            by_turn.setdefault(item.turn, []).append(cells)
        for row in outcome.rows:
            for cells in by_turn.get(row.turn) or by_turn.get(None) or [{}]:
                arrivals += 1
                heapq.heappush(waiting, (row.number, arrivals, row, {**cells, "error": outcome.error}))
        while waiting and waiting[0][0] <= next_row:  # Rows of interleaved conversations wait for those before them.
            number, _, row, cells = heapq.heappop(waiting)
            next_row = number + 1
            yield row, {"row": number, **cells}
    yield from ((row, {"row": number, **cells}) for number, _, row, cells in sorted(waiting))


def fill_page(page: Page, about: About, found: Iterable[Outcome], by: ByColumn | None) -> None:
    """Give `page` each record that has a result, and count the others in `about`."""
    for record, rows, items, cells, error in found:
        numbers = [row.number for row in rows]
        about.rows += (count := len(set(numbers)))
        if error is not None:
            about.left_out += Counter({"they could not be used": count})
            about.errors += [error] * (len(about.errors) < _LISTED_ERRORS)
        elif isinstance(record, Blank):
            about.left_out += Counter({"they have no text": count})
        else:
            page.add(Entry(record, items, cells, numbers, [by.group(row.cells) if by else None for row in rows]))
