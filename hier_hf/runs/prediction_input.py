"""The input of a prediction that writes a table or a page. What its check read is kept for every later use."""

import hashlib
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..data.formats.conversations.table import Interleaved
from ..data.io.locations import Location, is_hub_id
from ..data.io.reading import Reading, WithPlace
from ..data.io.rows import Row, rows_at
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, located
from ..models.common.saving import writing_to
from ..reports.columns import Column
from ..reports.json_files import json_line
from ..tasks.base import Task


@dataclass
class Survey:
    """What the first pass found. `reading` has its counts."""

    reading: Reading
    records: int = 0
    columns: dict[str, Column] = field(default_factory=dict)
    checksum: str = ""


@dataclass
class PredictionInput:
    task: Task[Any]
    config: HierConfig
    location: Location
    settings: Reading
    _kept: Path | None = field(default=None, init=False)

    @property
    def name(self) -> str:
        if not isinstance(self.location, str):
            return "a table"
        return "standard input" if self.location == "-" else Path(self.location).resolve().name

    def fresh_reading(self) -> Reading:
        given = self.settings
        reading = Reading(given.options, False, given.usual_columns, keeps_rows=True, saved_stdin=given.saved_stdin)
        reading.reads_notes = self.task.record_kind in ("documents", "questions")
        return reading

    def read(self, reading: Reading | None = None) -> Iterator[WithPlace]:
        return self.task.read_with_places(self.location, reading or self.fresh_reading(), self.config, "test")

    @contextmanager
    def surveyed(self, check_row: Callable[[Row], None]) -> Iterator[Survey]:
        """Read it all, so that a fault shows before any work. `records` then gives what was read."""
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(self.location, str):  # A file may be saved again at any time.
                self._kept = Path(scratch, "records")
                if self.location == "-":
                    self.settings.saved_stdin = Path(scratch, "input")
                    with self.settings.saved_stdin.open("wb") as file:
                        shutil.copyfileobj(sys.stdin.buffer, file)
            yield self._survey_in_little_memory(check_row)

    def records(self) -> Iterator[WithPlace]:
        if self._kept is None:
            yield from self.read()
            return
        with self._kept.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def _read_and_keep(self, reading: Reading) -> Iterator[WithPlace]:
        if self._kept is None:
            yield from self.read(reading)
            return
        with self._kept.open("wb") as file:
            for placed in self.read(reading):
                with writing_to(f"a copy of the input in {tempfile.gettempdir()} (TMPDIR moves it)"):
                    pickle.dump(placed, file)
                    file.flush()
                yield placed

    def rows_of(self, place: str, record: Any) -> Sequence[Row]:
        """The rows that a record's results are put beside."""
        if not isinstance(record, dict):
            return rows_at(place)
        return self.task.shown_rows(record, rows_at(place), self.config, self.settings.options.columns)

    def remarks(self, record: Any, result: Any) -> list[str]:
        return self.task.remarks(result) if isinstance(record, dict) and "error" not in result else []

    def _survey_in_little_memory(self, check_row: Callable[[Row], None]) -> Survey:
        """Chats are held all at once only if they interleave."""
        options = self.settings.options
        if isinstance(self.location, str) and not is_hub_id(self.location) and not options.streaming:
            try:
                self.settings.options = replace(options, streaming=True)
                return self._survey(check_row)
            except Interleaved:
                self.settings.options = options
        return self._survey(check_row)

    def _survey(self, check_row: Callable[[Row], None]) -> Survey:
        survey, digest = Survey(self.fresh_reading()), hashlib.sha256()
        for place, record in self._read_and_keep(survey.reading):
            survey.records += 1
            rows = self.rows_of(place, record)
            digest.update(json_line([rows, None if isinstance(record, InputError) else record]).encode())
            for row in rows:
                with located(place):
                    check_row(row)
                for name, value in row.cells.items():
                    if name not in survey.columns:
                        survey.columns[name] = Column(name)
                    survey.columns[name].see(value)
        for name, types in survey.reading.column_types.items():
            if name in survey.columns and len(types) == 1:
                [survey.columns[name].declared] = types
        survey.checksum = digest.hexdigest()
        return survey
