"""Plain text with a document on each line. It is never guessed, since a text file is usually one document."""

from ...io.reading import FALLBACK, Format, by_line

FORMAT = Format("lines", lambda source, reading: False, by_line, order=FALLBACK)
