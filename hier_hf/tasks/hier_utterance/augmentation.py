"""Less tidy chats made from labelled ones, so that a model does not rely on two named speakers who take turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ...models.common.conversations import speaker_of
from ...models.common.records import Record, label_list
from ...models.hier_utterance.configuration_hier_utterance import HierUtteranceConfig
from ...models.hier_utterance.processing_hier_utterance import conversation_label
from ...models.hier_utterance.tickets import UNKNOWN
from ..base import Augmentation
from ..retyping import SENTENCE_GAP, hasty_text

# The chance of each change, for a chat.
_LATE_START, _HASTY, _NO_SPEAKERS, _HANDOVER, _BURSTS = 0.5, 0.8, 0.35, 0.2, 0.3
_CUT_SHORT = 0.2
_KEPT = ("text", "label", "marks", "is_reason", "is_evidence")
_LATEST_START = 3


@dataclass(frozen=True)
class UntidyChats(Augmentation):
    """`copies` is how many further copies of each conversation are learnt from, each an `untidy_chat`."""

    copies: int = 0

    def apply(
        self, task: Any, records: Sequence[Record], config: HierUtteranceConfig, generator: Random
    ) -> list[Record]:
        is_whole, copies = config.layout == "conversation", []
        for record in [*records] * self.copies:
            may_be_cut = UNKNOWN in config.outcomes and generator.random() < _CUT_SHORT
            chat = cut_short(record, generator) if may_be_cut else record
            # What is said of the whole conversation may rest on its first turns, so such a copy keeps them all.
            copy = untidy_chat(chat, generator, may_start_late=not is_whole and "outcome" not in record)
            copies.append(copy | {"label": conversation_label(record)} if is_whole else copy)
        return [*records, *(copy for copy in copies if task.targets_of(copy, config))]


def cut_short(conversation: Record, generator: Random) -> Record:
    """The chat up to some turn between its reason and the evidence of its outcome, so that this is unknown."""
    messages = conversation["messages"]
    first, last = (
        next((at for at, one in enumerate(messages) if one.get(flag)), 0) for flag in ("is_reason", "is_evidence")
    )
    if first >= last:
        return conversation
    *earlier, final = messages[: generator.randint(first + 1, last)]
    return {"messages": [*earlier, final | {"is_evidence": True}], "outcome": UNKNOWN}


def untidy_chat(conversation: Record, generator: Random, may_start_late: bool = True) -> Record:
    """The chat as it might be in real life. Each of these happens at random.

    It starts a few turns late, so that either side may open it. A turn comes as a burst of messages. It is typed in
    haste. It has no speakers, or one of them hands over to another.
    """
    messages = conversation["messages"]
    if may_start_late and generator.random() < _LATE_START:
        messages = messages[min(generator.randint(1, _LATEST_START), len(messages) - 1) :]
        messages = [message | {"is_reason": None} for message in messages]
    turns: list[Record] = [
        {key: message.get(key) for key in _KEPT} | {"speaker": speaker_of(message)} for message in messages
    ]
    if generator.random() < _BURSTS:
        turns = [part for turn in turns for part in (_burst(turn) if generator.random() < 0.5 else [turn])]
    if generator.random() < _HASTY:
        turns = [turn | {"text": hasty_text(turn["text"], generator)} for turn in turns]
    if generator.random() < _NO_SPEAKERS:
        turns = [turn | {"speaker": None} for turn in turns]
    elif generator.random() < _HANDOVER:
        turns = _handed_over(turns, generator.randrange(len(turns)))
    chat = {"messages": [{key: value for key, value in turn.items() if value is not None} for turn in turns]}
    return chat | {key: conversation[key] for key in conversation.keys() & {"outcome"}}


def _burst(turn: Record) -> Iterator[Record]:
    """A message for each sentence. The longest keeps a single label; of several, we cannot tell whose each is."""
    sentences = SENTENCE_GAP.split(turn["text"].strip())
    keeps_label = len(sentences) == 1 or len(label_list(turn["label"])) <= 1
    longest = sentences.index(max(sentences, key=len))
    for index, sentence in enumerate(sentences):
        label = turn["label"] if keeps_label and index == longest else None
        yield turn | {"text": sentence, "label": label, "is_reason": turn["is_reason"] and index == longest}


def _handed_over(turns: Sequence[Record], start: int) -> list[Record]:
    """Whoever speaks at `start` has another name from there on."""
    name = turns[start]["speaker"]
    return [
        turn | {"speaker": f"{name} 2"} if name and index >= start and turn["speaker"] == name else turn
        for index, turn in enumerate(turns)
    ]
