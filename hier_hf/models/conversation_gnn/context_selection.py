"""Choosing the history for a prompt, within a budget of tokens."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .chat_items import role_of, tool_links
from .threads import connected_threads


class Groups:
    """The earlier messages that stand or fall together: a tool call with its results, a user's turn with its answer.

    `roots` names each message's group, and `members` lists each group's messages, less the last of the chat.
    """

    def __init__(self, messages: Sequence[Any]) -> None:
        last, roles, links = len(messages) - 1, list(map(role_of, messages)), tool_links(messages)
        results = {result for _, result in links}
        turns = [index for index, role in enumerate(roles) if role == "user" and index not in results]
        answered = [
            (turn, index)
            for turn, following in pairwise(turns)
            for index in range(turn + 1, following)
            if roles[index] == "assistant"
        ]
        self.roots = connected_threads(len(messages), links + answered)
        self.members: dict[int, list[int]] = {}
        for index in range(last):
            self.members.setdefault(self.roots[index], []).append(index)
        self._opening = next((index for index in range(last) if roles[index] not in ("system", "developer")), last)
        self._needed = [self.roots[last], *turns[-1:], *(turn for turn, _ in answered[-1:])]

    def claims(self, root: int) -> list[bool]:
        """Whether a group is each of the things that the last message cannot do without, the most needed first: the
        opening system messages, its own tool call, the turn that it serves, and the exchange before that.
        """
        return [root < self._opening, *(root == one for one in self._needed)]


def select(messages: Sequence[Any], relevance: Sequence[float], sizes: Sequence[int], budget: int) -> list[int]:
    """The indices, in order, of the earlier messages to keep: groups with a claim, and then the most relevant."""
    groups = Groups(messages)

    def priority(root: int) -> tuple[float, ...]:
        return *groups.claims(root), max(relevance[index] for index in groups.members[root])

    kept = []
    for root in sorted(groups.members, key=priority, reverse=True):
        if (size := sum(max(1, sizes[index]) for index in groups.members[root])) <= budget:
            kept += groups.members[root]
            budget -= size
    return sorted(kept)
