"""From what the user names (a file, a folder, standard input, a Hub data set) to unchecked records."""

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import datasets
import pandas

from ...models.common.errors import InputError, at_place, located, quoted, suggest
from .reading import Format, Reading, WithPlace
from .rows import within
from .source import Source
from .tables import dataset_rows, pandas_rows

Location: TypeAlias = str | os.PathLike[str] | datasets.Dataset | pandas.DataFrame

_HUB_ID = re.compile(r"(?P<repo>[\w.-]+/[\w.-]+)(:(?P<config>[^:]+)(?=:))?(:(?P<split>[^:]+))?")
_FILE_SUFFIX = re.compile(
    r".*\.(csv|tsv|txt|jsonl?|xml|xlsx|parquet|gz|seg|raw|gold|md|html?|nxml|tex|pdf)", flags=re.IGNORECASE
)
_NOT_DATA = re.compile(r"[.~].*|__MACOSX|thumbs\.db|desktop\.ini", flags=re.IGNORECASE)
_NOTES = re.compile(r"(readme|licen[cs]e|sources)(\.\w+)?|(?-i:README|LICEN[CS]E)[.-].*", flags=re.IGNORECASE)


def read_location(location: Location, formats: Sequence[Format], reading: Reading, split: str) -> Iterator[WithPlace]:
    """Every record at `location`, with its file and place. A Hub id that names no split means `split`."""
    read_rows = next(layout.read_rows for layout in formats if layout.read_rows)
    if isinstance(location, datasets.Dataset):
        yield from read_rows(dataset_rows(location, location.features, reading, location.data.schema), reading)
        return
    if isinstance(location, pandas.DataFrame):
        yield from read_rows(pandas_rows(location, reading), reading)
        return
    name = os.fspath(location)
    if is_hub_id(name):
        with located(name):
            dataset = _load_from_hub(name, split, reading.options.streaming)
            for place, record in read_rows(dataset_rows(dataset, dataset.features, reading), reading):
                yield within(name, place), record
        return
    files = [Path(name)] if name == "-" else _record_files(name, formats, reading)
    for folder, paths in groupby(files, key=lambda path: path.parent):
        parts: dict[Any, list[Any]] = {}
        for path in paths:
            for join, place, record in _read_file(path, Path(name), formats, reading):
                if join is None or isinstance(record, InputError):
                    yield place, record
                else:
                    parts.setdefault(join, []).append(record)
        for join, members in parts.items():
            yield str(folder), join(folder.resolve().name, members, reading)


def _record_files(name: str, formats: Sequence[Format], reading: Reading) -> list[Path]:
    files = files_at(name)
    if not Path(name).is_dir():
        return files
    notes = {file for file in files if _NOTES.fullmatch(file.name)}
    parts = {part for layout in formats if layout.parts for part in layout.parts(files)} - notes
    reading.counts += Counter(
        {"notes such as README, not read": len(notes), "files that are part of another": len(parts)}
    )
    if not (kept := [file for file in files if file not in notes and file not in parts]):
        raise InputError(f"{name}: the folder holds no data files.")
    return kept


def _read_file(path: Path, named: Path, formats: Sequence[Format], reading: Reading) -> Iterator[tuple[Any, str, Any]]:
    """Each record, after its format's `join` and its place. One file of many may be skipped, if it fails at once."""
    is_stdin, options, started = path == Path("-"), reading.options, False
    name = "standard input" if is_stdin else str(path)
    file = reading.saved_stdin if is_stdin else path
    try:
        with nullcontext(sys.stdin.buffer) if file is None else file.open("rb") as stream:
            source = Source(name, stream, options.encoding, options.max_file_bytes, options.max_depth)
            source.subfolders = path.parent.relative_to(named).parts if named in path.parents else ()
            if not (source.is_binary or source.encoding.startswith("utf") or options.encoding):
                reading.counts[
                    f"files that are not UTF-8, read by a guess as {source.encoding} (data.encoding sets another)"
                ] += 1
            layout = _choose_format(source, formats, reading)
            if source.is_pdf and layout.name != "pdf":
                raise InputError("it is a PDF, and those are read as papers only. Give its text.")
            for place, record in layout.read(source, reading):
                started = True
                yield layout.join, within(name, place), record
    except MemoryError:
        raise InputError(f"{name}: it does not fit in memory. Split it, or lower data.max_file_bytes.") from None
    except InputError as error:
        if started or path == named:
            raise at_place(name, error) from None
        yield None, name, error


def is_hub_id(name: str) -> bool:
    """Whether `name` reads as OWNER/NAME[:CONFIG][:SPLIT], and not as a path, even a mistyped one."""
    match = _HUB_ID.fullmatch(name)
    return bool(match and not Path(match["repo"]).parent.exists() and not _FILE_SUFFIX.fullmatch(name))


def paths_at(path: Path) -> list[Path]:
    """The path itself if it exists, or else those that its stars match."""
    if path.exists():
        return [path]
    pattern = "*".join(map(glob.escape, re.split(r"\*+", str(path))))
    return sorted(map(Path, glob.glob(pattern)))  # noqa: PTH207


def files_at(name: str) -> list[Path]:
    """The file itself, those that a pattern matches, or the data files under a folder, by name."""
    path = Path(name)
    if not path.exists():
        if matches := paths_at(path):
            return [match for match in matches if match.is_file()]
        siblings = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{name}: there is no such file or folder. {suggest(path.name, siblings) if siblings else ''}")
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(map(_NOT_DATA.fullmatch, file.relative_to(path).parts))
    ]


def _choose_format(source: Source, formats: Sequence[Format], reading: Reading) -> Format:
    by_name = {layout.name: layout for layout in formats}
    if (asked := reading.options.format) is not None:
        if asked not in by_name:
            raise InputError(f"data.format cannot be {quoted(asked)}. {suggest(asked, by_name)}")
        return by_name[asked]
    for layout in formats:
        if layout.recognises(source, reading):
            return layout
    raise InputError(f"its layout is none that we know. Set data.format to one of: {', '.join(by_name)}.")


def _load_from_hub(name: str, split: str, streaming: bool) -> datasets.Dataset | datasets.IterableDataset:
    match = _HUB_ID.fullmatch(name)
    assert match is not None
    try:
        return datasets.load_dataset(match["repo"], match["config"], split=match["split"] or split, streaming=streaming)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"there is no such file, and no such Hub data set could be loaded ({str(error).splitlines()[0]}). "
            "Give a path, or OWNER/NAME[:CONFIG][:SPLIT]."
        ) from error
