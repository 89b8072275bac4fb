"""A meeting's captions, in WebVTT or SRT."""

from collections.abc import Iterator
from datetime import timedelta

from ...io.captions import caption_messages, is_captions
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from ...io.times import may_be_days
from .whole_file import of_one_file


def _read_captions(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """Seconds that could be taken for a spreadsheet's days are written as a clock."""
    messages = caption_messages(source)
    if messages and may_be_days([message["time"] for message in messages]):
        messages = [message | {"time": str(timedelta(seconds=message["time"]))} for message in messages]
    return of_one_file(source, messages)


FORMAT = Format("captions", lambda source, reading: is_captions(source), _read_captions, order=-1)
