"""What can be seen of a message and an earlier one together: the scorer's features, and the message graph's edges.

Pairs lie in a band, (messages, window + 1), where column `d` pairs a message with the one `d` before it, and column 0
with itself. Nothing here reads `links`, a name, or a message's place in the log.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .turns import Turn

Array = NDArray[Any]

NUM_PAIR_FEATURES = 130
_MESSAGES_AT_ONCE = 1024


class Pairs:
    """The band for the messages of `turns` from `first` on. Those before `first` serve as candidates only."""

    def __init__(self, turns: Sequence[Turn], first: int, window: int) -> None:
        self.turns = turns
        self._later: Array = np.arange(first, len(turns))[:, None]
        self.distance: Array = np.arange(window + 1)[None, :]
        self.exists: Array = self.distance <= self._later
        self.is_earlier = self.exists & (self.distance > 0)
        self._earlier = (self._later - self.distance).clip(min=0)
        self.named = np.array([[*turn.named, -1, -1, -1][:3] for turn in turns])
        self.speaker, self.their_speaker = self.both("speaker")

    def both(self, name: str) -> tuple[Array, Array]:
        """A field of `Turn`, for the later message as (messages, 1), and for the earlier one as the band."""
        return self.sides(np.array([getattr(turn, name) for turn in self.turns]))

    def sides(self, values: Array) -> tuple[Array, Array]:
        return values[self._later], values[self._earlier]

    def shared(self, name: str) -> Array:
        """How many members a set in `Turn` has in common between the two."""
        sets, counts = [getattr(turn, name) for turn in self.turns], np.zeros_like(self.exists, dtype=np.int32)
        for row, index in enumerate(self._later[:, 0].tolist()):
            before = sets[max(0, index - counts.shape[1] + 1) : index][::-1]
            counts[row, 1 : len(before) + 1] = [len(sets[index] & other) for other in before]
        return counts

    def between(self, flags: Array) -> Array:
        """How many of the messages between the two have the flag."""
        flags = flags & self.is_earlier
        return flags.cumsum(1) - flags

    def by_their_speaker(self, flags: Array, only_between: bool = False) -> Array:
        """How many messages of the earlier one's speaker have the flag: in the whole window, or between the two."""
        return self.about_their_speaker(self.their_speaker, flags, only_between)

    def about_their_speaker(self, speakers: Array, flags: Array, only_between: bool = False) -> Array:
        """How many flagged messages have the earlier one's speaker as their entry in `speakers`."""
        matches = (self.their_speaker[:, :, None] == speakers[:, None, :]) & (flags & self.is_earlier)[:, None, :]
        return (np.tril(matches, -1) if only_between else matches).sum(-1)

    @cached_property
    def same_speaker(self) -> Array:
        return (self.speaker == self.their_speaker) & self.is_earlier

    @cached_property
    def names_them(self) -> Array:
        return (self.sides(self.named)[0] == self.their_speaker[..., None]).any(-1)

    @cached_property
    def names_me(self) -> Array:
        return (self.sides(self.named)[1] == self.speaker[..., None]).any(-1)

    @cached_property
    def their_later_messages(self) -> Array:
        return self.by_their_speaker(self.exists, only_between=True)

    @cached_property
    def shared_rare_words(self) -> Array:
        return self.shared("rare_words")


EDGE_RULES: dict[str, Callable[[Pairs], Array]] = {
    "temporal": lambda pairs: pairs.distance == 1,
    "topic": lambda pairs: (pairs.shared_rare_words > 0) | (pairs.names_them & (pairs.their_later_messages == 0)),
    "continuation": lambda pairs: pairs.same_speaker & (pairs.their_later_messages == 0),
    "clarification": lambda pairs: (pairs.distance == 1) & pairs.both("is_question")[0] & ~pairs.same_speaker,
    "addressed": lambda pairs: pairs.names_me & (pairs.between(pairs.names_me) == 0),
}


def describe_pairs(turns: Sequence[Turn], first: int, window: int, edge_types: Sequence[str]) -> tuple[Array, Array]:
    """For the messages from `first` on: their features and their edges, each (messages, window + 1, kinds)."""
    features, edges = [], []
    for start in range(first, len(turns), _MESSAGES_AT_ONCE):
        lead = min(start, window)
        pairs = Pairs(turns[start - lead : start + _MESSAGES_AT_ONCE], lead, window)
        steps = [np.asarray(values >= step) for values, thresholds in _measures(pairs) for step in thresholds]
        features.append(np.stack([step & pairs.exists for step in steps], axis=-1))
        edges.append(np.stack([EDGE_RULES[name](pairs) & pairs.is_earlier for name in edge_types], axis=-1))
    return np.concatenate(features), np.concatenate(edges)


def _measures(pairs: Pairs) -> list[tuple[Array, Sequence[float]]]:
    """Each measure with its thresholds. A feature says whether a measure reaches one; NaN reaches none."""
    addressee, their_addressee = pairs.sides(pairs.named[:, 0])
    time, their_time = pairs.both("time")
    last_addressee, their_last_addressee = pairs.both("last_addressee")
    last_namer, their_last_namer = pairs.both("last_namer")
    is_system, their_system = pairs.both("is_system")
    sizes, their_sizes = pairs.sides(np.array([len(turn.words) for turn in pairs.turns]))
    shared, mine, theirs = pairs.shared("words"), pairs.same_speaker, pairs.their_speaker
    names_me, names_another = pairs.names_me, (their_addressee >= 0) & ~pairs.names_me
    for_me = ~names_another & ~their_system

    yes_or_no = [
        mine,
        pairs.names_them,
        names_me,
        addressee == theirs,
        addressee >= 0,
        their_addressee >= 0,
        (addressee == their_addressee) & (addressee >= 0),
        last_addressee == theirs,
        last_namer == theirs,
        their_last_addressee == pairs.speaker,
        their_last_namer == pairs.speaker,
        (last_addressee == their_addressee) & (last_addressee >= 0),
        (addressee == their_last_addressee) & (addressee >= 0),
        (addressee == their_last_namer) & (addressee >= 0),
        (addressee == last_addressee) & (addressee >= 0),
        (addressee == last_namer) & (addressee >= 0),
        ((addressee == theirs) & pairs.is_earlier).any(1, keepdims=True),
        is_system,
        their_system,
        *(side for name in ("is_question", "is_command", "has_vocative", "has_link") for side in pairs.both(name)),
    ]
    return [
        *((flag, [1]) for flag in yes_or_no),
        (pairs.distance, [1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32]),
        (pairs.between(~their_system), [1, 2, 4]),
        (time - their_time, [0, 5, 15, 30, 90, 150, 270, 570, 1170, 3570]),
        (pairs.their_later_messages, [1, 2, 3, 5]),
        (pairs.between(mine), [1, 2, 4]),
        (pairs.between(names_me), [1, 2]),
        (pairs.between(pairs.both("is_question")[1]), [1, 3]),
        (pairs.between(mine & (their_addressee == addressee)), [1]),
        (pairs.by_their_speaker(names_me, only_between=True), [1, 2]),
        (pairs.by_their_speaker(for_me, only_between=True), [1, 2]),
        (pairs.by_their_speaker(names_me), [1, 2, 4]),
        (pairs.by_their_speaker(names_another), [1, 3]),
        (pairs.by_their_speaker(pairs.exists), [2, 4, 8]),
        (pairs.about_their_speaker(their_addressee, mine), [1, 2, 4]),
        (pairs.about_their_speaker(their_addressee, mine, only_between=True), [1]),
        (pairs.about_their_speaker(their_addressee, pairs.exists, only_between=True), [1, 2]),
        (shared, [1, 2, 3, 5]),
        (shared / np.minimum(sizes, their_sizes).clip(min=1), [0.2, 0.4, 0.8]),
        (pairs.shared_rare_words, [1, 2, 4]),
        (pairs.shared_rare_words.max(1, keepdims=True), [1, 2]),
        (sizes, [2, 3, 6, 12, 24]),
        (their_sizes, [2, 3, 6, 12, 24]),
        (pairs.both("since_own")[0], [2, 3, 5, 9, 17, 33, 65]),
        (pairs.both("since_own")[1], [2, 5, 17, 33, 65]),
        (pairs.both("own_gap")[0], [30, 90, 270, 570]),
        (pairs.both("since_named")[0], [2, 4, 9, 17, 65]),
        (pairs.both("since_named")[1], [4, 17, 65]),
        (np.less(pairs.both("since_named")[0], pairs.both("since_own")[0]), [1]),
        (np.less(pairs.both("since_named")[1], pairs.both("since_own")[1]), [1]),
    ]
