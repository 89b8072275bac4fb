"""A letter, an e-mail or a recording's captions, as one review."""

from ..running_text import text_format

PDF, WORD, EMAIL, CAPTIONS = (
    text_format(name, lambda text, source, reading: {"text": text}, order=-2)
    for name in ("pdf", "word", "email", "captions")
)
