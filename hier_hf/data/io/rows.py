"""A table's rows as the user wrote them, carried beside the records so that results can be put next to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Row(NamedTuple):
    """
    Args:
        number: Its place in the whole input, from 0. A header is not counted.
        cells: The user's own values, by column.
        turn: Where the row is one message of a conversation, that message's index.
    """

    number: int
    cells: dict[str, Any]
    turn: int | None = None


class RowPlace(str):
    """The words for a record's place, such as "row 14", with the rows that the record was made from."""

    rows: Sequence[Row]


def place_with(words: str, rows: Sequence[Row]) -> str:
    if not rows:
        return words
    place = RowPlace(words)
    place.rows = rows
    return place


def rows_at(place: str) -> Sequence[Row]:
    return place.rows if isinstance(place, RowPlace) else ()


def within(file_name: str, place: str) -> str:
    """The place with its file's name in front."""
    return place_with(f"{file_name}, {place}" if place else file_name, rows_at(place))


def distinct_names(header: Sequence[object]) -> list[str]:
    """A header's names, where a repeated one gets a number: "note", "note.1"."""
    names: dict[str, None] = {}
    for name in map(str, header):
        numbered = (f"{name}.{number}" for number in range(1, len(header) + 1))
        names[next(one for one in numbered if one not in names) if name in names else name] = None
    return list(names)
