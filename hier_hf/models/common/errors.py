"""The error for a user's mistake, and the means to say where it lies."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TypeVar

_Error = TypeVar("_Error", bound=type[Exception])


def _one_in_process(error: _Error) -> _Error:
    """Each saved model has a copy of this file. All get the class that was made first, so one `except` serves."""
    shared = sys.modules.setdefault("_hier_hf_errors", ModuleType("_hier_hf_errors"))
    return vars(shared).setdefault(error.__name__, error)


@_one_in_process
class InputError(ValueError):
    """A mistake in a file, record or setting. The message names the place, the cause and the mend."""


@_one_in_process
class EmptyRecord(InputError):
    """A record without text. Training refuses it, and prediction from a file or a table gives it an empty result."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise at_place(place, error) from None


def at_place(place: str, error: InputError) -> InputError:
    """A row that the error names itself is more exact than the one at which its record starts, and stands in for it."""
    if not (inner := re.match(r"(row|line|record|message) \d+: ", str(error))):
        return type(error)(f"{place}: {error}")
    outer = re.sub(rf"(^|, ){inner[1]} \d+$", "", place)
    return type(error)(f"{outer}, {error}" if outer else str(error))


def quoted(value: object, limit: int = 60) -> str:
    """Show a user's value in a message, shortened and on one line."""
    text = printable(" ".join(str(value).splitlines()))
    return f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."'


def printable(text: str) -> str:
    """With control characters spelt out, so that a terminal does not act on them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or lists the choices where none is near."""
    names = sorted(choices)
    if nearest := difflib.get_close_matches(str(word), names, n=1):
        return f"Did you mean {quoted(nearest[0])}?"
    listed = " ".join(", ".join(names[:25]).splitlines())
    return f"Choose from: {listed}{', ...' if len(names) > 25 else '.'}"
