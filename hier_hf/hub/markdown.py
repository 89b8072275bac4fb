"""Markdown in which a user's text stays text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..models.common.errors import printable

# An underscore inside a word is no emphasis, and is left as it is so that names stay readable in the source.
_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#!]|(?<![^\W_])_|_(?![^\W_])")


def escape(value: object) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], printable(" ".join(str(value).split())))


def interval_text(interval: Mapping[str, Any], signed: bool = False) -> str:
    """In percent: "84.1 (81.7 to 86.3)"."""
    value, low, high = (format(100 * interval[key], "+.1f" if signed else ".1f") for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def cell_text(value: object) -> str:
    """A float is a fraction, and is shown in percent."""
    return f"{100 * value:.1f}" if isinstance(value, float) else printable(str(value))


def table(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [map(escape, columns), ["---"] * len(columns)]
    lines += [[escape(cell_text(row.get(column, ""))) for column in columns] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
