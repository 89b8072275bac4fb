"""The error for a user's mistake, and the means to say where it lies."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a file, record or setting. The message names the place, the cause and the mend."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        inner_place = re.match(r"(row|line|record|message) \d+: ", str(error))
        raise InputError(f"{place}{', ' if inner_place else ': '}{error}") from None


def quoted(value: object, limit: int = 60) -> str:
    """Show a user's value in a message, shortened and on one line."""
    text = " ".join(str(value).splitlines())
    return f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."'


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or lists the choices where none is near."""
    names = sorted(choices)
    if nearest := difflib.get_close_matches(str(word), names, n=1):
        return f"Did you mean {quoted(nearest[0])}?"
    return f"Choose from: {', '.join(names[:25])}{', ...' if len(names) > 25 else '.'}"
