"""From what the user names (a file, a folder, an archive, standard input, a Hub data set) to unchecked records."""

import glob
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import datasets
import pandas

from ...models.common.errors import InputError, at_place, did_you_mean, located, quoted
from .hub_data import is_hub_id, load_from_hub
from .reading import Format, LocatedRecord, Place, ReadContext, within
from .source import Source
from .tables import dataset_rows, pandas_rows

Location: TypeAlias = str | os.PathLike[str] | datasets.Dataset | pandas.DataFrame

_NOT_DATA = re.compile(r"[.~].*|.*(~|\.bak|\.orig)|#.*#|__MACOSX|thumbs\.db|desktop\.ini", flags=re.IGNORECASE)
_NOTES = re.compile(r"(readme|licen[cs]e|sources)(\.\w+)?|(?-i:README|LICEN[CS]E)[.-].*", flags=re.IGNORECASE)
_TABLE = re.compile(r"\.(csv|tsv|jsonl?|parquet|arrow|xlsx)(\.\w+)?$", flags=re.IGNORECASE)

MEDIA_SUFFIXES = frozenset(
    ".jpg .jpeg .png .gif .webp .heic .bmp .tif .tiff .ico .tgs .mp3 .m4a .aac .ogg .opus .wav .amr .flac .mp4 .mov "  # noqa: SIM905
    ".webm .avi .mkv .3gp .vcf".split()
)
_MOST_FILES = 200_000


def read_location(
    location: Location, formats: Sequence[Format], reading: ReadContext, split: str
) -> Iterator[LocatedRecord]:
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
            dataset = load_from_hub(name, split, reading.options.streaming)
            for place, record in read_rows(dataset_rows(dataset, dataset.features, reading), reading):
                yield within(name, place), record
        return
    if name == "-" or not Path(name).is_file():
        yield from _read_files(name, name, formats, reading)
        return
    with ExitStack() as stack:
        with located(name), Path(name).open("rb") as stream:
            source = _source(name, stream, reading)
            folder = stack.enter_context(unpacked(source)) if source.container == "zip" else name
        yield from _read_files(str(folder), name, formats, reading)


def _read_files(name: str, shown: str, formats: Sequence[Format], reading: ReadContext) -> Iterator[LocatedRecord]:
    """Places name `shown` in the stead of `name`, which differs for an archive that was unpacked."""

    def place_of(path: Path) -> str:
        return "standard input" if name == "-" else str(path if name == shown else shown / path.relative_to(name))

    files = [Path(name)] if name == "-" else _record_files(name, shown, formats, reading)
    for folder, paths in groupby(files, key=lambda path: path.parent):
        parts: dict[Any, list[Any]] = {}
        for path in paths:
            for join, place, record in _read_file(path, place_of(path), Path(name), formats, reading):
                if join is None or isinstance(record, InputError):
                    yield place, record
                else:
                    parts.setdefault(join, []).append(record)
        for join, members in parts.items():
            if (record := join(folder.resolve().name, members, reading)) is not None:
                yield place_of(folder), record


def _record_files(name: str, shown: str, formats: Sequence[Format], reading: ReadContext) -> list[Path]:
    files = files_at(name)
    if not Path(name).is_dir():
        return files
    has_notes = not reading.reads_notes or any(_TABLE.search(file.name) for file in files)
    links = sum(path.is_symlink() and path.is_dir() for path in Path(name).rglob("*"))
    reading.counts += Counter({"links to other folders, not followed (give such a folder by itself)": links})
    passed_over = {
        "notes such as README, not read": {file for file in files if has_notes and _NOTES.fullmatch(file.name)},
        "files that are part of another": {part for one in formats if one.parts for part in one.parts(files)},
        "pictures, sounds and films, not read": {file for file in files if file.suffix.lower() in MEDIA_SUFFIXES},
        "side files of an export, not read": {
            side for one in formats if one.side_files for side in one.side_files(files)
        },
    }
    for what, found in passed_over.items():
        kept = [file for file in files if file not in found]
        reading.counts += Counter({what: len(files) - len(kept)})
        files = kept
    if not files:
        raise InputError(f"{shown}: the folder holds no data files.")
    return files


def _source(name: str, stream: Any, reading: ReadContext) -> Source:
    options = reading.options
    source = Source(name, stream, options.encoding, options.max_file_bytes, options.max_depth)
    source.counts, source.max_characters, source.max_messages = (
        reading.counts,
        reading.max_characters,
        reading.max_messages,
    )
    return source


def _read_file(
    path: Path, name: str, named: Path, formats: Sequence[Format], reading: ReadContext
) -> Iterator[tuple[Any, Place, Any]]:
    """Each record, after its format's `join` and its place. One file of many may be skipped, if it fails at once."""
    is_stdin, started = path == Path("-"), False
    file = reading.saved_stdin if is_stdin else path
    try:
        with nullcontext(sys.stdin.buffer) if file is None else file.open("rb") as stream:
            source = _source(name if is_stdin else str(path), stream, reading)
            source.subfolders = path.parent.relative_to(named).parts if named in path.parents else ()
            layout = _choose_format(source, formats, reading)
            for place, record in layout.read(source, reading):
                started = True
                yield layout.join, within(name, place), record
    except MemoryError:
        raise InputError(f"{name}: it does not fit in memory. Split it, or lower data.max_file_bytes.") from None
    except InputError as error:
        if started or path == named:
            raise at_place(name, error) from None
        yield None, name, error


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
        raise InputError(
            f"{name}: there is no such file or folder. {did_you_mean(path.name, siblings) if siblings else ''}"
        )
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(map(_NOT_DATA.fullmatch, file.relative_to(path).parts))
    ]


def _choose_format(source: Source, formats: Sequence[Format], reading: ReadContext) -> Format:
    by_name = {layout.name: layout for layout in formats}
    if (asked := reading.options.format) is not None and asked not in by_name:
        raise InputError(f"data.format cannot be {quoted(asked)}. {did_you_mean(asked, by_name)}")
    if source.container == "zip":
        raise InputError("it is a zip archive. Give its path by itself, or unpack it and give the folder.")
    if source.container:  # No other layout can read it, whatever the user asked for.
        if (name := "table" if source.is_binary_table else source.container) not in by_name:
            raise InputError(
                f"it is a {'PDF' if name == 'pdf' else 'Word file'}. Give a table or JSON with your records."
            )
        return by_name[name]
    if asked is not None:
        return by_name[asked]
    for layout in formats:
        if layout.recognises(source, reading):
            return layout
    raise InputError(
        "it is running text, and no table or JSON. Give a table with a row for each record, or if it is one, set "
        f"data.format to one of: {', '.join(by_name)}."
    )


@contextmanager
def unpacked(source: Source) -> Iterator[Path]:
    """A folder with the archive's files, of which pictures and sounds are left empty. It is gone afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, PurePath(source.name).stem.strip(".") or "archive")
        try:
            with zipfile.ZipFile(source.seekable()) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                if len(members) > _MOST_FILES:
                    raise InputError(f"it holds more than {_MOST_FILES:,} files. Unpack it, and give the folder.")
                for member in members:
                    if PurePath(member.filename).suffix.lower() in MEDIA_SUFFIXES:
                        member.file_size = member.compress_size = member.CRC = 0
                source.check_size(sum(member.file_size for member in members))
                archive.extractall(folder, members)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeError, OverflowError) as error:
            raise InputError(f"the zip archive cannot be unpacked ({error}). Unpack it, and give the folder.") from None
        inside = [path for path in folder.iterdir() if path.name != "__MACOSX"]
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else folder
