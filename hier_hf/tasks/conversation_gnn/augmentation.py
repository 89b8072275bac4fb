"""Plainer chats made from a labelled channel, so that a model learns to do without a crowd, mentions and times."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ...models.common.records import Record
from ...models.conversation_gnn.turns import true_threads
from ..base import Augmentation

_THREADS_IN_A_CHAT = (1, 1, 2, 2, 3, 5, 1000)
_DROPPED = {"mentions": 0.7, "time": 0.6, "speaker": 0.1}
_FEWEST_MESSAGES = 3


@dataclass(frozen=True)
class PlainerChats(Augmentation):
    """`copies` is how many times the threads of each log are dealt into further, plainer chats.

    A log that marks replies alone, and no start of a thread, has no whole threads to deal.
    """

    copies: int = 0

    def apply(self, task: Any, records: Sequence[Record], config: Any, generator: Random) -> list[Record]:
        threaded = [
            record
            for record in records
            if any(index in message.get("links", ()) for index, message in enumerate(record["messages"]))
        ]
        return [*records, *(chat for record in threaded * self.copies for chat in plainer_chats(record, generator))]


def plainer_chats(conversation: Record, generator: Random) -> Iterator[Record]:
    """Its threads, dealt into chats of a few each. Every chat loses mentions, times and speakers at random."""
    messages, threads = conversation["messages"], dict[int, list[int]]()
    for index, thread in enumerate(true_threads(messages)):
        if messages[index].get("links") and messages[index].get("role") != "system":
            threads.setdefault(thread, []).append(index)
    mention = _mention_of({message["speaker"] for message in messages if "speaker" in message})
    waiting = list(threads.values())
    while waiting:
        count = generator.choice(_THREADS_IN_A_CHAT)
        kept, waiting = sorted(index for thread in waiting[:count] for index in thread), waiting[count:]
        dropped = {part for part, chance in _DROPPED.items() if generator.random() < chance}
        if len(kept) >= _FEWEST_MESSAGES:
            yield {"messages": _chat(messages, kept, dropped, mention)}


def _chat(messages: Sequence[Record], kept: list[int], dropped: set[str], mention: re.Pattern[str]) -> list[Record]:
    """A message whose parent is gone has no links, and so serves as context only."""
    places, chat = {index: place for place, index in enumerate(kept)}, []
    for index in kept:
        message = {key: messages[index][key] for key in messages[index].keys() & {"speaker", "role", "time"} - dropped}
        text = messages[index]["text"]
        if dropped & {"mentions", "speaker"}:
            text = mention.sub("", text).strip() or text
        links = [places[link] for link in messages[index]["links"] if link in places]
        chat.append({"text": text, **message, **({"links": links} if links else {})})
    return chat


def _mention_of(speakers: set[str]) -> re.Pattern[str]:
    """A name at the start with its comma or colon, after an @, or at the end."""
    name = "(?:{})".format("|".join(map(re.escape, sorted(speakers, key=lambda one: (-len(one), one)))) or "(?!)")
    return re.compile(rf"^@?{name}(?!\w)\s?[:,]?|@{name}(?!\w)|(?<!\w){name}(?=[ .!?]*$)", re.IGNORECASE)
