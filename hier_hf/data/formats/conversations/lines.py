"""Plain text, with a message on each line."""

from collections.abc import Iterator

from ....models.common.errors import InputError
from ...io.markup import is_xml
from ...io.prose import is_html
from ...io.reading import FALLBACK, Format, Reading, WithPlace, note_plain_lines
from ...io.source import Source
from .whole_file import of_one_file


def _read_lines(source: Source, reading: Reading) -> Iterator[WithPlace]:
    note_plain_lines(source, reading, "a message without speaker or time")
    return of_one_file(source, [line for _, line in source.record_lines() if line.strip()])


def _refuse_page(source: Source, reading: Reading) -> Iterator[WithPlace]:
    raise InputError(
        "it is an HTML page or XML, and no chat is read from those. Export the chat as JSON, which Telegram, Messenger "
        "and DiscordChatExporter all offer, or copy its text into a text file."
    )


FORMAT = Format("lines", lambda source, reading: True, _read_lines, order=FALLBACK)
PAGE = Format(
    "html", lambda source, _: is_html(source) or (is_xml(source) and "<?xml" in source.head[:100]), _refuse_page, -1
)
