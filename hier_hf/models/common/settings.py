"""Checks of settings against the typed fields that receive them."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin

from huggingface_hub.dataclasses import type_validator

from .errors import InputError, quoted, suggest


def check_names(settings: Mapping[str, Any], known: Collection[str]) -> None:
    for name in settings:
        if name not in known:
            raise InputError(f"there is no setting {quoted(name)}. {suggest(name, known)}")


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
        raise InputError(f"{name} cannot be {quoted(value)}. {suggest(value, get_args(expected))}")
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
