"""What the tasks on conversations share."""

from collections.abc import Hashable, Sequence
from typing import Any

from ..data.io.reading import Reading
from ..models.common.conversations import check_conversation
from ..models.common.records import Record
from .base import Config, Task


class ConversationTask(Task[Config]):
    record_kind = "conversations"

    def check(self, raw: Any, reading: Reading, config: Config) -> Record:
        conversation = check_conversation(raw, config.max_messages, config.max_characters)
        for part in [conversation, *conversation["messages"]]:
            if (label := reading.label(part.pop("label", None))) is not None:
                part["label"] = reading.one_spelling(label)
        return conversation

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
