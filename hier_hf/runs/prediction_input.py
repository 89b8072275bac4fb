"""The input of a prediction that writes a table or a page. It is read once to check it, and again for each use."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..data.formats.conversations.table import Interleaved
from ..data.io.locations import Location, is_hub_id
from ..data.io.reading import Reading, WithPlace
from ..data.io.rows import Row, rows_at
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError, located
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

    @property
    def name(self) -> str:
        if not isinstance(self.location, str):
            return "a table"
        return "standard input" if self.location == "-" else Path(self.location).resolve().name

    def fresh_reading(self) -> Reading:
        given = self.settings
        return Reading(given.options, False, given.usual_columns, keeps_rows=True, saved_stdin=given.saved_stdin)

    def read(self, reading: Reading | None = None) -> Iterator[WithPlace]:
        return self.task.read_with_places(self.location, reading or self.fresh_reading(), self.config, "test")

    def rows_of(self, place: str, record: Any) -> Sequence[Row]:
        """The rows that a record's results are put beside."""
        if not isinstance(record, dict):
            return rows_at(place)
        return self.task.shown_rows(record, rows_at(place), self.config, self.settings.options.columns)

    def remarks(self, record: Any, result: Any) -> list[str]:
        return self.task.remarks(result) if isinstance(record, dict) and "error" not in result else []

    def survey(self, check_row: Callable[[Row], None]) -> Survey:
        """Read it all, so that a fault shows before any work. Chats are held all at once only if they interleave."""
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
        for place, record in self.read(survey.reading):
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
