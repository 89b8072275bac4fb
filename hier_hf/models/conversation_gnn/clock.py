"""From the times on messages to the seconds that have passed."""

import math
import re
from contextlib import suppress
from datetime import datetime, timezone

from ..common.errors import InputError, quoted

_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?", flags=re.IGNORECASE)
# 01/02/2024 is not among them, since it is January in one country and February in the next.
_LAYOUTS = [f"{day} {clock}" for day in ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y") for clock in ("%H:%M:%S", "%H:%M")]
# The ISO times that Python 3.10's `fromisoformat` refuses: those that end in Z, or have an unusual number of decimals.
_LAYOUTS += [f"%Y-%m-%d{gap}%H:%M{end}" for gap in "T " for end in ("%z", ":%S%z", ":%S.%f%z", ":%S.%f")]
_HOUR, _DAY = 3600, 86_400


def read_time(value: object) -> tuple[float, bool]:
    """Seconds, and whether they count from midnight of an unknown day."""
    text = str(value).strip()
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
        return hours * _HOUR + int(clock[2]) * 60 + float((clock[3] or "0").replace(",", ".")), True
    if re.fullmatch(r"\d{1,14}(\.\d*)?", text):
        # No chat dates from the year 5000, so a larger number counts milliseconds.
        return float(text) / (1000 if float(text) > 1e11 else 1), False
    for layout in (None, *_LAYOUTS):
        with suppress(ValueError):
            moment = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp(), False
    raise InputError(
        f"the time {quoted(value)} cannot be read. Write it as 2024-03-31 14:05:00, as 14:05, or in seconds."
    )


class Clock:
    """Follows one conversation. Messages stay in the order given, so time never runs backwards."""

    def __init__(self, resolution: int) -> None:
        self._resolution = resolution
        self._last: float | None = None
        self._elapsed = math.nan

    def elapsed(self, time: object) -> float:
        """The seconds since the first time. A message without one keeps the last; before any, they are NaN."""
        if time is None:
            return self._elapsed
        seconds, dateless = read_time(time)
        seconds -= seconds % self._resolution
        if self._last is None:
            self._elapsed = 0.0
        else:
            self._elapsed += _time_of_day_gap(self._last % _DAY, seconds) if dateless else max(0, seconds - self._last)
        self._last = seconds
        return self._elapsed


def _time_of_day_gap(before: float, after: float) -> float:
    if before // _HOUR == 12 and after // _HOUR == 1:
        return after + 12 * _HOUR - before  # A twelve-hour clock.
    gap = (after - before) % _DAY
    return gap if gap < _DAY - _HOUR else 0  # A little out of order, not almost a day later.
