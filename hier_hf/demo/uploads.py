"""A visitor's text or files, as files in a folder of their own."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..data.formats.column_names import columns_of
from ..data.io.columns import is_prose
from ..data.io.reading import ReadContext
from ..data.io.source import Source
from ..data.io.tables import read_table
from ..models.common.errors import InputError
from ..runs.pool import MAX_CHARACTERS
from ..tasks.tab import Request, Tab

MAX_UPLOAD_BYTES = 10 * 1024**2
_TABLES, _SAMPLED_ROWS = (".csv", ".tsv", ".xlsx", ".parquet"), 50


class Upload(NamedTuple):
    """`path` lies in `scratch`, a folder that holds nothing of any other visitor's."""

    scratch: Path
    path: Path
    format: str | None = None

    def unnamed(self, text: str) -> str:
        """`text` without the server's own path."""
        return text.replace(str(self.scratch / "_")[:-1], "")


@contextmanager
def saved_upload(tab: Tab, request: Request) -> Iterator[Upload]:
    with tempfile.TemporaryDirectory() as scratch:
        upload = _copied(request.files, Path(scratch)) if request.files else _written(tab, request, Path(scratch))
        try:
            yield upload
        except InputError as error:
            raise InputError(upload.unnamed(str(error))) from None


def table_columns(files: Sequence[str], record_kind: str) -> tuple[list[str], dict[str, str]]:
    """The columns that all the uploaded tables have, and which of them is each of ours. Any other upload has none."""
    if not files or not all(file.lower().endswith(_TABLES) for file in files):
        return [], {}
    (header, known), *others = (_columns_of(file, record_kind) for file in files)
    shared = [name for name in header if all(name in own for own, _ in others)]
    return shared, {ours: theirs for ours, theirs in known.items() if theirs in shared}


def _columns_of(file: str, record_kind: str) -> tuple[list[str], dict[str, str]]:
    """Where no name tells which column holds the text, that with the most letters of prose is proposed."""
    reading, rows, known = ReadContext(), [], dict[str, str]()
    columns = columns_of(record_kind, reading)
    with suppress(InputError), Path(file).open("rb") as stream:  # A run says what is wrong with the file.
        found = read_table(Source(file, stream, max_bytes=MAX_UPLOAD_BYTES), columns, reading)
        rows = [row for _, row in islice(found, _SAMPLED_ROWS) if isinstance(row, dict)]
        known = columns.names_in(rows[0]) if rows else {}
    if not rows or known.keys() & {"messages", "paragraphs"}:
        return [], {}
    cells = {name: [row.get(name) or "" for row in rows] for name in rows[0]}
    prose = [name for name in cells if is_prose(cells[name])]
    if record_kind == "reviews" and len(prose) > 1:  # With none named, all are read.
        return list(cells), known
    return list(cells), {
        "text": max(
            prose or cells,
            key=lambda name: sum(map(str.isalpha, " ".join(one for one in cells[name] if isinstance(one, str)))),
        ),
        **known,
    }


def _written(tab: Tab, request: Request, scratch: Path) -> Upload:
    if not request.text.strip():
        raise InputError("there is nothing to read. Type a text, choose an example, or give a file.")
    if len(request.text) > MAX_CHARACTERS:
        raise InputError(f"the text has more than {MAX_CHARACTERS:,} characters. Give a part of it.")
    name, content, layout = tab.typed(request)
    (scratch / name).write_bytes(content.encode(errors="replace"))
    return Upload(scratch, scratch / name, layout)


def _copied(files: Sequence[str], scratch: Path) -> Upload:
    paths = list(map(Path, files))
    if sum(path.stat().st_size for path in paths) > MAX_UPLOAD_BYTES:
        raise InputError(f"the files have more than {MAX_UPLOAD_BYTES // 1024**2} MB together. Give some of them.")
    for name in (name for name, count in Counter(path.name for path in paths).items() if count > 1):
        raise InputError(f"two of the files are named {name}. Remove or rename one.")
    if len(paths) == 1:
        return Upload(scratch, Path(shutil.copyfile(paths[0], scratch / paths[0].name)))
    (folder := scratch / "your files").mkdir()
    for path in paths:
        shutil.copyfile(path, folder / path.name)
    return Upload(scratch, folder)
