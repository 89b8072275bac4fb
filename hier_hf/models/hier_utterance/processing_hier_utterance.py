"""Conversations to tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from torch import Tensor

from ..common.conversations import Conversation, ConversationProcessor, speaker_of, truncated_messages
from ..common.records import Record
from ..common.tensors import pad_lists, sliding_windows
from .configuration_hier_utterance import HierUtteranceConfig

Label = str | list[str] | None


@dataclass
class ConversationExample:
    """A tokenised conversation. `truncated` says, for each utterance that was cut, how much of it was read."""

    record: Conversation
    utterances: list[list[int]]
    truncated: list[Record]

    @property
    def num_tokens(self) -> int:
        return sum(map(len, self.utterances))


class HierUtteranceProcessor(ConversationProcessor):
    """Turns conversations into the inputs of `HierUtteranceModel`. The settings are those of `HierUtteranceConfig`."""

    config_class = HierUtteranceConfig
    model_input_names = ["input_ids", "utterance_lengths", "speaker_ids"]

    layout: str
    problem_type: str | None
    window_size: int
    window_stride: int
    utterance_tokens: int

    def encode(self, records: Sequence[Conversation]) -> list[ConversationExample]:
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


def conversation_label(conversation: Mapping[str, Any]) -> Label:
    """Its own label; or else the one that all of its messages share, as in a table that repeats it on each row."""
    first, *others = (message.get("label") for message in conversation["messages"])
    return conversation.get("label", first if all(label == first for label in others) else None)


def target_labels(conversation: Mapping[str, Any], layout: str, window_size: int, window_stride: int) -> list[Label]:
    """One label for the conversation, for each utterance, or for each window, which takes its last utterance's."""
    if layout == "conversation":
        return [conversation_label(conversation)]
    labels = [message.get("label") for message in conversation["messages"]]
    if layout == "utterance":
        return labels
    return [labels[window.end - 1] for window in sliding_windows(len(labels), window_size, window_stride)]
