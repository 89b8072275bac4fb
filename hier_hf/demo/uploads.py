"""A visitor's text or files as a place that the readers take, and the columns of a table among them."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..data.formats.column_names import columns_of
from ..data.io.reading import Reading
from ..data.io.source import Source
from ..data.io.tables import read_table
from ..models.common.errors import InputError
from ..runs.pool import MAX_CHARACTERS, MAX_UPLOAD_BYTES
from .tab import Request, Tab

_TABLES, _SAMPLED_ROWS = (".csv", ".tsv", ".xlsx", ".parquet"), 50


class Place(NamedTuple):
    """`path` lies in `scratch`, a folder that holds nothing of any other visitor's."""

    scratch: Path
    path: Path
    format: str | None = None

    def unnamed(self, text: str) -> str:
        """`text` without the server's own path."""
        return text.replace(str(self.scratch / "_")[:-1], "")


@contextmanager
def placed(tab: Tab, request: Request) -> Iterator[Place]:
    with tempfile.TemporaryDirectory() as scratch:
        place = _copied(request.files, Path(scratch)) if request.files else _written(tab, request, Path(scratch))
        try:
            yield place
        except InputError as error:
            raise InputError(place.unnamed(str(error))) from None


def table_columns(files: Sequence[str], record_kind: str) -> tuple[list[str], dict[str, str]]:
    """The header of a lone table, and which of its names is each of ours. Any other upload has none.

    Where no name tells which column holds the text, that with the longest cells is proposed.
    """
    if len(files) != 1 or not files[0].lower().endswith(_TABLES):
        return [], {}
    reading, rows, known = Reading(), [], dict[str, str]()
    columns = columns_of(record_kind, reading)
    with suppress(InputError), Path(files[0]).open("rb") as stream:  # A run says what is wrong with the file.
        found = read_table(Source(files[0], stream, max_bytes=MAX_UPLOAD_BYTES), columns, reading)
        rows = [row for _, row in islice(found, _SAMPLED_ROWS) if isinstance(row, dict)]
        known = columns.names_in(rows[0]) if rows else {}
    lengths = sum((Counter({name: len(str(cell)) for name, cell in row.items()}) for row in rows), Counter[str]())
    if not lengths or known.keys() & {"messages", "paragraphs"}:
        return [], {}
    return list(rows[0]), {"text": lengths.most_common(1)[0][0], **known}


def _written(tab: Tab, request: Request, scratch: Path) -> Place:
    if not request.text.strip():
        raise InputError("there is nothing to read. Type a text, choose an example, or give a file.")
    if len(request.text) > MAX_CHARACTERS:
        raise InputError(f"the text has more than {MAX_CHARACTERS:,} characters. Give a part of it.")
    name, content, layout = tab.typed(request)
    (scratch / name).write_bytes(content.encode(errors="replace"))
    return Place(scratch, scratch / name, layout)


def _copied(files: Sequence[str], scratch: Path) -> Place:
    paths = list(map(Path, files))
    if sum(path.stat().st_size for path in paths) > MAX_UPLOAD_BYTES:
        raise InputError(f"the files have more than {MAX_UPLOAD_BYTES // 1024**2} MB together. Give some of them.")
    for name in (name for name, count in Counter(path.name for path in paths).items() if count > 1):
        raise InputError(f"two of the files are named {name}. Remove or rename one.")
    if len(paths) == 1:
        return Place(scratch, Path(shutil.copyfile(paths[0], scratch / paths[0].name)))
    (folder := scratch / "files").mkdir()
    for path in paths:
        shutil.copyfile(path, folder / path.name)
    return Place(scratch, folder)
