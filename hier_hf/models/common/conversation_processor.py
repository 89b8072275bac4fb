"""What the processors of conversations share."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from tokenizers import Encoding
from transformers import PreTrainedTokenizerBase

from .base_processor import HierProcessor
from .conversations import check_conversation, is_conversation
from .records import Record


class ConversationProcessor(HierProcessor):
    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, labels: Sequence[str], max_messages: int, max_characters: int
    ) -> None:
        super().__init__(tokenizer, labels)
        self.max_messages = max_messages
        self.max_characters = max_characters

    def is_record(self, value: object) -> bool:
        return super().is_record(value) or is_conversation(value)

    def check(self, record: object) -> Record:
        return check_conversation(record, self.max_messages, self.max_characters)

    def cuts(self, example: Any) -> list[str]:
        return ["messages that are read in part"] * len(example.truncated)

    def _tokenize_messages(self, records: Sequence[Record]) -> list[list[Encoding]]:
        encodings = iter(self._tokenize([message["text"] for record in records for message in record["messages"]]))
        return [list(islice(encodings, len(record["messages"]))) for record in records]


def truncated_messages(sizes: Iterable[tuple[int, int]], first_index: int = 0) -> list[Record]:
    """A result's `truncated`, from each message's tokens and how many of them are read."""
    return [
        {"index": index, "tokens": tokens, "tokens_read": read}
        for index, (tokens, read) in enumerate(sizes, first_index)
        if read < tokens
    ]
