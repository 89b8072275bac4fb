"""What the tasks on conversations share."""

import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ..data.formats.class_labels import map_label
from ..data.formats.column_names import columns_of
from ..data.io.locations import Location
from ..data.io.reading import Reading, WithPlace
from ..data.io.rows import Row
from ..data.io.times import times_fall
from ..models.common.conversations import check_conversation, speaker_of
from ..models.common.records import Record
from ..reports.chat_page import ChatPage
from .base import Config, Task, label_cell

_SHEET_COLUMNS = {"conversation": "conversation_label", "turn": "label", "link": "reply_to"}


class ConversationTask(Task[Config]):
    record_kind = "conversations"
    page_class = ChatPage

    def read_with_places(self, location: Location, reading: Reading, config: Config, split: str) -> Iterator[WithPlace]:
        reading.max_messages = config.max_messages
        return super().read_with_places(location, reading, config, split)

    def check(self, raw: Any, reading: Reading, config: Config) -> Record:
        conversation = check_conversation(raw, config.max_messages, config.max_characters)
        for part in [conversation, *conversation["messages"]]:
            if (label := map_label(part.pop("label", None), reading, config.problem_type)) is not None:
                part["label"] = sorted(set(label)) if isinstance(label, list) else label
        if times_fall([one["time"] for one in conversation["messages"] if "time" in one], reading.options.time_format):
            reading.counts["conversations whose times go backwards, kept in the order given"] += 1
        return conversation

    def shown_rows(
        self, record: Record, rows: Sequence[Row], config: Config, columns: Mapping[str, str]
    ) -> Sequence[Row]:
        """A conversation that was not given a row for each message is unfolded into such rows."""
        if rows[0].turn is not None or not self.decides_on_turns(config):
            return rows
        [row], folded = rows, columns_of(self.record_kind, Reading(usual_columns=dict(columns))).names_in(rows[0].cells)
        shared = {name: value for name, value in row.cells.items() if name != folded.get("messages")}
        unfolded = []
        for turn, message in enumerate(record["messages"]):
            own = {"turn": turn, "time": message.get("time"), "speaker": speaker_of(message), "text": message["text"]}
            own = {
                f"message_{name}" if name in shared else name: value for name, value in own.items() if value is not None
            }
            unfolded.append(Row(row.number, shared | own, turn))
        return unfolded

    def sheet_rows(self, record: Record, result: Record, config: Config) -> list[Record]:
        """A row for each message. Two files may have chats of the same name, so the id ends in a mark of the text."""
        name = f"{record.get('id', 'chat')} #{zlib.crc32(str(self.group_of(record)).encode()):08x}"
        rows = [
            {"conversation_id": name, "turn": turn}
            | {key: message[key] for key in ("time", "speaker", "role", "text") if key in message}
            for turn, message in enumerate(record["messages"])
        ]
        for item in self.items(record, result):
            if column := _SHEET_COLUMNS.get(item.kind):
                rows[item.turn or 0] |= {column: label_cell(item.label), "score": item.score}
        return rows

    def decides_on_turns(self, config: Config) -> bool:
        return True

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
