"""A file that is one document: Word, PDF, e-mail, captions, HTML, Markdown or plain text."""

from collections.abc import Iterator

from ....models.common.errors import InputError, quoted
from ....models.common.records import Record
from ...io.reading import FALLBACK, Format, Reading, WithPlace
from ...io.source import Source
from ..running_text import text_format

_SPLIT_FOLDERS = ("train", "test", "validation", "dev")


def _document(text: str, source: Source, reading: Reading) -> Record:
    """In a folder of folders, the one that holds the file is its label."""
    label = source.subfolders[0] if source.subfolders else None
    if reading.with_labels and len(source.subfolders) > 1 and label in _SPLIT_FOLDERS:
        raise InputError(f"its folder {quoted(label)} is a split, not a class. Give that folder itself.")
    return {"text": text, "label": label}


def _read_text(source: Source, reading: Reading) -> Iterator[WithPlace]:
    yield "", {"id": source.file_name, **_document(source.record_text(), source, reading)}


PDF, WORD, EMAIL, CAPTIONS, HTML, MARKDOWN = (
    text_format(name, _document) for name in ("pdf", "word", "email", "captions", "html", "markdown")
)
TEXT = Format("text", lambda source, reading: True, _read_text, order=FALLBACK)
