"""A conversation as text: "Speaker: text" lines, WhatsApp's export, or what was copied out of a chat's window."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ....models.common.transcripts import is_transcript, read_transcript, split_lines
from ...io.json_text import is_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import of_one_file

BEFORE_FIRST_SPEAKER = "lines before the first speaker, skipped"


def _is_transcript(source: Source, reading: Reading) -> bool:
    return not is_json(source) and source.suffix not in (".csv", ".tsv") and is_transcript(split_lines(source.head))


def transcript_messages(lines: Sequence[str], reading: Reading) -> list[dict[str, object]]:
    day_first = {"day-first": True, "month-first": False}.get(reading.options.time_format or "")
    messages, preamble, notes = read_transcript(lines, day_first)
    reading.counts += notes + Counter({BEFORE_FIRST_SPEAKER: len(preamble)})
    return messages


def _read_transcript(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return of_one_file(source, transcript_messages([line for _, line in source.lines()], reading))


FORMAT = Format("transcript", _is_transcript, _read_transcript, order=3)
