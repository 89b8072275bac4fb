"""A file that is one document: HTML, Markdown or plain text."""

from collections.abc import Callable, Iterator

from ....models.common.errors import InputError, quoted
from ....models.common.sentences import Block
from ...io.prose import html_blocks, is_html, is_markdown, markdown_blocks
from ...io.reading import FALLBACK, Format, Reading, WithPlace
from ...io.source import Source

_SPLIT_FOLDERS = ("train", "test", "validation", "dev")


def _whole_file(text_of: Callable[[Source], str]) -> Callable[[Source, Reading], Iterator[WithPlace]]:
    """The file is one document. In a folder of folders, the one that holds it is its label."""

    def read(source: Source, reading: Reading) -> Iterator[WithPlace]:
        label = source.subfolders[0] if source.subfolders else None
        if reading.with_labels and len(source.subfolders) > 1 and label in _SPLIT_FOLDERS:
            raise InputError(f"its folder {quoted(label)} is a split, not a class. Give that folder itself.")
        yield "", {"id": source.file_name, "text": text_of(source), "label": label}

    return read


def _paragraphs(blocks_of: Callable[[Source], list[Block]]) -> Callable[[Source], str]:
    return lambda source: "\n\n".join(text for _, text in blocks_of(source))


HTML = Format("html", lambda source, reading: is_html(source), _whole_file(_paragraphs(html_blocks)))
MARKDOWN = Format("markdown", lambda source, reading: is_markdown(source), _whole_file(_paragraphs(markdown_blocks)))
TEXT = Format("text", lambda source, reading: True, _whole_file(Source.whole_text), order=FALLBACK)
