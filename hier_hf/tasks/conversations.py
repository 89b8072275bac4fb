"""What the tasks on conversations share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..data.io.reading import Reading
from ..data.io.rows import Row
from ..models.common.conversations import check_conversation, speaker_of
from ..models.common.records import Record
from ..reports.chat_page import ChatPage
from .base import Config, Task


class ConversationTask(Task[Config]):
    record_kind = "conversations"
    page_class = ChatPage

    def check(self, raw: Any, reading: Reading, config: Config) -> Record:
        conversation = check_conversation(raw, config.max_messages, config.max_characters)
        for part in [conversation, *conversation["messages"]]:
            if (label := reading.label(part.pop("label", None))) is not None:
                part["label"] = reading.one_spelling(label)
        return conversation

    def shown_rows(
        self, record: Record, rows: Sequence[Row], config: Config, columns: Mapping[str, str]
    ) -> Sequence[Row]:
        """A conversation that was not given a row for each message is unfolded into such rows."""
        if rows[0].turn is not None or not self.decides_on_turns(config):
            return rows
        [row], folded = rows, columns.get("messages", "messages").casefold()
        shared = {name: value for name, value in row.cells.items() if name.strip().casefold() != folded}
        unfolded = []
        for turn, message in enumerate(record["messages"]):
            own = {"turn": turn, "time": message.get("time"), "speaker": speaker_of(message), "text": message["text"]}
            own = {
                f"message_{name}" if name in shared else name: value for name, value in own.items() if value is not None
            }
            unfolded.append(Row(row.number, shared | own, turn))
        return unfolded

    def decides_on_turns(self, config: Config) -> bool:
        return True

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
