"""IRC logs: one record a log and one message a line, so that a message's index is its line number from 0."""

import re
from collections.abc import Iterator
from pathlib import Path

from ....models.common.errors import InputError, located
from ....models.common.irc_lines import is_log, log_messages
from ....models.common.records import Record
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import of_one_file

_ANNOTATIONS = ".annotation.txt"
_LINK = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})(\s+-)?\s*")


def _read_log(source: Source, reading: Reading) -> Iterator[WithPlace]:
    messages, unknown = log_messages([line for _, line in source.record_lines()])
    if unknown:
        reading.counts["lines of no known shape, read as system lines"] += unknown
    path = Path(source.name)
    annotations = path.with_name(
        re.sub(r"(\.(ascii|raw|tok))?(\.(txt|log))?(\.gz)?$", "", path.name, count=1) + _ANNOTATIONS
    )
    if reading.with_labels and annotations.is_file():
        with located(f"in {annotations.name}"), annotations.open("rb") as stream:
            _add_links(messages, Source(str(annotations), stream))
    return of_one_file(source, messages)


def _add_links(messages: list[Record], annotations: Source) -> None:
    for number, line in annotations.filled_lines():
        if not (link := _LINK.fullmatch(line)):
            raise InputError(f'line {number}: it must hold two line numbers of the log, as in "1002 1003 -".')
        earlier, later = sorted(map(int, link.groups()[:2]))
        if later >= len(messages):
            raise InputError(
                f"line {number}: it links message {later}, and the log has {len(messages)}, counted from 0."
            )
        messages[later].setdefault("links", []).append(earlier)


FORMAT = Format("irc", lambda source, reading: is_log(source.head_lines), _read_log)
# An annotation file is read with its log, so on its own it gives nothing.
ANNOTATIONS = Format("irc-annotations", lambda source, _: source.name.endswith(_ANNOTATIONS), lambda *_: iter(()), -1)
