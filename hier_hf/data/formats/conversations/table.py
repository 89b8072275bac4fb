"""Conversations in a table or in JSON."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ....models.common.conversations import is_chat_message
from ....models.common.errors import EmptyRecord, InputError, quoted
from ....models.common.records import Record, plain_text
from ...io.columns import Columns, missing_column
from ...io.reading import LocatedRecord, ReadContext, converted, place_with, rows_at
from ..column_names import table_format
from ..sheets import UNCONFIRMED
from .corpora import is_irc_row, logs_of_rows
from .message_cells import holds_conversation, message_cells, whole_conversation
from .text import LOST_PARENTS, stated_reply

_AS_GIVEN = ("links", "known_links", "dependencies", "tool_calls", "function_call", "refusal", "name", UNCONFIRMED)
_FROM_CONVOKIT = "from_convokit"
_CONVOKIT_FILE = re.compile(r"(conversations|corpus|index|speakers|users)\.json|info\..*\.jsonl|.*\.(p|npy|npz)")
_WITHOUT_IDS = "tables without a column of ids, each read as one chat (--set data.columns.conversation_id=NAME)"


class Interleaved(InputError):
    """The rows of a conversation do not stand together, so the table cannot be read a conversation at a time."""


def _conversations_of_rows(
    rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext
) -> Iterator[LocatedRecord]:
    """Conversations from rows that each hold a whole one, or from rows that each hold an utterance."""
    while (first := next(rows, None)) and isinstance(first[1], InputError):
        yield first
    if first is None:
        return
    rows = chain([first], rows)
    if isinstance(first[1], str):
        lines = [row for _, row in rows]
        yield "", next((line for line in lines if isinstance(line, InputError)), lines)
    elif is_irc_row(first[1]):
        yield from logs_of_rows(rows, reading)
    elif isinstance(first[1], Mapping) and not holds_conversation(first[1], columns):
        yield from _group_utterances(rows, columns, reading)
    else:
        wholes = ((place, {"messages": row} if isinstance(row, list) else row) for place, row in rows)
        yield from converted(wholes, lambda row: whole_conversation(row, columns, reading), Mapping)


def _group_utterances(rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Rows may be interleaved and out of order. An id counts within its file, and its `split` if any.

    With `data.streaming`, a conversation ends where the next begins, so that only one is held at a time.
    """
    groups: dict[tuple[Any, Any], list[LocatedRecord]] = {}
    ended = set[tuple[Any, Any]]()

    def finish() -> Iterator[LocatedRecord]:
        found = [_placed_conversation(name, members, reading) for (_, name), members in groups.items()]
        ended.update(groups)
        groups.clear()
        return iter(found)

    for place, cells in converted(rows, lambda row: _utterance(row, columns, reading)):
        if isinstance(cells, InputError):
            yield place, cells
            continue
        key = (str(cells.get("split")), plain_text(cells["conversation_id"]) if "conversation_id" in cells else None)
        if key in ended:
            raise Interleaved(
                f"{place}: conversation {quoted(key[1])} goes on after another began. Sort the rows by conversation, "
                "or leave out data.streaming."
            )
        if reading.options.streaming and key not in groups:
            yield from finish()
        groups.setdefault(key, []).append((place, cells))
    yield from finish()


def _utterance(row: Any, columns: Columns, reading: ReadContext) -> Record:
    if not isinstance(row, Mapping):
        raise InputError(f"an utterance must be a dictionary like those before it, but is {quoted(row)}.")
    cells = message_cells(row, columns, reading)
    if "text" not in cells and "messages" in cells:
        cells["text"] = cells["messages"]
    if "text" not in cells and not is_chat_message(row):
        raise missing_column("text", row, "A column that holds a whole conversation is named by data.columns.messages.")
    if reading.keeps_rows and all(value in (None, "") for value in row.values()):
        raise EmptyRecord("the row is empty.")
    if "conversation_id" in cells and cells["conversation_id"] is None:
        raise InputError("the conversation id is empty. Fill it in on every row.")
    if not (cells.keys() & {"speaker", "role"}) and (unread := [n for n in columns.unread(row) if n not in _AS_GIVEN]):
        names = ", ".join(map(quoted, unread))
        reading.counts[f"rows without a speaker (data.columns.speaker can name one of {names})"] += 1
    if not cells.keys() & {"conversation_label", "outcome"}:
        columns.note_unread(row, cells, "label")
    if "meta" in row and ("reply-to" in row or "vectors" in row):
        cells[_FROM_CONVOKIT] = True
    if "text" not in cells:
        return {**row, **cells}
    cells["content"] = "" if (text := cells.pop("text", None)) is None else text
    return cells | {key: row[key] for key in _AS_GIVEN if row.get(key)}


def _placed_conversation(name: str | None, members: list[LocatedRecord], reading: ReadContext) -> LocatedRecord:
    """Its place is that of its first row, and carries the row of each message."""
    first = members[0][0]
    conversation: Record | InputError
    try:
        members = _in_turn_order(members, reading)
        conversation = _conversation_of_rows(name, members, reading)
    except InputError as error:
        conversation = error
    rows = [row._replace(turn=turn) for turn, (place, _) in enumerate(members) for row in rows_at(place)]
    return place_with(first, rows), conversation


def _conversation_of_rows(name: str | None, members: list[LocatedRecord], reading: ReadContext) -> Record:
    if name is None:
        reading.counts[_WITHOUT_IDS] += 1
    conversation: Record = {"id": name}
    for key, column in {"label": "conversation_label", "outcome": "outcome"}.items():
        values = {plain_text(cells[column]) for _, cells in members if cells.get(column) is not None}
        if len(values) > 1 and (key == "label" or reading.with_labels):
            raise InputError(f"its conversation has the {key}s {sorted(values)}. Give it one.")
        conversation[key] = min(values, default=None)
    return conversation | {"messages": _with_links(members, reading)}


def _with_links(members: list[LocatedRecord], reading: ReadContext) -> list[Record]:
    """`reply_to` names a row's `id`, or else its turn number. Where any row has one, a row without starts a thread."""
    messages = [cells for _, cells in members]
    if all(cells.get("reply_to") is None for cells in messages):
        return messages
    indices = {plain_text(cells.get("id", cells.get("turn", index))): index for index, cells in enumerate(messages)}
    for index, (place, cells) in enumerate(members):
        parent = cells.get("reply_to")
        if parent is None or plain_text(parent) in indices:
            if UNCONFIRMED not in cells:
                cells |= stated_reply(index, index if parent is None else indices[plain_text(parent)], reading)
        elif _FROM_CONVOKIT in cells or reading.options.skip_invalid or not reading.with_labels:
            reading.counts[LOST_PARENTS] += 1
        else:
            raise InputError(
                f"{place}: it replies to {quoted(parent)}, which is the id of no row of its conversation. "
                "If that message was deleted, --skip-invalid keeps the reply without its link."
            )
    return messages


def _convokit_side_files(files: Sequence[Path]) -> set[Path]:
    folders = {file.parent for file in files if file.name in ("utterances.jsonl", "utterances.json")}
    return {file for file in files if file.parent in folders and _CONVOKIT_FILE.fullmatch(file.name)}


def _in_turn_order(members: list[LocatedRecord], reading: ReadContext) -> list[LocatedRecord]:
    """Sorted by turn number where every row has one, and otherwise as in the file."""
    numbers = [plain_text(cells.get("turn")) for _, cells in members]
    if not all(number.isdecimal() and len(number) < 19 for number in numbers):
        if any(map(str.isdecimal, numbers)):
            reading.counts["conversations in which a turn has no number, kept in the order of their rows"] += 1
        return members
    by_turn: dict[int, LocatedRecord] = {}
    for number, (place, cells) in zip(map(int, numbers), members, strict=True):
        if by_turn.setdefault(number, (place, cells))[1] is not cells:
            raise InputError(
                f"{place}: its conversation has a turn {number} already. Give each conversation an id of its own "
                "(data.columns.conversation_id), or add a column named split where ids start again."
            )
    return [by_turn[number] for number in sorted(by_turn)]


FORMAT = replace(table_format("conversations", _conversations_of_rows), side_files=_convokit_side_files)
