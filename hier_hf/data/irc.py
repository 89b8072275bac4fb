"""IRC logs: one record a log and one message a line, so that a message's index is its line number from 0."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..models.common.errors import InputError, located
from ..models.common.records import Record
from .conversation_formats import of_one_file
from .reading import Format, Placed, Reading
from .source import Source

_ANNOTATIONS = ".annotation.txt"
_STAMP = re.compile(
    r"(?:#?[\w.+-]{1,60} (?=\[?\d{4}-))?"  # A channel, where a date follows.
    r"(?:\[?(?P<date>\d{4}-\d\d-\d\d)\]?[ T])?\[?(?P<clock>\d{1,2}:\d\d(?::\d\d)?)\]?\s+"
)
_SAID = re.compile(
    r"<[ @+%~&]?(?P<said>[^\s<>]+)>|\* ?(?P<acted>[^\s*]\S*)"
    r"|\((?P<aside>[^\s/()]+)/#[^\s)]*\)|-(?P<notice>[^\s:]+):#\S*-"
)
_SYSTEM = re.compile(r"(?:===|-!-|\*\*\*|-->|<--)[ \t]+(?P<text>(?P<nick>[^\s/]+(?=\s))?.*)")
_LINK = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})(\s+-)?\s*")


def _message(line: str) -> Record | None:
    stamp = _STAMP.match(line)
    time = " ".join(filter(None, stamp.groups())) if stamp else None
    rest = line[stamp.end() if stamp else 0 :]
    if system := _SYSTEM.fullmatch(rest):
        return {"text": system["text"].strip(), "speaker": system["nick"], "role": "system", "time": time}
    if (said := _SAID.match(rest)) and (stamp or (said["said"] and rest[said.end() :][:1].isspace())):
        return {"text": rest[said.end() :].strip(), "speaker": said[said.lastgroup or 0], "time": time}
    return None


def _is_log(source: Source, reading: Reading) -> bool:
    return sum(_message(line) is not None for line in source.head_lines) > 0.6 * len(source.head_lines)


def _read_log(source: Source, reading: Reading) -> Iterator[Placed]:
    messages = []
    lines = [line for _, line in source.lines()]
    while lines and not lines[-1].strip():
        lines.pop()
    for line in lines:
        if (message := _message(line)) is None:
            reading.counts["lines of no known shape, read as system lines"] += 1
        messages.append(message or {"text": line, "role": "system"})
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


IRC_FORMATS = (
    # An annotation file is read with its log, so on its own it gives nothing.
    Format(
        "irc-annotations", lambda source, reading: source.name.endswith(_ANNOTATIONS), lambda source, reading: iter(())
    ),
    Format("irc", _is_log, _read_log),
)
