"""What the model has made of recent chats, so that one that has grown costs only its new messages."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

from torch import Tensor

from ..common.records import Record
from .graph_state import GraphState
from .history_ranking import Wording
from .turns import Turn, TurnReader

_MOST_READINGS, _MOST_MESSAGES = 64, 50_000


@dataclass(frozen=True)
class ChatReading:
    """A chat as far as it was read. It is never changed, so any number of chats can go on from one.

    Args:
        recent: The turns of the last window.
        sizes, wordings, links, meanings: For every message: its tokens, its words, its chance of each parent, and its
            vector, if the model reads text.
    """

    reader: TurnReader
    recent: tuple[Turn, ...] = ()
    state: GraphState | None = None
    sizes: tuple[int, ...] = ()
    wordings: tuple[Wording, ...] = ()
    links: Tensor | None = None
    meanings: Tensor | None = None


class ChatMemory:
    """The readings that were used last. A copy, as for another process, starts empty."""

    def __init__(self) -> None:
        self._readings: dict[bytes, ChatReading] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ChatMemory, ()

    def longest(self, marks: Sequence[bytes]) -> ChatReading | None:
        """The reading of the longest start of the chat that has these `marks`."""
        with self._lock:
            for mark in reversed(marks):
                if mark in self._readings:
                    self._readings[mark] = self._readings.pop(mark)
                    return self._readings[mark]
        return None

    def keep(self, marks: Sequence[bytes], reading: ChatReading) -> None:
        """The newest two always stay: a chat with its last message, and without."""
        with self._lock:
            readings = self._readings
            readings[marks[len(reading.sizes) - 1]] = reading
            while len(readings) > 2 and (
                len(readings) > _MOST_READINGS or sum(len(one.sizes) for one in readings.values()) > _MOST_MESSAGES
            ):
                del readings[next(iter(readings))]


def marks_of(messages: Sequence[Record]) -> list[bytes]:
    """For each message, a digest of the chat up to it. An edit changes every mark from there on."""
    digest, marks = hashlib.blake2b(digest_size=16), []
    for message in messages:
        digest.update(ascii(message).encode())
        marks.append(digest.digest())
    return marks
