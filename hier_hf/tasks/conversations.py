"""What the tasks on conversations share."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ..data.chat_exports import EXPORT_FORMATS
from ..data.conversation_formats import CONVERSATION_FORMATS, map_labels, read_conversation_rows
from ..data.irc import IRC_FORMATS
from ..data.reading import Placed, Reading
from ..models.common.conversations import check_conversation
from ..models.common.records import Record
from .base import Task


class ConversationTask(Task):
    formats = (*IRC_FORMATS, *EXPORT_FORMATS, *CONVERSATION_FORMATS)

    def read_rows(self, rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
        return read_conversation_rows(rows, reading)

    def check(self, raw: Any, reading: Reading, config: Any) -> Record:
        return map_labels(check_conversation(raw, config.max_messages, config.max_characters), reading)

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
