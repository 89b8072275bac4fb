"""The columns of a table of results: the user's own, then ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any

import pyarrow

_ARROW_TYPES = {
    bool: pyarrow.bool_(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    datetime: pyarrow.timestamp("us"),
    date: pyarrow.date32(),
    time: pyarrow.time64("us"),
}
_EXACT_IN_A_FLOAT = 2**53


@dataclass
class Column:
    """`declared` is its type in a typed input, such as Parquet. Otherwise the type follows from the values seen."""

    name: str
    declared: pyarrow.DataType | None = None
    _kinds: set[type] = field(default_factory=set)
    _largest: int = 0

    def see(self, value: Any) -> None:
        if getattr(value, "tzinfo", None):
            self._kinds.add(str)
        elif value is not None:
            self._kinds.add(datetime if isinstance(value, datetime) else type(value))
        if type(value) is int:
            self._largest = max(self._largest, abs(value))

    @property
    def arrow_type(self) -> pyarrow.DataType:
        """Text, unless one type holds every value exactly."""
        if self.declared is not None:
            return self.declared
        if self._kinds == {int, float} and self._largest <= _EXACT_IN_A_FLOAT:
            return pyarrow.float64()
        is_uniform = len(self._kinds) == 1 and self._largest < 2**63
        return _ARROW_TYPES.get(next(iter(self._kinds)), pyarrow.string()) if is_uniform else pyarrow.string()


class Layout:
    """Where a name of ours is taken by one of the user's columns, ours gets the prefix `predicted_`."""

    def __init__(self, theirs: Iterable[Column], ours: Mapping[str, type]) -> None:
        self.theirs = list(theirs)
        self.ours: dict[str, Column] = {}
        taken = {column.name for column in self.theirs}
        for key, kind in {"row": int, **ours, "error": str}.items():
            name = key
            while name in taken:
                name = f"predicted_{name}"
            self.ours[key] = Column(name, _ARROW_TYPES.get(kind, pyarrow.string()))

    @property
    def columns(self) -> list[Column]:
        return [*self.theirs, *self.ours.values()]

    def line(self, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
        """One line of the table, by column name. A cell of ours that has no value is left out."""
        return {**theirs, **{column.name: ours[key] for key, column in self.ours.items() if ours.get(key) is not None}}
