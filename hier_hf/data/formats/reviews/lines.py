"""Plain text, with a review on each line."""

from ...io.reading import FALLBACK, Format, by_line

FORMAT = Format("lines", lambda source, reading: True, by_line, order=FALLBACK)
