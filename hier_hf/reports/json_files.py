"""Writing JSON."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def write_json(path: Path, value: Any) -> None:
    """The file is there whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path)
    partial.write_text(json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n", encoding="utf-8")
    partial.replace(path)


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def json_line(value: Any) -> str:
    return encodable(json.dumps(value, ensure_ascii=False, default=str)) + "\n"


def encodable(text: str) -> str:
    """Half a surrogate pair, as an id or a file's name may hold, becomes JSON's escape for it."""
    return text.encode(errors="backslashreplace").decode()


def write_json_lines(path: Path, values: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(json_line, values))
