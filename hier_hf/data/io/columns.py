"""From a table's column names to ours."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...models.common.errors import InputError, quoted, suggest
from ...models.common.records import plain_text
from .reading import Reading


class Columns:
    """Our column names, each with the other names that it goes by, and with the user's `data.columns` on top.

    The other names come in ranks, and one of a later rank counts only where the table has none of an earlier.
    Names match whatever their case, spaces, hyphens and underscores.
    """

    def __init__(self, aliases: Mapping[str, Sequence[Sequence[str]]], reading: Reading) -> None:
        for ours in reading.options.columns:
            if ours not in aliases:
                raise InputError(
                    f"data.columns maps our names to yours, and we have no {quoted(ours)}. {suggest(ours, aliases)}"
                )
        self._aliases = {
            ours: [[_key(name) for name in rank] for rank in [[ours], *ranks]] for ours, ranks in aliases.items()
        }
        self._asked = reading.options.columns
        self._chosen = {**reading.usual_columns, **self._asked}
        self._known = set(map(_key, self._chosen.values()))
        self._known |= {key for ranks in self._aliases.values() for rank in ranks for key in rank}
        self._matches: dict[tuple[str, ...], dict[str, str]] = {}

    def count_known(self, names: Iterable[object]) -> int:
        return sum(_key(name) in self._known for name in names)

    def require_asked(self, names: Iterable[str]) -> None:
        """Refuse a table that lacks a column named in `data.columns`."""
        names = list(names)
        for theirs in self._asked.values():
            if _key(theirs) not in map(_key, names):
                raise InputError(f"data.columns names {quoted(theirs)}, which is no column. {suggest(theirs, names)}")

    def pick(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The cells of `row` under our names. A column that is there but empty gives None."""
        names = tuple(row)
        if names not in self._matches:
            self._matches[names] = self._match(names)
        return {ours: None if row[theirs] == "" else row[theirs] for ours, theirs in self._matches[names].items()}

    def unread(self, row: Mapping[str, Any]) -> list[str]:
        return [name for name in row if _key(name) not in self._known]

    def _match(self, names: tuple[str, ...]) -> dict[str, str]:
        by_key = {_key(name): name for name in names}
        match = {ours: by_key[_key(theirs)] for ours, theirs in self._chosen.items() if _key(theirs) in by_key}
        free = {key: name for key, name in by_key.items() if name not in match.values()}
        for ours, ranks in self._aliases.items():
            if ours in match:
                continue
            found = next(filter(None, ([free[key] for key in rank if key in free] for rank in ranks)), [])
            if len(found) > 1:
                raise InputError(
                    f"columns {quoted(found[0])} and {quoted(found[1])} could both be the {ours}. "
                    f"Choose with --set 'data.columns.{ours}={found[0]}'."
                )
            match.update(dict.fromkeys([ours], found[0]) if found else {})
        return match


def missing_column(ours: str, row: Mapping[str, Any]) -> InputError:
    return InputError(
        f"there is no {ours} column among {', '.join(map(quoted, row))}. Name it with --set data.columns.{ours}=NAME, "
        "or in Python with columns=. Do so for each column that we do not know by its name."
    )


def _key(name: object) -> str:
    return re.sub(r"[\s_-]+", "", plain_text(name)).casefold()
