"""Conversations to tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.conversation_processor import ConversationProcessor, truncated_messages
from ..common.conversations import MAX_MESSAGES, speaker_of
from ..common.padding import pad_lists
from ..common.records import MAX_CHARACTERS, Record
from .configuration_hier_utterance import HierUtteranceConfig
from .targets import target_labels


@dataclass
class ConversationExample:
    """A tokenised conversation. `truncated` says, for each utterance that was cut, how much of it was read."""

    record: Record
    utterances: list[list[int]]
    truncated: list[Record]

    @property
    def num_tokens(self) -> int:
        return sum(map(len, self.utterances))


class HierUtteranceProcessor(ConversationProcessor):
    """Turns conversations into the inputs of `HierUtteranceModel`. The settings are those of `HierUtteranceConfig`."""

    config_class = HierUtteranceConfig
    model_input_names = ["input_ids", "utterance_lengths", "speaker_ids"]

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str] = (),
        layout: str = "conversation",
        window_size: int = 10,
        window_stride: int = 5,
        utterance_tokens: int = 128,
        max_messages: int = MAX_MESSAGES,
        max_characters: int = MAX_CHARACTERS,
        problem_type: str | None = None,
    ) -> None:
        super().__init__(tokenizer, labels, max_messages, max_characters)
        self.layout = layout
        self.problem_type = problem_type
        self.window_size = window_size
        self.window_stride = window_stride
        self.utterance_tokens = utterance_tokens

    def encode(self, records: Sequence[Record]) -> list[ConversationExample]:
        room, examples = self.utterance_tokens - len(self._opening) - len(self._closing), []
        for record, encodings in zip(records, self._tokenize_messages(records), strict=True):
            utterances = [self._opening + encoding.ids[:room] + self._closing for encoding in encodings]
            truncated = truncated_messages((len(encoding), room) for encoding in encodings)
            examples.append(ConversationExample(record, utterances, truncated))
        return examples

    def collate(self, examples: Sequence[ConversationExample]) -> dict[str, Tensor]:
        speakers = []
        for example in examples:
            numbers: dict[str | None, int] = {}
            speakers.append(
                [numbers.setdefault(speaker_of(message), len(numbers)) for message in example.record["messages"]]
            )
        tokens = [list(chain.from_iterable(example.utterances)) for example in examples]
        return {
            "input_ids": pad_lists(tokens, self.tokenizer.pad_token_id or 0),
            "utterance_lengths": pad_lists([list(map(len, example.utterances)) for example in examples], 0),
            "speaker_ids": pad_lists(speakers, 0),
        }

    def collate_targets(self, examples: Sequence[ConversationExample]) -> dict[str, Tensor]:
        names = [
            target_labels(example.record, self.layout, self.window_size, self.window_stride) for example in examples
        ]
        if all(name is None for name in chain.from_iterable(names)):
            return {}
        labels = self._class_targets(names, self.problem_type)
        return {"labels": labels[:, 0] if self.layout == "conversation" else labels}
