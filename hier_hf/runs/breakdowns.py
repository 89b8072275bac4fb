"""The user's columns by which a report breaks its counts down: those of `--by`, and that of `--rating`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from ..data.io.reading import MISSING
from ..data.io.times import readable_times
from ..models.common.errors import InputError, did_you_mean, located, quoted
from ..models.common.records import plain_text
from ..reports.page import NO_DATE, Breakdown, RatingScale, periods_of
from ..reports.tables import cell_text

_MOST_GROUPS = 20
_SHARE_OF_DATES = 0.9
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d|(?=.*\b\d{4}\b)(?=.*[A-Za-z]{3}).{8,30}")
_CLOCK_AFTER_DAY = re.compile(r"(?<=\d),?(T| | at )\d\d?:\d\d.*")
_RATING_NAME = re.compile(r"(?i)(?<![a-z])stars?(?![a-z])|rating|^score$|^overall$")
_RATING = re.compile(r"(?i)(\d+(?:[.,]\d+)?)\s*(?:(?:/|out of|of)\s*\d+)?\s*(?:stars?|★)?")
_USUAL_STARS = 5


class ByColumn:
    """The groups that `--by COLUMN` puts rows in: the column's commonest values, or periods where it holds dates.

    Call `see` with every row, and then `settle`. After that, `group` names the group of any row.
    """

    def __init__(self, name: str) -> None:
        self.name, self._rest = name, "(all others)"
        self._values: Counter[str] = Counter()
        self._group_of: dict[str, str] = {}

    def see(self, cells: Mapping[str, Any]) -> None:
        self._values[self._value(cells)] += 1

    def settle(self, columns: Collection[str], time_format: str | None) -> Breakdown:
        _require_column("--by", self.name, columns)
        filled = [value for value, _ in self._values.most_common() if value]
        with located(f"--by {quoted(self.name)}"):
            days = _days(filled, time_format)
        dated = sum(self._values[value] for value in days)
        if days and dated >= _SHARE_OF_DATES * (self._values.total() - self._values[""]):
            periods = periods_of(set(days.values()))
            self._rest, self._group_of = NO_DATE, {value: periods[day] for value, day in days.items()}
            return Breakdown(self.name, [*sorted(set(periods.values())), NO_DATE], is_trend=True)
        common = filled[:_MOST_GROUPS]
        if all(re.fullmatch(r"-?\d+(\.\d+)?", value) for value in common):
            common.sort(key=float)
        self._group_of = {**{value: value for value in common}, "": "(empty)"}
        return Breakdown(self.name, [*common, "(empty)", self._rest])

    def group(self, cells: Mapping[str, Any]) -> str:
        return self._group_of.get(self._value(cells), self._rest)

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


class RatingColumn:
    """The column that `--rating` names; or without a name, the only one that plainly holds one to five stars.

    Call `see` with every row, and then `settle`.
    """

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._values: dict[str, set[float]] = {}
        self._strays: dict[str, str] = {}

    def see(self, cells: Mapping[str, Any]) -> None:
        for name in filter(_RATING_NAME.search, cells) if self._name is None else cells.keys() & {self._name}:
            if (stars := stars_in(cells[name])) is not None:
                self._values.setdefault(name, set()).add(round(stars, 1))
            elif (text := cell_text(cells[name]).strip()) and text not in MISSING:
                self._strays.setdefault(name, text)

    def settle(self, columns: Collection[str]) -> RatingScale | None:
        if self._name is None:
            stars = set(map(float, range(1, _USUAL_STARS + 1)))
            plain = [name for name, values in self._values.items() if name not in self._strays and values <= stars]
            return RatingScale(plain[0], _USUAL_STARS) if len(plain) == 1 and len(self._values[plain[0]]) > 1 else None
        _require_column("--rating", self._name, columns)
        if self._name in self._strays or self._name not in self._values:
            held = quoted(self._strays[self._name]) if self._name in self._strays else "nothing"
            raise InputError(f"--rating names {quoted(self._name)}, which holds {held}. Give a column of numbers.")
        highest = max(self._values[self._name])
        return RatingScale(self._name, next((top for top in (_USUAL_STARS, 10, 100) if highest <= top), highest))


def stars_in(cell: object) -> float | None:
    """The rating in a cell such as 4, "4,5", "4/5", "4.0 out of 5 stars" or "★★★★☆"."""
    if re.fullmatch("[★⭐]+☆*", text := cell_text(cell).strip().replace("\ufe0f", "")):
        return len(text.rstrip("☆"))
    return float(match[1].replace(",", ".")) if (match := _RATING.fullmatch(text)) else None


def _require_column(option: str, name: str, columns: Collection[str]) -> None:
    if name not in columns:
        raise InputError(f"{option} names {quoted(name)}, which is no column. {did_you_mean(name, columns)}")
