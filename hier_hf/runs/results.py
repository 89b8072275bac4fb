"""Outcomes beside the rows that they belong to: as a table, a DataFrame, a file or a report."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas

from ..data.io.reading import Blank, LocatedRecord, Row, distinct_names
from ..data.io.times import readable_times
from ..evaluation.items import Item
from ..models.common.errors import InputError, did_you_mean, located, quoted, require
from ..models.common.records import Record, plain_text
from ..reports.excel import check_fits, write_xlsx
from ..reports.page import Entry, ReportSource, periods_of
from ..reports.tables import Column, TableLayout, cell_text, lines_to_read, write_csv, write_jsonl, write_parquet
from .notices import Progress, report_counts
from .predict import Outcome, Prediction, PredictionInput

_MOST_GROUPS = 20
_SHARE_OF_DATES = 0.9
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d|(?=.*\b\d{4}\b)(?=.*[A-Za-z]{3}).{8,30}")
_CLOCK_AFTER_DAY = re.compile(r"(?<=\d),?(T| | at )\d\d?:\d\d.*")

_LISTED_ERRORS = 20
_TABLE_WRITERS = {".csv": write_csv, ".xlsx": write_xlsx, ".parquet": write_parquet, ".jsonl": write_jsonl}
_PAGE = ".html"
_NULLABLE_TYPES = {"int64": "Int64", "double": "float64"}


class ByColumn:
    """The groups that `--by COLUMN` puts rows in: the column's commonest values, or periods where it holds dates.

    Call `see` with every row, and then `settle`. After that, `group` names the group of any row.
    """

    def __init__(self, name: str) -> None:
        self.name, self.is_trend = name, False
        self.groups: list[str] = []
        self._values: Counter[str] = Counter()
        self._group_of: dict[str, str] = {}

    def see(self, cells: Mapping[str, Any]) -> None:
        self._values[self._value(cells)] += 1

    def settle(self, columns: Iterable[str], time_format: str | None) -> None:
        if self.name not in (names := list(columns)):
            raise InputError(f"--by names {quoted(self.name)}, which is no column. {did_you_mean(self.name, names)}")
        filled = [value for value, _ in self._values.most_common() if value]
        with located(f"--by {quoted(self.name)}"):
            days = _days(filled, time_format)
        dated = sum(self._values[value] for value in days)
        if days and dated >= _SHARE_OF_DATES * (self._values.total() - self._values[""]):
            periods = periods_of(set(days.values()))
            self.is_trend, self._group_of = True, {value: periods[day] for value, day in days.items()}
            self.groups = [*sorted(set(periods.values())), "(no date)"]
            return
        common = filled[:_MOST_GROUPS]
        if all(re.fullmatch(r"-?\d+(\.\d+)?", value) for value in common):
            common.sort(key=float)
        self._group_of = {**{value: value for value in common}, "": "(empty)"}
        self.groups = [*common, "(empty)", "(all others)"]

    def group(self, cells: Mapping[str, Any]) -> str:
        return self._group_of.get(self._value(cells), self.groups[-1])

    def _value(self, cells: Mapping[str, Any]) -> str:
        return _CLOCK_AFTER_DAY.sub("", plain_text(cell_text(cells.get(self.name))))


def _days(values: Iterable[str], time_format: str | None) -> dict[str, datetime]:
    """Those of `values` that are dates. A number is one only where `time_format` says that it counts days."""
    texts = [text for text in values if _DATE.fullmatch(text) or time_format == "spreadsheet"]
    days = {}
    for text, time in zip(texts, readable_times(texts, time_format), strict=True):
        with suppress(ValueError):
            days[text] = datetime.strptime(str(time)[:10], "%Y-%m-%d")
    return days


@dataclass
class Output:
    """The file to write. `by` names the column whose values a report compares."""

    path: Path
    by: str | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        kinds = [*_TABLE_WRITERS, _PAGE]
        if self.kind not in kinds:
            raise InputError(
                f"--out cannot write a file that ends in {quoted(self.kind)}. {did_you_mean(self.kind, kinds)}"
            )
        if self.by is not None and self.kind != _PAGE:
            raise InputError("--by compares groups in a report. Give --out a name that ends in .html.")
        if self.kind == ".xlsx":
            require("writing .xlsx", "openpyxl")

    @property
    def kind(self) -> str:
        return self.path.suffix.lower()


@dataclass
class InputSummary:
    """What a table needs to know of the whole input before its first line."""

    records: int = 0
    columns: dict[str, Column] = field(default_factory=dict)
    by: ByColumn | None = None


def summarise_input(
    source: PredictionInput, records: Iterable[LocatedRecord], output: Output | None = None
) -> InputSummary:
    """Go through all the records. A row that `output` could not hold is refused."""
    summary = InputSummary(by=ByColumn(output.by) if output and output.by is not None else None)
    for place, record in records:
        summary.records += 1
        for row in source.rows_of(place, record):
            if output and output.kind == ".xlsx":
                with located(place):
                    check_fits(row.number, row.cells)
            if summary.by:
                summary.by.see(row.cells)
            for name, value in row.cells.items():
                if name not in summary.columns:
                    summary.columns[name] = Column(name)
                summary.columns[name].see(value)
    for name, types in source.reading.column_types.items():
        if name in summary.columns and len(types) == 1:
            [summary.columns[name].declared] = types
    if summary.by:
        summary.by.settle(summary.columns, source.reading.options.time_format)
    return summary


class ResultTable:
    """The user's rows with the results beside them. Each call of `outcomes` goes through all of those."""

    def __init__(
        self, prediction: Prediction, summary: InputSummary, outcomes: Callable[[], Iterable[Outcome]]
    ) -> None:
        self._prediction, self._source, self._by, self._outcomes = prediction, prediction.source, summary.by, outcomes
        task, self._explains = self._source.task, prediction.options.get("explain", False)
        for outcome in outcomes():
            self._source.count_remarks(outcome)
        self._cells_of = task.cell_maker(
            prediction.pipe, lambda: (one.result for one in outcomes()), prediction.options
        )
        added_columns = task.table_columns(self._source.config)
        if self._explains:
            added_columns["explanation"] = str
        self.layout = TableLayout(summary.columns.values(), added_columns)

    def lines(self) -> Iterator[tuple[Row, Record]]:
        """Each row with our cells, once for each of its items and at least once, in the order of the input."""
        waiting: list[tuple[int, int, Row, Record]] = []
        next_row = arrivals = 0
        for outcome in self._outcomes():
            by_turn: dict[int | None, list[Record]] = {}
            for item in self._items(outcome):
                by_turn.setdefault(item.turn, []).append(self._cells(item))
            for row in self._source.rows_of(outcome.place, outcome.record):
                for cells in by_turn.get(row.turn) or by_turn.get(None) or [{}]:
                    arrivals += 1
                    heapq.heappush(waiting, (row.number, arrivals, row, {**cells, "error": _error_of(outcome)}))
            while waiting and waiting[0][0] <= next_row:  # Rows of interleaved conversations wait for earlier ones.
                number, _, row, cells = heapq.heappop(waiting)
                next_row = number + 1
                yield row, {"row": number, **cells}
        yield from ((row, {"row": number, **cells}) for number, _, row, cells in sorted(waiting))

    def write(self, path: Path) -> None:
        """Write the table or the report that the ending of `path` asks for."""
        if (kind := path.suffix.lower()) == _PAGE:
            path.write_bytes(self._page().encode(errors="backslashreplace"))
        else:
            lines = (self.layout.line(row.cells, cells) for row, cells in self.lines())
            _TABLE_WRITERS[kind](path, self.layout.columns, lines)

    def to_read(self) -> list[dict[str, str]]:
        """The lines, made short enough for a terminal."""
        return lines_to_read(self.layout, ((row.cells, cells) for row, cells in self.lines()))

    def to_frame(self) -> pandas.DataFrame:
        """The table as a DataFrame.

        Where the input was a DataFrame, its columns keep their types, and each line the index of its row.
        """
        lines = [self.layout.line(row.cells, cells) for row, cells in self.lines()]
        numbers = [line[self.layout.ours["row"].name] for line in lines]
        location: Any = self._source.location
        given, columns = {}, {}
        if isinstance(location, pandas.DataFrame) and not self._source.questions:
            taken = location.iloc[numbers]
            given = {name: taken.iloc[:, index] for index, name in enumerate(distinct_names(location.columns))}
        for column in self.layout.columns:
            if column.name in given:
                columns[column.name] = given[column.name].reset_index(drop=True)
            else:
                dtype = _NULLABLE_TYPES.get(str(column.arrow_type))
                columns[column.name] = pandas.Series([line.get(column.name) for line in lines], dtype=dtype)
        frame = pandas.DataFrame(columns)
        return frame.set_axis(location.index[numbers]) if given else frame

    def _items(self, outcome: Outcome) -> list[Item]:
        return self._source.task.table_items(outcome.record, outcome.result) if outcome.is_answered else []

    def _cells(self, item: Item) -> Record:
        return {**self._cells_of(item), "explanation": item.entry} if self._explains else self._cells_of(item)

    def _page(self) -> str:
        name, by = self._prediction.model_name, self._by
        page = self._source.task.page_class(
            partial(self._prediction.pipe, **{**self._prediction.options, "explain": True})
        )
        about = ReportSource(Path(name).name if Path(name).is_absolute() else name, self._source.name)
        if by:
            about.by, about.groups, about.is_trend = by.name, by.groups, by.is_trend
        for outcome in self._outcomes():
            rows = self._source.rows_of(outcome.place, outcome.record)
            numbers = [row.number for row in rows]
            about.rows += len(set(numbers))
            if error := _error_of(outcome):
                about.left_out += Counter({"they could not be used": len(set(numbers))})
                if len(about.errors) < _LISTED_ERRORS:
                    about.errors.append(error)
            elif isinstance(outcome.record, Blank):
                about.left_out += Counter({"they have no text": len(set(numbers))})
            else:
                items, groups = self._items(outcome), [by.group(row.cells) if by else None for row in rows]
                page.add(Entry(outcome.record, items, list(map(self._cells, items)), numbers, groups))
        about.notes = self._source.reading.notes()
        return page.render(about)


def predict_table(prediction: Prediction) -> ResultTable:
    """Predict in memory. The whole input is read first, so that a fault shows before any work."""
    source = prediction.source
    source.task.require_items(source.config, prediction.options)
    records = list(source.read())
    summary = summarise_input(source, records)
    with closing(Progress(len(records))) as progress:
        outcomes = list(prediction.outcomes(records, progress.advance))
    table = ResultTable(prediction, summary, lambda: outcomes)
    report_counts(source.name, source.reading)
    return table


def _error_of(outcome: Outcome) -> str | None:
    """Why a record was skipped, or why its result cannot be trusted."""
    return outcome.result.get("error") or outcome.result.get("notice")
