"""Text to JSON values, whether it is one value or one on each line."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import regex  # For possessive quantifiers, which `re` has only from Python 3.11.

from ...models.common.errors import InputError
from .reading import LocatedRecord, ReadContext, by_line, converted
from .source import Source

# JSON that was copied from Markdown has a fence round it.
_FENCE = r"\s*+```\w*+\s*+"
_JSON_START = regex.compile(rf"""(?:{_FENCE})?\s*+(\{{\s*+["}}]|\[\s*+[{{\["\]])""")
_RECORD_START = regex.compile(rf'''(?:{_FENCE})?\s*+(\[\s*+)?\{{\s*+"''')


def is_json(source: Source) -> bool:
    return bool(_JSON_START.match(source.head)) or source.suffix in (".json", ".jsonl")


def starts_with_record(source: Source) -> bool:
    return bool(_RECORD_START.match(source.head))


def has_keys(*keys: str) -> Callable[[Source, ReadContext], bool]:
    """A layout's `recognises`, for JSON that has all of `keys` near its start."""
    return has_pattern(*(rf'(?<!\\)"{key}"\s*:' for key in keys))


def has_pattern(*patterns: str) -> Callable[[Source, ReadContext], bool]:
    """A layout's `recognises`, for JSON in which all of `patterns` are found near its start."""
    return lambda source, reading: is_json(source) and all(regex.search(one, source.head) for one in patterns)


def first_line_has(pattern: str) -> Callable[[Source, ReadContext], bool]:
    """A layout's `recognises`, for text that is not JSON."""
    return lambda source, reading: (
        not is_json(source) and any(regex.search(pattern, line) for line in source.head_lines[:1])
    )


def read_shaped_json(source: Source, layout: str, convert: Callable[[Any], Any]) -> Iterator[LocatedRecord]:
    """`convert` of each JSON item. An item of another shape is the user's mistake, and is reported as one."""

    def shaped(item: Any) -> Any:
        try:
            return convert(item)
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise InputError(
                f"it does not have the shape of {layout} ({error!r}). Export it again, or if it is not that, "
                "set data.format=table."
            ) from None

    return converted(read_json(source), shaped)


def read_listed_json(source: Source, layout: str, convert: Callable[[Any], Iterable[Any]]) -> Iterator[LocatedRecord]:
    """As `read_shaped_json`, where each item holds several things."""
    for place, found in read_shaped_json(source, layout, lambda item: list(convert(item))):
        yield from ((place, one) for one in (found if isinstance(found, list) else [found]))


def read_json(source: Source) -> Iterator[LocatedRecord]:
    """The values of JSON lines, or the items of one JSON array."""
    if not (top := [line.strip() for line in source.head_lines if not regex.fullmatch(_FENCE, line)]):
        return
    if _are_lines(top):
        lines = ((place, line) for place, line in by_line(source) if not regex.fullmatch(_FENCE, line))
        yield from converted(lines, lambda line: _parse(line, source))
        return
    text = regex.sub(r"\A(\s*+)```\w*+", r"\1", source.whole_text()).rstrip().removesuffix("```")
    value = _parse(text, source)
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in ("data", "records", "rows"):
        value = next(iter(value.values()))
    for index, item in enumerate(value if isinstance(value, list) else [value]):
        yield f"record {index}", item


def _are_lines(top: list[str]) -> bool:
    """JSON lines close their first value on the first line, though that may be broken, or run on past the head."""
    if top[0].startswith('{"') and (
        len(top[0]) > 60_000 or (len(top) > 1 and top[1][0] + top[1][-1] == "{}" and top[0][-1] not in "[,:")
    ):
        return True
    return len(top) > 1 and top[0].endswith(("}", "]"))


def _parse(text: str, source: Source) -> Any:
    try:
        value = json.loads(text, parse_constant=lambda name: _missing_number(name, source))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}" if "\n" in text else "it"
        raise InputError(f"{line} is not valid JSON ({error.msg}, column {error.colno}). Correct it.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply or holds a huge number. Simplify it.") from None
    if text.count("[") + text.count("{") > source.max_depth:
        source.check_depth([value] if isinstance(value, dict | list) else [], _containers_in)
    return value


def _missing_number(name: str, source: Source) -> float | None:
    if name != "NaN":
        return float(name)
    source.counts["values NaN, read as missing"] += 1
    return None


def _containers_in(value: Any) -> list[Any]:
    return [item for item in (value.values() if isinstance(value, dict) else value) if isinstance(item, dict | list)]
