"""The file layouts of conversations."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import PurePath
from typing import Any

from ..models.common.errors import InputError, quoted
from ..models.common.records import Record, plain_text
from .columns import Columns, missing_column
from .json_text import is_json
from .reading import Format, Placed, Reading, converted
from .source import Source
from .tables import is_table, parse_list, read_table

_COLUMNS = {
    "conversation_id": ["dialogue_id", "dialog_id", "conv_id", "chat_id", "case_id", "case", "ticket_id", "call_id"],
    "split": [],
    "turn": ["utterance_id", "turn_id", "turn_index"],
    "text": ["utterance", "message", "content"],
    "speaker": ["author", "sender"],
    "role": [],
    "time": ["timestamp"],
    "label": ["emotion", "act", "dialogue_act", "intent"],
    "conversation_label": [],
    "id": ["message_id"],
    "reply_to": ["reply_to_id", "in_reply_to", "parent_id"],
    "messages": [],
}
_AS_GIVEN = ("links", "known_links", "tool_calls", "name")
_SPOKEN_LINE = re.compile(
    r"\s*(\[?(?P<time>\d{1,2}:\d\d(:\d\d)?)\]?\s+)?(?P<speaker>[^\s:|,;][^:|,;\t]{0,39}):(\s+|$)(?P<text>.*)"
)


def read_conversation_rows(rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
    """Conversations from rows that each hold a whole one, or from rows that each hold an utterance."""
    columns = Columns(_COLUMNS, reading)
    while (first := next(rows, None)) and isinstance(first[1], InputError):
        yield first
    if first is None:
        return
    rows = chain([first], rows)
    if isinstance(first[1], str):
        lines = [row for _, row in rows]
        yield "", next((line for line in lines if isinstance(line, InputError)), lines)
    elif isinstance(first[1], Mapping) and "messages" not in columns.pick(first[1]):
        yield from _group_utterances(rows, columns, reading)
    else:
        yield from converted(rows, lambda row: _whole_conversation(row, columns), Mapping)


def _whole_conversation(row: Mapping[str, Any], columns: Columns) -> Record:
    cells = columns.pick(row)
    messages = cells.get("messages")
    if isinstance(messages := parse_list(messages) if isinstance(messages, str) else messages, list):
        messages = [{**item, **_renamed(item, columns)} if isinstance(item, Mapping) else item for item in messages]
    return {
        **row,
        "id": cells.get("id", cells.get("conversation_id")),
        "label": cells.get("conversation_label", cells.get("label")),
        "messages": messages,
    }


def _renamed(message: Mapping[str, Any], columns: Columns) -> Record:
    """A message's fields under our names. Chat content keeps its own, since it may be more than text."""
    cells = columns.pick({key: value for key, value in message.items() if key != "content"})
    return {key: value for key, value in cells.items() if value is not None}


def _group_utterances(rows: Iterator[Placed], columns: Columns, reading: Reading) -> Iterator[Placed]:
    """Rows may be interleaved and out of order. An id counts within its file, and its `split` if any.

    With `data.streaming`, a conversation ends where the next begins, so that only one is held at a time.
    """
    groups: dict[tuple[Any, Any], list[Placed]] = {}
    ended = set[tuple[Any, Any]]()

    def finish() -> Iterator[Placed]:
        found = [(members[0][0], (name, members)) for (_, name), members in groups.items()]
        ended.update(groups)
        groups.clear()
        return converted(found, lambda group: _conversation_of_rows(group[0], group[1], reading))

    for place, cells in converted(rows, lambda row: _utterance(row, columns, reading)):
        if isinstance(cells, InputError):
            yield place, cells
            continue
        key = (str(cells.get("split")), plain_text(cells["conversation_id"]) if "conversation_id" in cells else None)
        if key in ended:
            raise InputError(
                f"{place}: conversation {quoted(key[1])} goes on after another began. Sort the rows by conversation, "
                "or leave out data.streaming."
            )
        if reading.options.streaming and key not in groups:
            yield from finish()
        groups.setdefault(key, []).append((place, cells))
    yield from finish()


def _utterance(row: Any, columns: Columns, reading: Reading) -> Record:
    if not isinstance(row, Mapping):
        raise InputError(f"an utterance must be a dictionary like those before it, but is {quoted(row)}.")
    cells = columns.pick(row)
    if "text" not in cells and "tool_calls" not in row:
        raise missing_column("text", row)
    if "conversation_id" in cells and cells["conversation_id"] is None:
        raise InputError("the conversation id is empty. Fill it in on every row.")
    if not (cells.keys() & {"speaker", "role"}) and (unread := [n for n in columns.unread(row) if n not in _AS_GIVEN]):
        names = ", ".join(map(quoted, unread))
        reading.counts[f"rows without a speaker (data.columns.speaker can name one of {names})"] += 1
    cells["content"] = "" if (text := cells.pop("text", None)) is None else text
    return cells | {key: row[key] for key in _AS_GIVEN if row.get(key)}


def _conversation_of_rows(name: str | None, members: list[Placed], reading: Reading) -> Record:
    if name is None:
        reading.counts["tables without data.columns.conversation_id, each read as one conversation"] += 1
    labels = {plain_text(label) for _, cells in members if (label := cells.get("conversation_label")) is not None}
    if len(labels) > 1:
        raise InputError(f"its conversation has the labels {sorted(labels)}. Give it one.")
    return {"id": name, "label": min(labels, default=None), "messages": _with_links(_in_turn_order(members))}


def _with_links(members: list[Placed]) -> list[Record]:
    """`reply_to` names a row's `id`, or else its turn number. Where any row has one, a row without starts a thread."""
    messages = [cells for _, cells in members]
    if all(cells.get("reply_to") is None for cells in messages):
        return messages
    indices = {plain_text(cells.get("id", cells.get("turn", index))): index for index, cells in enumerate(messages)}
    for index, (place, cells) in enumerate(members):
        parent = cells.get("reply_to")
        if parent is not None and plain_text(parent) not in indices:
            raise InputError(f"{place}: it replies to {quoted(parent)}, which is the id of no row of its conversation.")
        cells["links"] = [index if parent is None else indices[plain_text(parent)]]
    return messages


def _in_turn_order(members: list[Placed]) -> list[Placed]:
    """Sorted by turn number where every row has one, and otherwise as in the file."""
    numbers = [plain_text(cells.get("turn")) for _, cells in members]
    if not all(number.isdecimal() and len(number) < 19 for number in numbers):
        return members
    by_turn: dict[int, Placed] = {}
    for number, (place, cells) in zip(map(int, numbers), members, strict=True):
        if by_turn.setdefault(number, (place, cells))[1] is not cells:
            raise InputError(
                f"{place}: its conversation has a turn {number} already. Give each conversation an id of its own "
                "(data.columns.conversation_id), or add a column named split where ids start again."
            )
    return [by_turn[number] for number in sorted(by_turn)]


def of_one_file(source: Source, messages: list[Any]) -> Iterator[Placed]:
    """The conversation that a whole file holds, named after it."""
    if messages:
        yield "", {"id": PurePath(source.name).name.removesuffix(".gz").rsplit(".", 1)[0], "messages": messages}


def _is_piped(source: Source, reading: Reading) -> bool:
    """A file with a header is a table."""
    piped = [line for line in source.head_lines if "|" in line]
    if is_json(source) or len(piped) <= len(source.head_lines) / 2:
        return False
    return Columns(_COLUMNS, reading).count_known(map(_unquoted, piped[0].split("|"))) < 2


def _read_piped(source: Source, reading: Reading) -> Iterator[Placed]:
    messages, widths = list[Record](), set[int]()
    for number, line in source.filled_lines():
        cells = [cell.strip() for cell in line.split("|")]
        if not any(cells) or line.startswith("```"):
            continue
        if not messages and (len(cells) < 2 or not any(cells[1:])):
            reading.counts["lines before the first speaker, skipped"] += 1
            continue
        widths.add(len(cells))
        if len(widths) > 1:
            raise InputError(
                f"line {number}: it has {len(cells)} fields, unlike the first line. Every line must read "
                'speaker|text|label, with no "|" in the text.'
            )
        # Quotes round the text are the speaker's own, unless a spreadsheet quoted every cell.
        text = _unquoted(cells[1]) if cells[0].startswith('"') else cells[1]
        messages.append({"speaker": _unquoted(cells[0]), "text": text, "label": _unquoted("".join(cells[2:3]))})
    return of_one_file(source, messages)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _is_transcript(source: Source, reading: Reading) -> bool:
    spoken = [bool(_SPOKEN_LINE.fullmatch(line)) for line in source.head_lines]
    return (
        not is_json(source)
        and source.suffix not in (".csv", ".tsv")
        and any(spoken[:3])
        and sum(spoken) > len(spoken) / 4
    )


def _read_transcript(source: Source, reading: Reading) -> Iterator[Placed]:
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


def _read_table(source: Source, reading: Reading) -> Iterator[Placed]:
    return read_conversation_rows(read_table(source, Columns(_COLUMNS, reading), reading), reading)


CONVERSATION_FORMATS = (
    Format("piped", _is_piped, _read_piped),
    Format("transcript", _is_transcript, _read_transcript),
    Format("table", lambda source, reading: is_table(source, Columns(_COLUMNS, reading)), _read_table),
    Format(
        "lines",
        lambda source, reading: True,
        lambda source, reading: of_one_file(source, [line for _, line in source.filled_lines()]),
    ),
)


def map_labels(conversation: Record, reading: Reading) -> Record:
    """A checked conversation with `data.labels` applied."""
    for part in [conversation, *conversation["messages"]]:
        if (label := reading.label(part.pop("label", None))) is not None:
            part["label"] = reading.one_spelling(label)
    return conversation
