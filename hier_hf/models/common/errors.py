"""The error for a user's mistake, and the checks of settings that raise it."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Literal, get_args, get_origin

from huggingface_hub.dataclasses import type_validator


class InputError(ValueError):
    """A mistake in a file, record or setting. The message says where, why, and how to fix it."""


class EmptyRecord(InputError):
    """A record without text. Training refuses it, and prediction from a file or a table gives it an empty result."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise at_place(place, error) from None


def at_place(place: object, error: InputError) -> InputError:
    """A row that the error names itself is more exact than the one at which its record starts, and stands in for it."""
    if not (inner := re.match(r"(row|line|record|message) \d+: ", str(error))):
        return type(error)(f"{place}: {error}" if str(place) else str(error))
    outer = re.sub(rf"(^|, ){inner[1]} \d+$", "", str(place))
    return type(error)(f"{outer}, {error}" if outer else str(error))


def quoted(value: object, limit: int = 60) -> str:
    """Show a user's value in a message, shortened and on one line."""
    text = printable(" ".join(str(value).splitlines()))
    return f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."'


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a terminal does not act on them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or lists the choices where none is near."""
    names = sorted(choices)
    if nearest := difflib.get_close_matches(str(word), names, n=1):
        return f"Did you mean {quoted(nearest[0])}?"
    listed = " ".join(", ".join(names[:25]).splitlines())
    return f"Choose from: {listed}{', ...' if len(names) > 25 else '.'}"


def check_names(settings: Mapping[str, Any], known: Collection[str]) -> None:
    for name in settings:
        if name not in known:
            raise InputError(f"there is no setting {quoted(name)}. {did_you_mean(name, known)}")


def check_settings(settings: Mapping[str, Any], owner: type) -> None:
    """Refuse a name that is no field of the dataclass `owner`, and a value of another type than its field's."""
    types = {field.name: field.type for field in dataclasses.fields(owner) if field.init}
    check_names(settings, types)
    for name, value in settings.items():
        check_type(name, value, types[name])


def check_type(name: str, value: Any, expected: Any) -> None:
    if isinstance(expected, str) or _fits(value, expected) or _fits(_as_floats(value), expected):
        return
    if get_origin(expected) is Literal:
        raise InputError(f"{name} cannot be {quoted(value)}. {did_you_mean(value, get_args(expected))}")
    wanted = expected.__name__ if isinstance(expected, type) else str(expected).replace("typing.", "")
    raise InputError(f"{name} cannot be {quoted(value)}. Give a value of type {wanted}.")


def check_range(owner: object, *names: str, low: float, high: float = float("inf")) -> None:
    """Refuse any of the named attributes that lies outside `low` to `high`, ends included. None passes."""
    for name in names:
        value = getattr(owner, name)
        if value is not None and not low <= value <= high:
            bounds = f"of at least {low}" if high == float("inf") else f"from {low} to {high}"
            raise InputError(f"{name} cannot be {value}. Give a number {bounds}.")


def check_heads(name: str, heads: int, width: int) -> None:
    if width % heads:
        raise InputError(f"{name} cannot be {heads}. Give a number that divides the width, {width}.")


def _fits(value: Any, expected: Any) -> bool:
    try:
        type_validator("value", value, expected)
    except TypeError:
        return False
    return True


def _as_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_floats(item) for key, item in value.items()}
    return float(value) if type(value) is int else value


def require(purpose: str, module: str, packages: str | None = None) -> None:
    """Refuse to go on where an optional library is missing. `packages` is what pip calls it, if that differs."""
    try:
        import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs {module}. Run: pip install {packages or module}") from error
