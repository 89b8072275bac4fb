"""Plain text, with a message on each line."""

from ...io.reading import FALLBACK, Format
from .whole_file import of_one_file

FORMAT = Format(
    "lines",
    lambda source, reading: True,
    lambda source, reading: of_one_file(source, [line for _, line in source.filled_lines()]),
    order=FALLBACK,
)
