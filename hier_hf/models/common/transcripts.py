"""A conversation that is written out as text: a transcript or an IRC log. Pipelines take such text pasted in.

There are three styles. A line may start with a speaker, as in "Ann: hi". It may have a time as well, as WhatsApp's
lines do. Or speaker and time stand above the text, as in what is copied out of the window of Slack or Discord.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from .records import Record
from .times import STAMP, has_date, plain_spaces, read_stamps

_LINE_END = re.compile(r"\r\n|\r|\n")
_OPENING_CHARACTERS = 160
_STAMPED = rf"[\[(]?(?P<stamp>{STAMP})[\])]?"
_COLON = r"(?::(?![/\\:)(]|(?<=\d:)\d)|\uff1a)(?:\*\*)?"
_NAME = r"(?:\*\*)?(?P<name>[^\s:|;,\uff1a\"{<][^:|;\t\uff1a\"\u201c]{0,59}?)(?:\*\*)?"
_NAME_FIRST = re.compile(rf"\s*{_NAME} ?{_COLON}")
_NAME_THEN_STAMP = re.compile(rf"\s*{_NAME} ?[\[(](?P<stamp>{STAMP})[\])](?:\*\*)? ?{_COLON}")
_STAMP_FIRST = re.compile(rf"\s*(?P<dash>[\u2014\u2013] *)?{_STAMPED}(?P<gap>\s*[-\u2013\u2014|] |:?\s+|(?<=\])|$)")
_HEADING = re.compile(rf"\s*{_NAME}(?P<gap>,? (?=[\[(])|\s+[\u2014\u2013-]\s+|\s\s+|\t| ){_STAMPED}:?\s*")
_BADGE = re.compile(r"\s*(APP|BOT|OP|[\u2014\u2013]|:[\w+-]+:)\s*")
_WINDOW_FURNITURE = re.compile(
    r"\s*(\d+ repl(y|ies)(Last reply.*)?|(Last reply.{0,40})?View thread|Last reply .* ago)\s*"
)
_ZOOM_LINE = re.compile(r"From +(?P<name>.{1,100}?)(?: +[Tt]o +[^:]{1,100})?\s*:")
_QUOTED_REPLY = re.compile(
    r"(?:Replying to|(?P<reacts>Reacted to|Removed a .{1,12} reaction from)) "
    r'["\u201c](?P<words>(?s:.{1,200}?))(?:\.\.\.|…)?["\u201d](?:\n+|$|(?= with ))'
)
_NO_ONES_TURN = re.compile(
    r"<Media omitted>|(image|video|audio|sticker|GIF|document) omitted"
    r"|(This|You) (message was deleted|deleted this message)\.?"
)
_FIELD = re.compile(
    r"(?i)(step|option|item|q) ?\d+|.*\b(number|no\.|id|code|address|date|ref|reference)|e-?mail|phone|tel|name|total"
    r"|price|note|ps|url|link|error|subject|status|order|account|edit|update"
)
_NAME_TAGS = re.compile(r"^(\s*)<(b|strong)>([^<>]{1,60}?)(?:(:)</\2>|</\2>(:))")
_QUOTED_BACK = 200
_EDITED = re.compile(r" ?(\(edited\)|<This message was edited>)$")

_IRC_STAMP = re.compile(
    r"(?:#?[\w.+-]{1,60} (?=\[?\d{4}-))?"  # A channel, where a date follows.
    r"(?:\[?(?P<date>\d{4}-\d\d-\d\d)\]?[ T])?\[?(?P<clock>\d{1,2}:\d\d(?::\d\d)?)\]?\s+"
)
_SAID = re.compile(
    r"<[ @+%~&]?(?P<said>[^\s<>]+(?: [^\s<>=]+){0,3})>|\*[ \t]?(?P<acted>[^\s*]\S*)"
    r"|\((?P<aside>[^\s/()]+)/#[^\s)]*\)|-(?P<notice>[^\s:]+):#\S*-"
)
_SYSTEM = re.compile(r"(?:===|-!-|\*\*\*|-->|<--)[ \t]+(?P<text>(?P<nick>[^\s/]+(?=\s))?.*)")
# WeeChat parts a line's date, its speaker or mark, and its text by tabs.
_WEECHAT = re.compile(
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\t(?:(?P<mark>--|=!=|)|[@+%~&]?(?P<nick>[\w\[\]{}\\^`|][^\s:]*))\t"
)


class _Style(Enum):
    BARE, STAMPED, HEADING, LOOSE_HEADING, STAMP_ALONE = range(5)


class _Opening(NamedTuple):
    """A line that may start a message. `text` is what follows on that line."""

    style: _Style
    speaker: str | None
    stamp: str | None
    text: str = ""
    is_notice: bool = False


class Transcript(NamedTuple):
    """`preamble` has the lines before the first speaker, and `notes` counts what else was left out or guessed."""

    messages: list[Record]
    preamble: list[str]
    notes: Counter[str]


def split_lines(text: str) -> list[str]:
    return _LINE_END.split(text)


def is_transcript(lines: Sequence[str]) -> bool:
    """Whether the first lines of a text have speakers."""
    openings = _chosen_openings(lines := list(lines[:400]))
    filled = [opening for opening, line in zip(openings, lines, strict=True) if line.strip()]
    spoken = [opening for opening in filled if opening and opening.speaker]
    if any(opening.stamp for opening in spoken):
        return len(spoken) > 1 or any(filled[:3])
    names = [opening.speaker for opening in spoken]
    return (any(filled[:3]) and len(spoken) > len(filled) / 4) or len(names) >= max(4, 2 * len(set(names)))


def read_transcript(lines: Sequence[str], day_first: bool | None = None) -> Transcript:
    """A line that starts no message goes on with the one before it."""
    lines, preamble, notes = list(lines), list[str](), Counter[str]()
    openings, started = _chosen_openings(lines), list[tuple[_Opening, list[str]]]()
    is_window = any(opening and opening.style in (_Style.HEADING, _Style.LOOSE_HEADING) for opening in openings)
    for line, opening in zip(lines, openings, strict=True):
        if opening:
            started.append((opening, [opening.text.rstrip()]))
        elif is_window and _WINDOW_FURNITURE.fullmatch(line[:_OPENING_CHARACTERS]):
            notes["lines that count a thread's replies, skipped"] += 1
        elif line.strip():
            (started[-1][1] if started else preamble).append(line.strip())

    times, guess = read_stamps([opening.stamp for opening, _ in started if opening.stamp], day_first)
    if guess is not None:
        order = "day-first" if guess else "month-first"
        notes[f"chats whose dates were read {order} by a guess (data.time_format sets the order)"] += 1
    remaining = iter(times)
    messages: list[Record] = []
    for opening, texts in started:
        text = _EDITED.sub("", "\n".join(texts).replace("\u200e", "").strip())
        role = "system" if opening.is_notice or _NO_ONES_TURN.fullmatch(text) else None
        said = {"text": text, "speaker": opening.speaker, "role": role, "time": opening.stamp and next(remaining)}
        messages.append(said | _as_reply(text, messages))
    return Transcript(messages, preamble, notes)


def _as_reply(text: str, earlier: Sequence[Record]) -> Record:
    """Zoom starts a reply or a reaction by quoting the first words of the message that it is to."""
    if not (quote := _QUOTED_REPLY.match(text)):
        return {}
    words, recent = quote["words"].split(), range(len(earlier) - 1, -1, -1)[:_QUOTED_BACK]
    links = [at for at in recent if " ".join(earlier[at]["text"][:400].split()).startswith(" ".join(words))][:1]
    return (
        {"text": text if quote["reacts"] else text[quote.end() :], "links": links, "known_links": links}
        if links
        else {}
    )


def split_speaker(line: str) -> tuple[str | None, str]:
    """The name in front of a caption's colon, if there is one, and the rest of the line."""
    if (match := _NAME_FIRST.match(line[:_OPENING_CHARACTERS])) and _is_name(match["name"]):
        return match["name"].strip(), line[match.end() :].strip()
    name, colon, text = line.partition(":")
    is_spoken = colon and text[:1].isspace()
    return (" ".join(name.split()), text.strip()) if is_spoken and _is_display_name(name) else (None, line)


def _is_display_name(text: str) -> bool:
    """People add titles, firms and pronouns to their names in a meeting. Most of those words have capitals."""
    words = re.findall(r"[^\W\d_][\w'.]*", re.sub(r"\(.*\)", "", text[:100]))
    return (
        len(text) < 100
        and "\n" not in text
        and bool(words)
        and sum(word[0].isupper() for word in words) > len(words) / 2
    )


def _chosen_openings(lines: list[str]) -> list[_Opening | None]:
    """For each line, the message that it starts in the text's own style. Names above a time are blanked in `lines`."""
    lines[:] = (_NAME_TAGS.sub(r"\1\3:", line, count=1) if line.lstrip().startswith("<") else line for line in lines)
    openings = list(map(_opening, lines))
    _join_names_above(lines, openings)
    styles = Counter(opening.style for opening in openings if opening)
    first = next(filter(None, openings), None)
    headings = styles[_Style.HEADING] + styles[_Style.LOOSE_HEADING] * (styles[_Style.LOOSE_HEADING] > 1)
    is_dated = bool(first and first.style is _Style.STAMPED and has_date(first.stamp or ""))
    if is_dated or 2 * styles[_Style.STAMPED] >= max(1, styles[_Style.BARE], 2 * headings):
        wanted = {_Style.STAMPED}
    elif headings and (2 * headings > styles[_Style.BARE] or (first and first.style is _Style.HEADING)):
        loose = [_Style.LOOSE_HEADING] * (styles[_Style.LOOSE_HEADING] > styles[_Style.HEADING])
        wanted = {_Style.HEADING, _Style.STAMP_ALONE, *loose}
    else:
        return list(_with_times_from_above(lines, _without_fields(openings)))

    # A line in another style starts a message only if its speaker is known. In an export, it is quoted text.
    known = {opening.speaker for opening in openings if opening and opening.style in wanted and not is_dated} - {None}
    chosen: list[_Opening | None] = []
    speaker = None
    for opening in openings:
        if opening and opening.style is _Style.STAMP_ALONE:
            is_notice = _Style.STAMPED in wanted and bool(opening.text) and not is_dated
            opening = opening._replace(speaker=speaker) if opening.style in wanted else opening
            chosen.append(opening._replace(is_notice=is_notice) if is_notice or opening.style in wanted else None)
        else:
            chosen.append(opening if opening and (opening.style in wanted or opening.speaker in known) else None)
        speaker = (chosen[-1] and chosen[-1].speaker) or speaker
    return chosen


def _without_fields(openings: Sequence[_Opening | None]) -> list[_Opening | None]:
    """A line such as "Order number: 48213" is part of a message, where others have speakers."""
    is_field = [bool(one and one.style is _Style.BARE and _FIELD.fullmatch(one.speaker or "")) for one in openings]
    has_people = any(one and one.speaker and not field for one, field in zip(openings, is_field, strict=True))
    return [None if field and has_people else one for one, field in zip(openings, is_field, strict=True)]


def _with_times_from_above(lines: list[str], openings: Sequence[_Opening | None]) -> Iterator[_Opening | None]:
    """In the bare style, a time on a line of its own belongs to the speaker on the next."""
    stamp = None
    for index, opening in enumerate(openings):
        if opening and opening.style in (_Style.BARE, _Style.STAMPED):
            yield opening._replace(stamp=opening.stamp or stamp)
            stamp = None
            continue
        following = next((later for later in openings[index + 1 : index + 3] if later), None)
        if opening and opening.style is _Style.STAMP_ALONE and not opening.text and following and following.speaker:
            stamp, lines[index] = opening.stamp, ""
        yield None


def _join_names_above(lines: list[str], openings: list[_Opening | None]) -> None:
    """Slack and Discord put a name on one line, perhaps a badge on the next, and the time under them."""
    known = set[str]()
    for index, opening in enumerate(openings):
        if not opening or opening.style is not _Style.STAMP_ALONE or opening.text:
            continue
        above = index - 1
        while above >= max(0, index - 3) and _BADGE.fullmatch(lines[above][:_OPENING_CHARACTERS]):
            above -= 1
        if above < 0 or openings[above] or not _is_name(name := lines[above].strip()) or name[-1] in "?!":
            continue
        stands_apart = above == 0 or above < index - 1 or not lines[above - 1].strip()
        if name in known or stands_apart or not re.match(r"[\d\[(]", lines[index]):
            known.add(name)
            openings[index] = opening._replace(style=_Style.HEADING, speaker=name)
            lines[above:index] = [""] * (index - above)


def _opening(line: str) -> _Opening | None:
    start = plain_spaces(line[:_OPENING_CHARACTERS])
    if ":" not in start and "\uff1a" not in start:
        return _after_stamp(line, start) if start.lstrip("[ ")[:1].isdigit() else None
    if opening := _after_stamp(line, start):
        return opening
    is_whole = len(line) <= _OPENING_CHARACTERS
    if is_whole and (match := _HEADING.fullmatch(start)) and _is_name(match["name"]):
        name, is_loose = match["name"].strip(), match["gap"] == " " and start[match.end("gap")] not in "[("
        if _BADGE.fullmatch(name):
            return _Opening(_Style.STAMP_ALONE, None, match["stamp"])
        if not is_loose or " " not in name or name.istitle():
            is_spoken = match["gap"] == " " and not is_loose and start.rstrip().endswith(":")
            style = _Style.LOOSE_HEADING if is_loose else _Style.STAMPED if is_spoken else _Style.HEADING
            return _Opening(style, re.sub(r" +(APP|BOT)$", "", name), match["stamp"])
    if (match := _NAME_THEN_STAMP.match(start)) and _is_name(match["name"]):
        return _Opening(_Style.STAMPED, match["name"].strip(), match["stamp"], _rest(line, match.end()))
    if (match := _NAME_FIRST.match(start)) and _is_name(match["name"]):
        return _Opening(_Style.BARE, match["name"].strip(), None, _rest(line, match.end()))
    return None


def _after_stamp(line: str, start: str) -> _Opening | None:
    if not (stamp := _STAMP_FIRST.match(start)):
        return None
    is_dated, is_bracketed = has_date(stamp["stamp"]), start[stamp.end("stamp") :].startswith("]")
    if zoom := _ZOOM_LINE.match(start, stamp.end()):
        return _Opening(_Style.STAMPED, zoom["name"].strip(), stamp["stamp"], _rest(line, zoom.end()))
    if spoken := _NAME_FIRST.match(start, stamp.end()):
        name = spoken["name"].strip("~ ")
        if is_dated or _is_name(name):
            text = _rest(line, spoken.end())
            # On an iPhone, WhatsApp puts this mark before a notice's text, and before the whole line of an attachment.
            is_notice = is_dated and text.lstrip().startswith("\u200e") and not line.startswith("\u200e")
            return _Opening(_Style.STAMPED, name, stamp["stamp"], text, is_notice)
    text = _rest(line, stamp.end()).strip()
    if is_bracketed and stamp["gap"].isspace() and _is_name(text) and text[-1] not in ".?!":
        return _Opening(_Style.HEADING, text, stamp["stamp"])
    if is_dated and text and (is_bracketed or stamp["gap"].strip()):
        return _Opening(_Style.STAMPED, None, stamp["stamp"], text, is_notice=True)
    return _Opening(_Style.STAMP_ALONE, None, stamp["stamp"], text) if is_bracketed or not text else None


def _rest(line: str, length: int) -> str:
    """`line` after the first `length` characters of its `plain_spaces`."""
    end = length
    while missing := length - len(plain_spaces(line[:end])):
        end += missing
    return line[end:]


def _is_name(text: str) -> bool:
    """A few words. With a comma, they must have the capitals of "Smith, Bob"."""
    if not 0 < len(text) <= 40 or len(text.split()) > 4:
        return False
    return "," not in text or (
        text.count(",") == text.count(", ") == 1 and all(part.strip()[:1].isupper() for part in text.split(","))
    )


def is_irc_log(lines: Sequence[str]) -> bool:
    """Whether most of the first lines have one of the shapes of IRC."""
    first = [line for line in lines[:200] if line.strip()][:50]
    return sum(_irc_message(line) is not None for line in first) > 0.6 * len(first)


def irc_messages(lines: Sequence[str]) -> tuple[list[Record], int]:
    """One message for each line up to the last that is not blank, and how many had no known shape.

    Those count as system lines, so that a message's index stays its line number.
    """
    end = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    parsed = list(map(_irc_message, lines[:end]))
    messages = [message or {"text": line, "role": "system"} for message, line in zip(parsed, lines, strict=False)]
    return messages, parsed.count(None)


def _irc_message(line: str) -> Record | None:
    stamp = _IRC_STAMP.match(line)
    time = " ".join(filter(None, stamp.groups())) if stamp else None
    rest = line[stamp.end() if stamp else 0 :]
    if weechat := _WEECHAT.match(line):
        who = {"speaker": weechat["nick"]} if weechat["nick"] else {"role": "system"}
        return {"text": line[weechat.end() :].strip(), **who, "time": time}
    if system := _SYSTEM.fullmatch(rest):
        return {"text": system["text"].strip(), "speaker": system["nick"], "role": "system", "time": time}
    if (said := _SAID.match(rest)) and (
        stamp or (said["said"] and rest[said.end() :][:1].isspace() and not _NO_ONES_TURN.match(rest))
    ):
        return {"text": rest[said.end() :].strip(), "speaker": said[said.lastgroup or 0], "time": time}
    return None
