"""Outcomes beside the rows that they belong to: as a table, a DataFrame, a file or a report."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas

from ..data.io.reading import Blank, LocatedRecord, Row, distinct_names
from ..evaluation.items import Item
from ..models.common.errors import InputError, did_you_mean, located, quoted, require
from ..models.common.records import Record
from ..reports.excel import check_fits, write_xlsx
from ..reports.page import Breakdown, Entry, Page, RatingScale, ReportSource
from ..reports.tables import Column, TableLayout, lines_to_read, write_csv, write_jsonl, write_parquet
from .breakdowns import ByColumn, RatingColumn, stars_in
from .notices import report_counts
from .predict import Outcome, Prediction, PredictionInput

_LISTED_ERRORS = 20
_TABLE_WRITERS = {".csv": write_csv, ".xlsx": write_xlsx, ".parquet": write_parquet, ".jsonl": write_jsonl}
_PAGE, _WORKBOOK = ".html", ".xlsx"
_NULLABLE_TYPES = {"int64": "Int64", "double": "float64"}


@dataclass
class Output:
    """The file to write. `by` names the columns whose values a report compares, and `rating` that of the stars."""

    path: Path
    by: Sequence[str] = ()
    resume: bool = False
    overwrite: bool = False
    rating: str | None = None

    def __post_init__(self) -> None:
        kinds = [*_TABLE_WRITERS, _PAGE]
        if self.kind not in kinds:
            raise InputError(
                f"--out cannot write a file that ends in {quoted(self.kind)}. {did_you_mean(self.kind, kinds)}"
            )
        if (self.by or self.rating is not None) and self.kind not in (_PAGE, _WORKBOOK):
            raise InputError("--by and --rating are for a report. Give --out a name that ends in .html or .xlsx.")
        if len(set(self.by)) < len(self.by):
            raise InputError("--by names a column twice. Give each once.")
        if self.kind == _WORKBOOK:
            require("writing .xlsx", "openpyxl")

    @property
    def kind(self) -> str:
        return self.path.suffix.lower()


@dataclass
class InputSummary:
    """What a table needs to know of the whole input before its first line."""

    records: int = 0
    columns: dict[str, Column] = field(default_factory=dict)
    by: dict[ByColumn, Breakdown] = field(default_factory=dict)
    rating: RatingScale | None = None


def summarise_input(
    source: PredictionInput, records: Iterable[LocatedRecord], output: Output | None = None
) -> InputSummary:
    """Go through all the records. A row that `output` could not hold is refused."""
    summary, rating = InputSummary(), RatingColumn(output.rating if output else None)
    by = list(map(ByColumn, output.by if output else ()))
    needs_summary = output and (output.rating is not None or (output.by and output.kind == _WORKBOOK))
    if needs_summary and not source.task.has_summary:
        raise InputError(
            "--rating, and --by in a workbook, are for reviews and for --per conversation. "
            "Leave them out, or write an .html."
        )
    for place, record in records:
        summary.records += 1
        for row in source.rows_of(place, record):
            if output and output.kind == _WORKBOOK:
                with located(place):
                    check_fits(row.number, row.cells)
            rating.see(row.cells)
            for column in by:
                column.see(row.cells)
            for name, value in row.cells.items():
                if name not in summary.columns:
                    summary.columns[name] = Column(name)
                summary.columns[name].see(value)
    for name, types in source.reading.column_types.items():
        if name in summary.columns and len(types) == 1:
            [summary.columns[name].declared] = types
    summary.by = {column: column.settle(summary.columns, source.reading.options.time_format) for column in by}
    summary.rating = rating.settle(summary.columns)
    return summary


class ResultTable:
    """The user's rows with the results beside them. Each call of `outcomes` goes through all of those.

    In a part of the input no topics are sought, since they would differ from part to part.

    Args:
        further: Keys of the items' entries that get columns too, with their types.
        reworded: What the report makes of each error and note, where its reader cannot follow their advice.
    """

    def __init__(
        self,
        prediction: Prediction,
        summary: InputSummary,
        outcomes: Callable[[], Iterable[Outcome]],
        further: Mapping[str, type] | None = None,
        reworded: Callable[[str], str] = str,
    ) -> None:
        self._prediction, self._source, self._input, self._outcomes = prediction, prediction.source, summary, outcomes
        task, self._explains = self._source.task, prediction.options.get("explain", False)
        for outcome in outcomes():
            self._source.count_remarks(outcome)
        self._cells_of = task.cell_maker(
            prediction.pipe,
            lambda: (one.result for one in outcomes() if not self._source.reading.is_part),
            prediction.options,
        )
        self._further, self._reworded = dict(further or {}), reworded
        added_columns = task.table_columns(self._source.config) | self._further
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

    def named_lines(self) -> Iterator[Record]:
        """The lines, by the names of the table's columns."""
        return (self.layout.line(row.cells, cells) for row, cells in self.lines())

    def write(self, path: Path) -> None:
        """Write the table or the report that the ending of `path` asks for."""
        if (kind := path.suffix.lower()) == _PAGE:
            page, about = self._report()
            path.write_bytes(page.render(about).encode(errors="backslashreplace"))
            return
        lines = self.named_lines()
        if kind == _WORKBOOK and self._source.task.has_summary:
            page, about = self._report()
            write_xlsx(path, self.layout.columns, lines, page.summary(about))
        else:
            _TABLE_WRITERS[kind](path, self.layout.columns, lines)

    def to_read(self) -> list[dict[str, str]]:
        """The lines, made short enough for a terminal."""
        return lines_to_read(self.layout, ((row.cells, cells) for row, cells in self.lines()))

    def to_frame(self) -> pandas.DataFrame:
        """The table as a DataFrame.

        Where the input was a DataFrame and a line is of one row, its columns keep their types, and it keeps its index.
        """
        lines = list(self.named_lines())
        numbers = [line[self.layout.ours["row"].name] for line in lines]
        location: Any = self._source.location
        given, columns = {}, {}
        if isinstance(location, pandas.DataFrame) and not (self._source.questions or self._source.per):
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
        cells = self._cells_of(item) | {key: item.entry.get(key) for key in self._further}
        return cells | {"explanation": item.entry} if self._explains else cells

    def _report(self) -> tuple[Page, ReportSource]:
        name, by, scale = self._prediction.model_name, self._input.by, self._input.rating
        page = self._source.task.page_class(self._prediction.pipe, self._prediction.options)
        about = ReportSource(Path(name).name if Path(name).is_absolute() else name, self._source.name)
        about.by, about.rating, before = list(by.values()), scale, set[int]()
        for outcome in self._outcomes():
            rows = self._source.rows_of(outcome.place, outcome.record)
            numbers = {row.number for row in rows}
            size, before = len(numbers - before), numbers  # A row with several texts comes once for each.
            about.rows += size
            if error := _error_of(outcome):
                about.left_out += Counter({"they could not be used": size})
                if len(about.errors) < _LISTED_ERRORS:
                    about.errors.append(self._reworded(error))
            elif isinstance(outcome.record, Blank):
                about.left_out += Counter({"they have no text": size})
            else:
                items = self._source.task.report_items(outcome.record, outcome.result)
                groups = [tuple(one.group(row.cells) for one in by) for row in rows]
                stars = stars_in(rows[0].cells.get(scale.name)) if scale else None
                place = self._source.place_within(outcome.place)
                page.add(Entry(outcome.record, items, list(map(self._cells, items)), place, groups, stars))
        about.notes = Counter({self._reworded(note): count for note, count in self._source.reading.notes().items()})
        return page, about


def predict_table(prediction: Prediction) -> ResultTable:
    """Predict in memory. The whole input is read first, so that a fault shows before any work."""
    source = prediction.source
    source.task.require_items(source.config, prediction.options)
    records = list(source.read())
    summary = summarise_input(source, records)
    with prediction.progress(len(records)) as progress:
        outcomes = list(prediction.outcomes(records, progress.advance))
    table = ResultTable(prediction, summary, lambda: outcomes)
    report_counts(source.name, source.reading)
    return table


def _error_of(outcome: Outcome) -> str | None:
    """Why a record was skipped, or why its result cannot be trusted."""
    return outcome.result.get("error") or outcome.result.get("notice")
