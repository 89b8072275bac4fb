"""A meeting's captions, in WebVTT or SRT."""

from ...io.captions import caption_messages, is_captions
from ...io.reading import Format
from .whole_file import of_one_file

FORMAT = Format(
    "captions",
    lambda source, _: is_captions(source),
    lambda source, _: of_one_file(source, caption_messages(source)),
    -1,
)
