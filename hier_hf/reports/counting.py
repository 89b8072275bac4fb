"""What the report pages count with: shares with intervals, periods of time, and the few best of a stream."""

import heapq
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from itertools import count
from typing import Any, NamedTuple

_Z = 1.96
_MOST_PERIODS = 16
# From the finest to the coarsest. Each names a moment's period, so that the names sort by time.
_PERIODS: list[Callable[[datetime], str]] = [
    lambda moment: f"{moment:%Y-%m-%d %H}:00",
    lambda moment: f"{moment:%Y-%m-%d}",
    lambda moment: f"Week of {moment - timedelta(moment.weekday()):%Y-%m-%d}",
    lambda moment: f"{moment:%Y-%m}",
    lambda moment: f"{moment.year} Q{(moment.month + 2) // 3}",
    lambda moment: f"{moment.year}",
]


class Share(NamedTuple):
    """`part` out of `whole`, with its 95% Wilson interval."""

    part: int
    whole: int

    @property
    def value(self) -> float:
        return self.part / max(1, self.whole)

    @property
    def interval(self) -> tuple[float, float]:
        centre = self.part + _Z**2 / 2
        spread = _Z * (self.part * (1 - self.value) + _Z**2 / 4) ** 0.5
        return max(0.0, centre - spread) / (self.whole + _Z**2), min(1.0, (centre + spread) / (self.whole + _Z**2))


def periods_of(moments: Collection[datetime]) -> dict[datetime, str]:
    """Each moment's period, in the finest kind of period that gives few enough for one chart."""
    has_hours = any(moment.hour for moment in moments)
    kinds = _PERIODS if has_hours else _PERIODS[1:]
    period = next((kind for kind in kinds if len(set(map(kind, moments))) <= _MOST_PERIODS), kinds[-1])
    return {moment: period(moment) for moment in moments}


class Best:
    """Keeps the `size` values of the highest rank. Of equal ones, the earlier stays."""

    def __init__(self, size: int) -> None:
        self._size, self._arrivals = size, count()
        self._heap: list[tuple[float, int, Any]] = []

    def add(self, rank: float, value: Any) -> None:
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (rank, -next(self._arrivals), value))

    def values(self) -> list[Any]:
        return [value for _, _, value in sorted(self._heap, reverse=True)]
