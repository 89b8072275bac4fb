"""From a table's column names to ours."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import islice
from typing import Any

from ...models.common.errors import InputError, did_you_mean, quoted
from ...models.common.records import UNSPACED, plain_text
from .reading import ReadContext

_LISTED_NAMES = 30
_TEXTS = ("text", "context", "messages", "sections")
_LOOKS_LIKE = {
    "label": r"label|class|categor|sentiment|polarity|emotion|intent|topic|annotation|choice|rating|stars|^tags?$"
    r"|(^|dialog|dialogue|speech)acts?$",
    "aspects": r"aspect|^spans?$|entities|annotation|triplet|^targets?$",
    "speaker": r"speaker|author|sender|^user|^from|^name$|^who$|person|participant|^nick|caller|^agent|character|^role",
    "time": r"time(?!nt|zone)|(?<!up)(?<!candi)(?<!vali)date|^ts$|^sent$|^when$"
    r"|(created|sent|posted)(at|on|utc)?$|^start$",
    "reply_to": r"^(in)?repl(y|ies)to|^parent(?!text)|^quoted",
    "answer": r"answer|label|target",
    "summary": r"summar|abstract|highlight|tldr|target",
}


class Columns:
    """Our column names, each with the other names that it goes by, and with the user's `data.columns` on top.

    The other names come in ranks, and one of a later rank counts only where the table has none of an earlier.
    Names match whatever their case, spaces, points, hyphens and underscores. One of the user's may be a path into
    nested JSON, such as `snippet.text`.
    """

    def __init__(self, aliases: Mapping[str, Sequence[Sequence[str]]], reading: ReadContext) -> None:
        for ours in reading.options.columns:
            if ours not in aliases:
                raise InputError(
                    f"data.columns maps our names to yours, and we have no {quoted(ours)}. "
                    + did_you_mean(ours, aliases)
                )
        self._aliases = {
            ours: [[column_key(name) for name in rank] for rank in [[ours], *ranks]] for ours, ranks in aliases.items()
        }
        self._asked, given = reading.options.columns, {**reading.usual_columns, **reading.options.columns}
        self._chosen = {ours: theirs for ours, theirs in given.items() if isinstance(theirs, str)}
        self._texts = [] if "text" in self._chosen else list(map(str, given.get("text", [])))
        for ours in (ours for ours in given.keys() - self._chosen.keys() if ours != "text" or "aspect" not in aliases):
            raise InputError(
                f"data.columns.{ours} takes one name. Only the text of reviews may lie in several columns."
            )
        self._paths = {ours: theirs.split(".") for ours, theirs in self._chosen.items() if "." in theirs}
        self._reading = reading
        self._known = set(map(column_key, [*self._chosen.values(), *self._texts]))
        self._known |= {key for ranks in self._aliases.values() for rank in ranks for key in rank}
        self._matches: dict[tuple[str, ...], dict[str, str]] = {}

    def count_known(self, names: Iterable[object]) -> int:
        return sum(column_key(name) in self._known for name in names)

    def knows_text(self, names: Iterable[str]) -> bool:
        texts = [*self._texts, *(self._chosen[ours] for ours in _TEXTS if ours in self._chosen)]
        keys = [key for ours in _TEXTS for rank in self._aliases.get(ours, []) for key in rank]
        return not set(map(column_key, texts or keys)).isdisjoint(map(column_key, names))

    def several_texts(self, row: Mapping[str, Any]) -> list[str]:
        """The row's own names for the columns that `data.columns.text` lists."""
        if self._texts:
            self.require_asked(row)
        return [name for asked in self._texts for name in row if column_key(name) == column_key(asked)]

    def require_asked(self, names: Iterable[str]) -> None:
        """Refuse a table that lacks a column named in `data.columns`."""
        names = list(names)
        for theirs in (name for own in self._asked.values() for name in ([own] if isinstance(own, str) else own)):
            if column_key(theirs) not in map(column_key, names) and theirs.partition(".")[0] not in names:
                raise InputError(
                    f"there is no column {quoted(theirs)} (data.columns names it). {did_you_mean(theirs, names)}"
                )

    def pick(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The cells of `row` under our names. A column that is there but empty gives None."""
        picked = {ours: row[theirs] for ours, theirs in self.names_in(row).items()}
        for ours, path in self._paths.items():
            if path[0] in row and ".".join(path) not in row:
                picked[ours] = reduce(_inner_cell, path, row)
        return {ours: None if isinstance(cell, str) and not cell else cell for ours, cell in picked.items()}

    def names_in(self, row: Mapping[str, Any]) -> dict[str, str]:
        """The row's own name for each of our columns that it has."""
        if (names := tuple(row)) not in self._matches:
            self._matches[names] = self._match(names)
        return self._matches[names]

    def is_asked(self, ours: str) -> bool:
        return ours in self._chosen

    def unread(self, row: Mapping[str, Any]) -> list[str]:
        return [name for name in row if column_key(name) not in self._known]

    def note_unread(self, row: Mapping[str, Any], cells: Mapping[str, Any], *ours: str) -> None:
        """Count a filled cell that looks like one of the columns `ours`, where `cells` has none of that name."""
        for name in ours:
            if name in cells or (name in ("label", "aspects", "answer", "summary") and not self._reading.with_labels):
                continue
            for theirs in _looking_like(name, tuple(row), tuple(self.names_in(row).values()))[:1]:
                if row[theirs] not in (None, "", [], {}):
                    self._reading.counts[
                        f"rows whose {quoted(theirs)} is not read (data.columns.{name} can name it)"
                    ] += 1

    def _match(self, names: tuple[str, ...]) -> dict[str, str]:
        by_key = {column_key(name): name for name in names}
        match = {
            ours: by_key[column_key(theirs)] for ours, theirs in self._chosen.items() if column_key(theirs) in by_key
        }
        free = {key: name for key, name in by_key.items() if name not in match.values()}
        for ours, ranks in self._aliases.items():
            if ours in match or (ours in self._paths and self._paths[ours][0] in names):
                continue
            found = next(filter(None, ([free[key] for key in rank if key in free] for rank in ranks)), [])
            if len(found) > 1:
                raise InputError(
                    f"columns {quoted(found[0])} and {quoted(found[1])} could both be the {ours}. "
                    f"Choose with --set 'data.columns.{ours}={found[0]}'."
                )
            if found:
                match[ours] = found[0]
        return match


def is_prose(cells: Sequence[Any]) -> bool:
    """Whether a column holds what people wrote, as against names, dates, or choices from a list."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    words = [word for text in texts for word in text[:500].split()]
    running = sum(
        len(word) // 2 if UNSPACED.search(word) else word[0].isalpha() and not word[0].isupper() for word in words
    )
    return running >= max(1, 1.3 * len(texts), 0.4 * len(words)) and len(set(texts)) > min(len(texts) / 2, 12)


def missing_column(ours: str, row: Mapping[str, Any], other_mend: str = "") -> InputError:
    names = list(islice(_nested_names(row), _LISTED_NAMES + 1))
    listed = ", ".join(map(quoted, names[:_LISTED_NAMES])) + (", ..." if len(names) > _LISTED_NAMES else "")
    return InputError(
        f"there is no {ours} column among {listed}. Name it with --set data.columns.{ours}=NAME, "
        f"or in Python with columns=. {other_mend or 'Do so for each column that we do not know by its name.'}"
    )


def _inner_cell(cell: Any, name: str) -> Any:
    return cell.get(name) if isinstance(cell, Mapping) else None


def _nested_names(row: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    for name, cell in row.items():
        is_nested = depth and isinstance(cell, dict) and cell
        yield from (f"{name}.{inner}" for inner in _nested_names(cell, depth - 1)) if is_nested else [name]


@lru_cache(1024)
def _looking_like(ours: str, names: tuple[str, ...], read: tuple[str, ...]) -> list[str]:
    return [name for name in names if name not in read and re.search(_LOOKS_LIKE[ours], column_key(name))]


@lru_cache(4096, typed=True)
def column_key(name: object) -> str:
    return re.sub(r"[\s_.-]+", "", plain_text(name)).casefold()
