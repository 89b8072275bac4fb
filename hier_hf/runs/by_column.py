"""The groups that `--by COLUMN` puts rows in: the column's commonest values, or periods where it holds dates."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from ..data.io.times import readable_times
from ..models.common.errors import InputError, located, quoted, suggest
from ..models.common.records import plain_text
from ..reports.counting import periods_of
from ..reports.tables import cell_text

_MOST_GROUPS = 20
_SHARE_OF_DATES = 0.9
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d|(?=.*\b\d{4}\b)(?=.*[A-Za-z]{3}).{8,30}")
_CLOCK_AFTER_DAY = re.compile(r"(?<=\d),?(T| | at )\d\d?:\d\d.*")


class ByColumn:
    """It sees every row first, and is then settled. After that it names the group of any row."""

    def __init__(self, name: str) -> None:
        self.name, self.is_trend = name, False
        self.groups: list[str] = []
        self._values: Counter[str] = Counter()
        self._group_of: dict[str, str] = {}

    def see(self, cells: Mapping[str, Any]) -> None:
        self._values[self._value(cells)] += 1

    def settle(self, columns: Iterable[str], time_format: str | None) -> None:
        if self.name not in (names := list(columns)):
            raise InputError(f"--by names {quoted(self.name)}, which is no column. {suggest(self.name, names)}")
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
