"""Conversations to tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from ..common.classification import NO_TARGET
from ..common.conversations import Conversation, ConversationProcessor, speaker_of, truncated_messages
from ..common.errors import InputError, did_you_mean, quoted
from ..common.records import MULTI_LABEL, Record, label_list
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
    outcomes: list[str]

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
        records = [example.record for example in examples]
        names = [target_labels(record, self.layout, self.window_size, self.window_stride) for record in records]
        tickets = self._ticket_targets(records) if self.outcomes else {}
        if not tickets and all(name is None for name in chain.from_iterable(names)):
            return {}
        labels = self._class_targets(names, self.problem_type)
        if self.layout == "utterance" and self.problem_type == MULTI_LABEL:
            for rows, record in zip(labels, records, strict=True):
                for row, message in zip(rows, record["messages"], strict=False):
                    if "marks" in message:
                        row[[not is_marked(label, message) for label in self.labels]] = torch.nan
        return {"labels": labels[:, 0] if self.layout == "conversation" else labels, **tickets}

    def _ticket_targets(self, records: Sequence[Conversation]) -> dict[str, Tensor]:
        outcomes = torch.tensor([self._outcome_id(record.get("outcome")) for record in records])
        reasons = torch.tensor(list(map(reason_target, records)))
        if (outcomes == NO_TARGET).all() and (reasons == NO_TARGET).all():
            return {}
        evidence = [[int(message.get("is_evidence", False)) for message in record["messages"]] for record in records]
        return {"outcomes": outcomes, "evidence": pad_lists(evidence, 0).bool(), "reasons": reasons}

    def _outcome_id(self, name: str | None) -> int:
        if name is not None and name not in self.outcomes:
            raise InputError(f"the model has no outcome {quoted(name)}. {did_you_mean(name, self.outcomes)}")
        return NO_TARGET if name is None else self.outcomes.index(name)


def is_marked(label: str, message: Mapping[str, Any]) -> bool:
    """Whether a labelled message says if it has `label`."""
    return "marks" not in message or label in message["marks"] or label in label_list(message.get("label"))


def reason_target(conversation: Mapping[str, Any]) -> int:
    """One more than the first turn that `is_reason`; or 0 where every turn says that it is not."""
    flags = [message.get("is_reason") for message in conversation["messages"]]
    return flags.index(True) + 1 if any(flags) else NO_TARGET if None in flags else 0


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
