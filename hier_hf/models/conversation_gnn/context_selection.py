"""Choosing the history for a prompt, within a budget of tokens."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .threads import connected_threads

# Each step up a chain of replies counts a little less, so that of two certain ancestors the nearer comes first.
_DECAY = 0.95


def relevance_to_last(parent_probabilities: Tensor, embeddings: Tensor | None) -> list[float]:
    """For each earlier message: the chance that the last one descends from it, plus half their likeness.

    Descent runs through the windows of `parent_probabilities` (messages, window + 1). Likeness has no window.
    """
    count, width = parent_probabilities.shape
    descent = torch.zeros(count)
    descent[-1] = 1
    for index in range(count - 1, 0, -1):
        reach = min(index, width - 1)
        descent[index - reach : index] += _DECAY * descent[index] * parent_probabilities[index, 1 : reach + 1].flip(0)
    likeness = 0 if embeddings is None else (embeddings @ embeddings[-1]).clamp(min=0) / 2
    return (descent + likeness)[:-1].tolist()


def select(messages: Sequence[Any], relevance: Sequence[float], sizes: Sequence[int], budget: int) -> list[int]:
    """The indices, in order, of the earlier messages to keep.

    A tool call goes with its results, and an earlier turn of the user with its answer, or not at all. What the last
    message cannot do without comes first: the opening system messages, its own tool call, the turn that it serves, and
    the exchange before that.
    """
    last, roles, links = len(messages) - 1, [_field(message, "role") for message in messages], _tool_links(messages)
    results = {result for _, result in links}
    turns = [index for index, role in enumerate(roles) if role == "user" and index not in results]
    answered = [
        (turn, index)
        for turn, following in pairwise(turns)
        for index in range(turn + 1, following)
        if roles[index] == "assistant"
    ]
    roots = connected_threads(len(messages), links + answered)
    groups: dict[int, list[int]] = {}
    for index in range(last):
        groups.setdefault(roots[index], []).append(index)
    opening = next((index for index in range(last) if roles[index] not in ("system", "developer")), last)
    needed = [roots[last], *turns[-1:], *(turn for turn, _ in answered[-1:])]

    def priority(root: int) -> tuple[float, ...]:
        return root < opening, *(root == one for one in needed), max(relevance[index] for index in groups[root])

    kept = []
    for root in sorted(groups, key=priority, reverse=True):
        if (size := sum(max(1, sizes[index]) for index in groups[root])) <= budget:
            kept += groups[root]
            budget -= size
    return sorted(kept)


def _tool_links(messages: Sequence[Any]) -> list[tuple[int, int]]:
    """Each tool result with its call: by id where it has one, and otherwise with the message before it."""
    calls: dict[Any, int] = {}
    links = []
    for index, message in enumerate(messages):
        content = _field(message, "content")
        parts = content if isinstance(content, list) else []
        answered = [_field(message, "tool_call_id"), *(_field(part, "tool_use_id") for part in parts)]
        links += [(calls[call], index) for call in answered if call is not None and call in calls]
        if index and _field(message, "role") in ("tool", "function") and not (links and links[-1][1] == index):
            links.append((index - 1, index))
        calls |= {_field(call, "id"): index for call in [*(_field(message, "tool_calls") or []), *parts]}
    return links


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else None
