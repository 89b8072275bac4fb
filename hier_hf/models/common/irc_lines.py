"""The lines of an IRC log as messages. It ships with a model, whose pipeline takes a raw log."""

import re
from collections.abc import Sequence

from .records import Record

_STAMP = re.compile(
    r"(?:#?[\w.+-]{1,60} (?=\[?\d{4}-))?"  # A channel, where a date follows.
    r"(?:\[?(?P<date>\d{4}-\d\d-\d\d)\]?[ T])?\[?(?P<clock>\d{1,2}:\d\d(?::\d\d)?)\]?\s+"
)
_SAID = re.compile(
    r"<[ @+%~&]?(?P<said>[^\s<>]+)>|\*[ \t]?(?P<acted>[^\s*]\S*)"
    r"|\((?P<aside>[^\s/()]+)/#[^\s)]*\)|-(?P<notice>[^\s:]+):#\S*-"
)
_SYSTEM = re.compile(r"(?:===|-!-|\*\*\*|-->|<--)[ \t]+(?P<text>(?P<nick>[^\s/]+(?=\s))?.*)")
# WeeChat parts a line's date, its speaker or mark, and its text by tabs.
_WEECHAT = re.compile(
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\t(?:(?P<mark>--|=!=|)|[@+%~&]?(?P<nick>[\w\[\]{}\\^`|][^\s:]*))\t"
)


def is_log(lines: Sequence[str]) -> bool:
    """Whether most of the first lines have one of the shapes of IRC."""
    first = [line for line in lines[:200] if line.strip()][:50]
    return sum(_message(line) is not None for line in first) > 0.6 * len(first)


def log_messages(lines: Sequence[str]) -> tuple[list[Record], int]:
    """One message for each line up to the last that is not blank, and how many had no known shape.

    Those count as system lines, so that a message's index stays its line number.
    """
    end = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    parsed = list(map(_message, lines[:end]))
    messages = [message or {"text": line, "role": "system"} for message, line in zip(parsed, lines, strict=False)]
    return messages, parsed.count(None)


def _message(line: str) -> Record | None:
    stamp = _STAMP.match(line)
    time = " ".join(filter(None, stamp.groups())) if stamp else None
    rest = line[stamp.end() if stamp else 0 :]
    if weechat := _WEECHAT.match(line):
        who = {"speaker": weechat["nick"]} if weechat["nick"] else {"role": "system"}
        return {"text": line[weechat.end() :].strip(), **who, "time": time}
    if system := _SYSTEM.fullmatch(rest):
        return {"text": system["text"].strip(), "speaker": system["nick"], "role": "system", "time": time}
    if (said := _SAID.match(rest)) and (stamp or (said["said"] and rest[said.end() :][:1].isspace())):
        return {"text": rest[said.end() :].strip(), "speaker": said[said.lastgroup or 0], "time": time}
    return None
