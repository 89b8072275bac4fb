"""Plain text, with a review on each line."""

from collections.abc import Iterator

from ...io.reading import FALLBACK, Format, Reading, WithPlace, by_line, note_plain_lines
from ...io.source import Source


def _read_lines(source: Source, reading: Reading) -> Iterator[WithPlace]:
    note_plain_lines(source, reading, "a review")
    return by_line(source)


FORMAT = Format("lines", lambda source, reading: True, _read_lines, order=FALLBACK)
