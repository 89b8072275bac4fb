"""Text to JSON values, whether it is one value or one on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..models.common.errors import InputError
from .reading import Placed, by_line, converted
from .source import Source

# JSON that was copied from Markdown has a fence round it.
_FENCE = r"\s*+```\w*+\s*+"
_JSON_START = re.compile(rf"""(?:{_FENCE})?\s*+(\{{\s*+["}}]|\[\s*+[{{\["\]])""")
_RECORD_START = re.compile(rf'''(?:{_FENCE})?\s*+(\[\s*+)?\{{\s*+"''')


def is_json(source: Source) -> bool:
    return bool(_JSON_START.match(source.head)) or source.suffix in (".json", ".jsonl")


def starts_with_record(source: Source) -> bool:
    return bool(_RECORD_START.match(source.head))


def read_json(source: Source) -> Iterator[Placed]:
    """The values of JSON lines, or the items of one JSON array."""
    if not (top := [line.strip() for line in source.head_lines if not re.fullmatch(_FENCE, line)]):
        return
    if _are_lines(top):
        lines = ((place, line) for place, line in by_line(source) if not re.fullmatch(_FENCE, line))
        yield from converted(lines, lambda line: _parse(line, source))
        return
    text = re.sub(r"\A(\s*+)```\w*+", r"\1", source.whole_text()).rstrip().removesuffix("```")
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
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}" if "\n" in text else "it"
        raise InputError(f"{line} is not valid JSON ({error.msg}, column {error.colno}). Correct it.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply or holds a huge number. Simplify it.") from None
    if text.count("[") + text.count("{") > source.max_depth:
        source.check_depth([value] if isinstance(value, dict | list) else [], _containers_in)
    return value


def _containers_in(value: Any) -> list[Any]:
    return [item for item in (value.values() if isinstance(value, dict) else value) if isinstance(item, dict | list)]
