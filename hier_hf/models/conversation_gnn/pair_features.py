"""What can be seen of a message and an earlier one together: the scorer's features, and the message graph's edges.

Pairs lie in a band, (messages, window + 1), where column `d` pairs a message with the one `d` before it, and column 0
with itself. Nothing here reads `links`, a name, or a message's place in the log.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.times import SECONDS_IN_HOUR
from .turns import Turn

Array = NDArray[Any]

_USUAL_FEATURES = 130
_LONG_GAPS_IN_HOURS = (3, 8, 20, 72, 240)
_MESSAGES_AT_ONCE = 1024
_YES = (1,)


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

    def in_common(self, name: str) -> Array:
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
    def common_rare_words(self) -> Array:
        return self.in_common("rare_words")


EDGE_RULES: dict[str, Callable[[Pairs], Array]] = {
    "temporal": lambda pairs: pairs.distance == 1,
    "topic": lambda pairs: (pairs.common_rare_words > 0) | (pairs.names_them & (pairs.their_later_messages == 0)),
    "continuation": lambda pairs: pairs.same_speaker & (pairs.their_later_messages == 0),
    "clarification": lambda pairs: (pairs.distance == 1) & pairs.both("is_question")[0] & ~pairs.same_speaker,
    "addressed": lambda pairs: pairs.names_me & (pairs.between(pairs.names_me) == 0),
    "entity": lambda pairs: pairs.in_common("entities") > 0,
}


def count_pair_features(long_gaps: bool) -> int:
    return _USUAL_FEATURES + 2 * len(_LONG_GAPS_IN_HOURS) * long_gaps


def describe_pairs(
    turns: Sequence[Turn], first: int, window: int, edge_types: Sequence[str], long_gaps: bool
) -> tuple[Array, Array]:
    """For the messages from `first` on: their features and their edges, each (messages, window + 1, kinds)."""
    features, edges = [], []
    for start in range(first, len(turns), _MESSAGES_AT_ONCE):
        lead = min(start, window)
        pairs = Pairs(turns[start - lead : start + _MESSAGES_AT_ONCE], lead, window)
        measures = _measures(pairs, long_gaps).values()
        steps = [np.asarray(values >= step) for values, thresholds in measures for step in thresholds]
        features.append(np.stack([step & pairs.exists for step in steps], axis=-1))
        edges.append(np.stack([EDGE_RULES[name](pairs) & pairs.is_earlier for name in edge_types], axis=-1))
    return np.concatenate(features), np.concatenate(edges)


def pair_feature_names(turn: Turn, long_gaps: bool) -> list[str]:
    """The name of each feature, in order, such as "same speaker" or "seconds apart >= 90". Any turn will do."""
    measures = _measures(Pairs([turn], 0, 1), long_gaps).items()
    return [name if steps is _YES else f"{name} >= {step}" for name, (_, steps) in measures for step in steps]


def _measures(pairs: Pairs, long_gaps: bool) -> dict[str, tuple[Array, Sequence[float]]]:
    """Each measure with its thresholds. A feature says whether a measure reaches one; NaN reaches none.

    In the names, "I" is the speaker of the later message, and "they" the speaker of the earlier one. An addressee is
    the first person whom a message names. Saved models depend on the order.
    """
    addressee, their_addressee = pairs.sides(pairs.named[:, 0])
    time, their_time = pairs.both("time")
    last_addressee, their_last_addressee = pairs.both("last_addressee")
    last_namer, their_last_namer = pairs.both("last_namer")
    is_system, their_system = pairs.both("is_system")
    since_own, their_since_own = pairs.both("since_own")
    since_named, their_since_named = pairs.both("since_named")
    sizes, their_sizes = pairs.sides(np.array([len(turn.words) for turn in pairs.turns]))
    common_words, mine, theirs = pairs.in_common("words"), pairs.same_speaker, pairs.their_speaker
    names_me, names_another = pairs.names_me, (their_addressee >= 0) & ~pairs.names_me
    may_be_for_me, addresses = ~names_another & ~their_system, addressee >= 0

    def to_them(flags: Array, only_between: bool = False) -> Array:
        return pairs.about_their_speaker(their_addressee, flags, only_between)

    yes_or_no = {
        "same speaker": mine,
        "I name them": pairs.names_them,
        "they name me": names_me,
        "they are my addressee": addressee == theirs,
        "I address someone": addresses,
        "they address someone": their_addressee >= 0,
        "same addressee": (addressee == their_addressee) & addresses,
        "I last addressed them": last_addressee == theirs,
        "they were the last to name me": last_namer == theirs,
        "they last addressed me": their_last_addressee == pairs.speaker,
        "I was the last to name them": their_last_namer == pairs.speaker,
        "I last addressed their addressee": (last_addressee == their_addressee) & (last_addressee >= 0),
        "they last addressed my addressee": (addressee == their_last_addressee) & addresses,
        "my addressee was the last to name them": (addressee == their_last_namer) & addresses,
        "I last addressed my addressee": (addressee == last_addressee) & addresses,
        "my addressee was the last to name me": (addressee == last_namer) & addresses,
        "my addressee spoke in the window": ((addressee == theirs) & pairs.is_earlier).any(1, keepdims=True),
        "mine is a system message": is_system,
        "theirs is a system message": their_system,
    }
    for field in ("is_question", "is_command", "has_vocative", "has_link"):
        words = field.replace("_", " a ")
        yes_or_no[f"mine {words}"], yes_or_no[f"theirs {words}"] = pairs.both(field)
    hours = (time - their_time) / SECONDS_IN_HOUR
    gaps = {"hours apart": (hours, _LONG_GAPS_IN_HOURS), "hours of silence": (hours[:, 1:2], _LONG_GAPS_IN_HOURS)}
    return {
        **{name: (flags, _YES) for name, flags in yes_or_no.items()},
        "messages back": (pairs.distance, [1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32]),
        "people's messages between": (pairs.between(~their_system), [1, 2, 4]),
        "seconds apart": (time - their_time, [0, 5, 15, 30, 90, 150, 270, 570, 1170, 3570]),
        "their messages between": (pairs.their_later_messages, [1, 2, 3, 5]),
        "my messages between": (pairs.between(mine), [1, 2, 4]),
        "messages between that name me": (pairs.between(names_me), [1, 2]),
        "questions between": (pairs.between(pairs.both("is_question")[1]), [1, 3]),
        "I wrote to the same addressee between": (pairs.between(mine & (their_addressee == addressee)), _YES),
        "their messages between that name me": (pairs.by_their_speaker(names_me, only_between=True), [1, 2]),
        "their messages between that may be for me": (pairs.by_their_speaker(may_be_for_me, only_between=True), [1, 2]),
        "their messages that name me": (pairs.by_their_speaker(names_me), [1, 2, 4]),
        "their messages to others": (pairs.by_their_speaker(names_another), [1, 3]),
        "their messages in the window": (pairs.by_their_speaker(pairs.exists), [2, 4, 8]),
        "my messages to them": (to_them(mine), [1, 2, 4]),
        "I wrote to them between": (to_them(mine, only_between=True), _YES),
        "messages to them between": (to_them(pairs.exists, only_between=True), [1, 2]),
        "words in common": (common_words, [1, 2, 3, 5]),
        "share of words in common": (common_words / np.minimum(sizes, their_sizes).clip(min=1), [0.2, 0.4, 0.8]),
        "rare words in common": (pairs.common_rare_words, [1, 2, 4]),
        "most rare words in common with any message": (pairs.common_rare_words.max(1, keepdims=True), [1, 2]),
        "words in mine": (sizes, [2, 3, 6, 12, 24]),
        "words in theirs": (their_sizes, [2, 3, 6, 12, 24]),
        "messages since my last": (since_own, [2, 3, 5, 9, 17, 33, 65]),
        "messages since their last": (their_since_own, [2, 5, 17, 33, 65]),
        "seconds since my last": (pairs.both("own_gap")[0], [30, 90, 270, 570]),
        "messages since I was named": (since_named, [2, 4, 9, 17, 65]),
        "messages since they were named": (their_since_named, [4, 17, 65]),
        "I was named since my last": (since_named < since_own, _YES),
        "they were named since their last": (their_since_named < their_since_own, _YES),
        **(gaps if long_gaps else {}),
    }
