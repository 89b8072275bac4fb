"""The messages of a table: one from a row, or all those that one row holds."""

import re
from collections.abc import Mapping
from typing import Any

from ....models.common.conversations import is_chat_message
from ....models.common.errors import InputError, quoted
from ....models.common.records import Record, as_list
from ....models.common.transcripts import is_transcript, split_lines
from ...io.columns import Columns
from ...io.reading import MISSING, ReadContext
from ...io.tables import parse_list
from ...io.times import clear_day, is_readable
from .text import transcript_messages

_OF_A_MESSAGE = ("label", "speaker", "role", "time")
_LIST_IN_A_CELL = re.compile(r"""\s*(\[\s*[\]\[{"']|\[\s*\d+\s*[,\]]|\{\s*["'])""")
_CLOCK_ALONE = re.compile(r"\d\d?:\d\d.{0,15}")


def holds_conversation(row: Mapping[str, Any], columns: Columns) -> bool:
    """A column such as "dialogue" holds a whole conversation, unless the row is plainly one message of one."""
    cells, names = columns.pick(row), columns.names_in(row)
    if isinstance(cells.get("text"), list) and "role" not in cells:
        return all(isinstance(item, str) for item in cells["text"])
    if "messages" not in cells:
        return False
    if isinstance(cells["messages"], list | dict) or columns.is_asked("messages") or _is_ours(names, "messages"):
        return True
    return "text" not in cells and (_is_listed(cells["messages"]) or not cells.keys() & {"speaker", "role", "turn"})


def whole_conversation(row: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    cells, names = columns.pick(row), columns.names_in(row)
    messages = cells["text"] if cells.get("messages") is None and "text" in cells else cells.get("messages", ())
    if isinstance(messages, str):
        messages = parse_list(messages) if _is_listed(messages) else _messages_of_text(messages, reading)
    elif messages is None and "messages" in cells:
        messages = []
    if isinstance(messages := as_list(messages), list):
        are_texts = all(isinstance(item, str) for item in messages)
        messages = [_inner_message(item, columns, reading) if isinstance(item, Mapping) else item for item in messages]
        for key in _OF_A_MESSAGE if messages else ():
            values = parse_list(cells[key]) if _is_listed(cells.get(key)) else cells.get(key)
            # Our own records list a conversation's several classes under "label".
            is_classes = key == "label" and (not are_texts or (_is_ours(names, "messages") and _is_ours(names, key)))
            if isinstance(values, list) and (
                not is_classes or (columns.is_asked(key) and len(values) == len(messages))
            ):
                messages = _with_each(messages, key, values, names.get(key, key))
                del cells[key]
    if not names.keys() & {"label", "conversation_label"}:
        columns.note_unread(row, cells, "label")
    return {
        "id": cells.get("id", cells.get("conversation_id")),
        "label": cells.get("conversation_label", cells.get("label")),
        "outcome": cells.get("outcome"),
        "messages": None if messages == () else messages,
        "coreference": row.get("coreference"),
    }


def message_cells(row: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    """A message's cells under our names. A speaker may be given as an object, and a date apart from its time."""
    cells = columns.pick(row)
    named = columns.names_in(row).get("speaker", "").strip().casefold()
    if "role" in cells and named in ("user", "username", "user_name") and not columns.is_asked("speaker"):
        del cells["speaker"]  # Beside a role, this is whose chat it is, on the assistant's rows too.
    if isinstance(who := cells.get("speaker"), Mapping):
        cells["speaker"] = next(
            (who[key] for key in ("name", "username", "display_name", "role", "id") if who.get(key)), None
        )
    for key in ("speaker", "role", "time", "date", "reply_to", "turn"):
        if isinstance(cells.get(key), str) and cells[key].strip() in MISSING:
            reading.counts[f"cells {cells[key].strip()} under {key}, read as missing"] += 1
            cells[key] = None
    date, time = cells.pop("date", None), cells.get("time")
    if date is not None and _CLOCK_ALONE.fullmatch(str(time)) and (day := clear_day(date)):
        cells["time"] = f"{day} {time}"
    elif date is not None and (columns.is_asked("date") or ("time" not in cells and _is_moment(date))):
        cells["time"] = f"{date} {time or ''}".strip()
    elif date is not None and (time is None or _CLOCK_ALONE.fullmatch(str(time))):
        name = quoted(columns.names_in(row)["date"])
        reading.counts[f"rows whose {name} is not read (data.columns.date can name it)"] += 1
    columns.note_unread(row, cells if date is None else {**cells, "time": date}, "time", "reply_to")
    return cells


def _inner_message(item: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    """Chat content keeps its own name, since it may be more than text."""
    if {"from", "value"} <= item.keys():
        return dict(item)
    named = {key: value for key, value in item.items() if key != "content" or not is_chat_message(item)}
    cells = message_cells(named, columns, reading)
    columns.note_unread(named, cells, "label", *([] if "role" in cells else ["speaker"]))
    names = columns.names_in(named)
    message = {key: value for key, value in item.items() if key not in names.values()}
    if "text" in names and item[names["text"]] == "":
        cells["text"] = ""
    return message | {key: value for key, value in cells.items() if value is not None}


def _messages_of_text(text: str, reading: ReadContext) -> list[Any]:
    if is_transcript(lines := split_lines(text)):
        return transcript_messages(lines, reading)
    reading.counts[
        'cells without speakers, read as a message on each line (start each with its speaker, as in "Ann: hi")'
    ] += 1
    return [line for line in lines if line.strip()]


def _with_each(messages: list[Any], key: str, values: list[Any], name: str) -> list[Any]:
    if len(values) != len(messages):
        raise InputError(
            f"{quoted(name)} lists {len(values)} for {len(messages)} messages. Give one for each, or if they belong to "
            f"the whole conversation, set data.columns.conversation_label={name}."
        )
    given = ({"text": item} if isinstance(item, str) else item for item in messages)
    return [
        {**item, key: value} if isinstance(item, Mapping) else item for item, value in zip(given, values, strict=True)
    ]


def _is_listed(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_LIST_IN_A_CELL.match(cell))


def _is_ours(names: Mapping[str, str], ours: str) -> bool:
    return names.get(ours, "").strip().casefold() == ours


def _is_moment(value: Any) -> bool:
    """A column that we only guess to be the time is read where it leaves no doubt: as ISO 8601, or as Unix time."""
    return is_readable(value) and not re.fullmatch(r"\d{1,8}(\.\d*)?", str(value))
