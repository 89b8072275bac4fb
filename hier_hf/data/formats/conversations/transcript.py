"""Lines that read "Speaker: text"."""

import re
from collections.abc import Iterator

from ....models.common.records import Record
from ...io.json_text import is_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import of_one_file

_SPOKEN_LINE = re.compile(
    r"\s*(\[?(?P<time>\d{1,2}:\d\d(:\d\d)?)\]?\s+)?(?P<speaker>[^\s:|,;][^:|,;\t]{0,39}):(\s+|$)(?P<text>.*)"
)


def _is_transcript(source: Source, reading: Reading) -> bool:
    spoken = [bool(_SPOKEN_LINE.fullmatch(line)) for line in source.head_lines]
    return (
        not is_json(source)
        and source.suffix not in (".csv", ".tsv")
        and any(spoken[:3])
        and sum(spoken) > len(spoken) / 4
    )


def _read_transcript(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """`Speaker: text` lines, perhaps after a time. A line without a speaker goes on with the turn before it."""
    messages: list[Record] = []
    for _, line in source.filled_lines():
        match = _SPOKEN_LINE.fullmatch(line.rstrip())
        if match and len(match["speaker"].split()) <= 4:
            messages.append(match.groupdict())
        elif messages:
            messages[-1]["text"] = f"{messages[-1]['text']}\n{line.strip()}".lstrip()
        else:
            reading.counts["lines before the first speaker, skipped"] += 1
    return of_one_file(source, messages)


FORMAT = Format("transcript", _is_transcript, _read_transcript, order=3)
