"""The messages of chat APIs: which of them stand or fall together, and which fit a budget.

OpenAI's chat and Responses, Anthropic, Bedrock, Gemini, LangChain and Vercel's AI SDK each nest them in their own way.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ..common.conversations import CALL_KEYS, CHAT_ROLES, CONTENT_KEYS, RESULT_KEYS, is_attachment
from .turns import connected_threads

# About the most that the large chat models charge for one picture, or for a page of a file.
_ATTACHMENT_TOKENS = 1600
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
_PARTS = ("content", "parts", "output")
_ROLE_OF_TYPE = {"human": "user", "system": "system", "tool": "tool"}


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
        self._needed = [*turns[-1:], *(turn for turn, _ in answered[-1:])]

    def priority_flags(self, root: int) -> list[bool]:
        """Whether a group is each of these, the most needed first: the last message's own tool call, the opening system
        messages, the turn that it serves, and the exchange before that.
        """
        return [root == self.roots[-1], root < self._opening, *(root == one for one in self._needed)]


def select(messages: Sequence[Any], relevance: Sequence[float], sizes: Sequence[int], budget: int) -> list[int]:
    """The indices, in order, of the earlier messages to keep: flagged groups, and then the most relevant.

    Where the last message is a tool's result, its call is kept whatever the budget: no API takes one without the other.
    """
    groups = Groups(messages)

    def priority(root: int) -> tuple[float, ...]:
        return *groups.priority_flags(root), max(relevance[index] for index in groups.members[root])

    kept = []
    for root in sorted(groups.members, key=priority, reverse=True):
        size = sum(max(1, sizes[index]) for index in groups.members[root])
        if size <= budget or root == groups.roots[-1]:
            kept += groups.members[root]
            budget -= size
    return sorted(kept)


def role_of(item: Any) -> Any:
    """An item of a type but no role, such as a call, is the assistant's doing."""
    if role := _field(item, "role") or _field(item, "from"):
        return CHAT_ROLES.get(str(role), role)
    return (kind := _field(item, "type")) and _ROLE_OF_TYPE.get(kind, "assistant")


def attachment_tokens(item: Any) -> int:
    return _ATTACHMENT_TOKENS * _count_attachments(item)


def tool_links(items: Sequence[Any]) -> list[tuple[int, int]]:
    """Each tool result with its call: by id where it has one, and otherwise with the message before it."""
    calls: dict[str, int] = {}
    links = []
    for index, item in enumerate(items):
        for piece, is_result in _pieces(item):
            call = next((str(piece[key]) for key in (*_CALL_IDS, "id") if piece.get(key) is not None), None)
            if is_result and index:
                links.append((calls.get(call or "", index - 1), index))
            elif call:
                calls[call] = index
        if _field(item, "type") == "reasoning" and index + 1 < len(items):  # It is refused without what follows it.
            links.append((index, index + 1))
    return links


def _pieces(item: Any) -> Iterator[tuple[Mapping[str, Any], bool]]:
    """The item and its parts, each with whether it is a tool's result."""
    parts = [part for key in CONTENT_KEYS if isinstance(_field(item, key), list) for part in item[key]]
    has_result_part = any(map(_is_result, parts))
    for piece in [item, *parts]:
        if isinstance(piece, Mapping) and not (piece is item and has_result_part):
            inner = next((piece[key] for key in CALL_KEYS + RESULT_KEYS if isinstance(piece.get(key), Mapping)), piece)
            yield inner, _is_result(piece)


def _is_result(piece: Any) -> bool:
    is_typed = str(_field(piece, "type")).endswith(("tool_result", "tool-result", "call_output"))
    return is_typed or role_of(piece) in ("tool", "function") or any(_field(piece, key) for key in RESULT_KEYS)


def _count_attachments(item: Any) -> int:
    """A tool's result may hold attachments too. The arguments of a call are no parts, whatever their names."""
    holders = [item, *(_field(item, key) for key in RESULT_KEYS)]
    parts = [part for one in holders for key in _PARTS if isinstance(_field(one, key), list) for part in one[key]]
    return sum(is_attachment(part) or _count_attachments(part) for part in parts if isinstance(part, Mapping))


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else None
