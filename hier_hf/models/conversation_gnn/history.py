"""Choosing the history for a prompt within a budget of tokens, and the reasons for the choice.

OpenAI's chat and Responses, Anthropic, Bedrock, Gemini and Vercel's AI SDK each nest these in their own way.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from tokenizers import Encoding
from torch import Tensor

from ..common.classification import probabilities
from ..common.conversations import CONTENT_KEYS, Message, is_notice
from ..common.packing import LRUCache
from ..common.records import Record
from .graph import GraphState
from .history_ranking import MessageTerms, history_signals, relevance_to_last, score_parts
from .processing_conversation_gnn import GraphExample
from .turns import Turn, TurnReader, connected_threads

_CHUNK_MESSAGES = 1024
_CACHED_CHATS, _CACHED_MESSAGES = 64, 50_000

# About the most that the large chat models charge for one picture.
_IMAGE_TOKENS = 1600

_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")


_CALLS, _RESULTS = ("toolUse", "functionCall"), ("toolResult", "functionResponse")


@dataclass(frozen=True)
class ChatState:
    """A chat as far as it was read. It is never changed, so any number of chats can go on from one.

    Args:
        recent: The turns of the last window.
        sizes, terms, links, meanings: For every message: its tokens, its words, its chance of each parent, and its
            vector, if the model reads text.
    """

    reader: TurnReader
    recent: tuple[Turn, ...] = ()
    state: GraphState | None = None
    sizes: tuple[int, ...] = ()
    terms: tuple[MessageTerms, ...] = ()
    links: Tensor | None = None
    meanings: Tensor | None = None


def chat_cache() -> LRUCache[ChatState]:
    """The states of recent chats, by the last of their `prefix_hashes`. The newest two always stay."""
    return LRUCache(_CACHED_MESSAGES, _cached_size, min_count=2)


def _cached_size(chat: ChatState) -> int:
    """A short chat counts for more than its messages, since it holds the state of a whole window."""
    return max(len(chat.sizes), _CACHED_MESSAGES // _CACHED_CHATS)


def prefix_hashes(messages: Sequence[Message]) -> list[bytes]:
    """For each message, a digest of the chat up to it. An edit changes every hash from there on."""
    digest, hashes = hashlib.blake2b(digest_size=16), []
    for message in messages:
        digest.update(ascii(message).encode())
        hashes.append(digest.digest())
    return hashes


class ContextChooser:
    """One call of `select_context`. The model runs only once a score is asked for."""

    def __init__(self, pipe: Any, cache: LRUCache[ChatState], items: Sequence[Any] | str) -> None:
        self._pipe, self._cache = pipe, cache
        self._messages = pipe.processor.check(items)["messages"]
        # A raw log may end in blank lines.
        self.items = self._messages if isinstance(items, str) else items[: len(self._messages)]
        self._hashes = prefix_hashes(self._messages)
        self._known = next(
            filter(None, map(cache.get, reversed(self._hashes))), ChatState(pipe.processor.turn_reader())
        )
        self._encodings = pipe.processor.tokenize_texts(self._messages[len(self._known.sizes) :])
        self._sizes = [*self._known.sizes, *map(pipe.processor.size_of, self._encodings)]

    def choose(self, budget: int, count_tokens: Callable[[Any], int] | None, explain: bool) -> list[Any]:
        earlier = self.items[:-1]
        if count_tokens:
            sizes = list(map(count_tokens, earlier))
        else:
            sizes = [size + image_tokens(item) for size, item in zip(self._sizes, earlier, strict=False)]
        notices = {index for index, message in enumerate(self._messages[:-1]) if is_notice(message)}
        if not earlier or (not explain and sum(max(1, size) for size in sizes) <= budget):
            return [item for index, item in enumerate(earlier) if index not in notices]

        chat = self.read_chat()
        parts = self._score_parts(chat)
        scores = torch.stack(list(parts.values())).sum(0).tolist()
        kept = select(
            self.items, scores, [budget + 1 if at in notices else size for at, size in enumerate(sizes)], budget
        )
        return self._explained(kept, scores, parts, chat) if explain else [earlier[index] for index in kept]

    def read_chat(self) -> ChatState:
        """The chat without its last message is kept too, for another question may take that one's place."""
        chat, count = self._known, len(self._messages)
        for end in [*range(len(chat.sizes), count - 1, _CHUNK_MESSAGES), count - 1, count]:
            if end > len(chat.sizes):
                chat = self._read_on(chat, end)
                if end >= count - 1:
                    self._cache.put(self._hashes[end - 1], chat)
        return chat

    def _read_on(self, before: ChatState, end: int) -> ChatState:
        first, skipped, reader = len(before.sizes), len(self._known.sizes), before.reader.fork()
        messages = self._messages[first:end]
        encodings: list[Encoding] = self._encodings[first - skipped : end - skipped]
        turns = list(map(reader.read, messages, encodings))
        inputs = self._pipe.preprocess([GraphExample({"messages": messages}, turns, before.recent, first)])["inputs"]
        outputs = self._pipe.model(**inputs, state=before.state, use_cache=True)
        return ChatState(
            reader,
            (*before.recent, *turns)[-self._pipe.model.config.window :],
            outputs.state,
            tuple(self._sizes[:end]),
            (*before.terms, *map(MessageTerms.of, turns)),
            _extended(before.links, probabilities(outputs.logits)),
            _extended(before.meanings, outputs.get("meanings", outputs.get("embeddings"))),
        )

    def _score_parts(self, chat: ChatState) -> dict[str, torch.Tensor]:
        assert chat.links is not None
        if (weights := self._pipe.model.config.history_weights) is None:
            return {"replies": torch.tensor(relevance_to_last(chat.links, chat.meanings))}
        return score_parts(history_signals(chat.terms, chat.meanings, chat.links), weights)

    def _explained(
        self, kept: list[int], scores: list[float], parts: dict[str, torch.Tensor], chat: ChatState
    ) -> list[Record]:
        groups, chain, last = Groups(self.items), _reply_chain(chat), chat.terms[-1]
        entries = []
        for index in kept:
            own_terms, message = chat.terms[index], self._messages[index]
            speaker = [message["speaker"]] if own_terms.speaker in last.named else []
            entries.append(
                {
                    "index": index,
                    "message": self.items[index],
                    "score": scores[index],
                    "score_parts": {name: float(part[index]) for name, part in parts.items()},
                    "reply_chain": chain[: chain.index(index) + 1] if index in chain else [],
                    "shared_words": sorted(own_terms.stems[stem] for stem in _telling_stems(own_terms, chat.terms)),
                    "shared_names": speaker + sorted(own_terms.entities & last.entities),
                    "kept_with": [other for other in groups.members[groups.roots[index]] if other != index],
                    "required": any(groups.priority_flags(groups.roots[index])),
                }
            )
        return entries


def _extended(rows: torch.Tensor | None, batch_of_one: torch.Tensor | None) -> torch.Tensor | None:
    if batch_of_one is None:
        return None
    return torch.cat([*([] if rows is None else [rows]), batch_of_one[0].cpu()])


def _reply_chain(chat: ChatState) -> list[int]:
    """The last message, its best parent, that one's, and so on to the start of the thread."""
    assert chat.links is not None
    steps, chain = chat.links.argmax(-1).tolist(), [len(chat.links) - 1]
    while steps[chain[-1]]:
        chain.append(chain[-1] - steps[chain[-1]])
    return chain


def _telling_stems(own_terms: MessageTerms, terms: Sequence[MessageTerms]) -> list[str]:
    """The stems that it shares with the last message, but for those that a fifth of a longer chat has too."""
    shared, most = own_terms.stems.keys() & terms[-1].stems.keys(), max(3, len(terms) // 5)
    return [stem for stem in shared if sum(stem in other.stems for other in terms) <= most]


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

    def priority_flags(self, root: int) -> list[bool]:
        """Whether a group is each of these, the most needed first: the opening system messages, the last message's own
        tool call, the turn that it serves, and the exchange before that.
        """
        return [root < self._opening, *(root == one for one in self._needed)]


def select(messages: Sequence[Any], relevance: Sequence[float], sizes: Sequence[int], budget: int) -> list[int]:
    """The indices, in order, of the earlier messages to keep: flagged groups, and then the most relevant."""
    groups = Groups(messages)

    def priority(root: int) -> tuple[float, ...]:
        return *groups.priority_flags(root), max(relevance[index] for index in groups.members[root])

    kept = []
    for root in sorted(groups.members, key=priority, reverse=True):
        if (size := sum(max(1, sizes[index]) for index in groups.members[root])) <= budget:
            kept += groups.members[root]
            budget -= size
    return sorted(kept)


def role_of(item: Any) -> Any:
    """An item of a type but no role, such as a call, is the assistant's doing."""
    role = _field(item, "role") or (_field(item, "type") and "assistant")
    return "assistant" if role == "model" else role


def image_tokens(item: Any) -> int:
    return _IMAGE_TOKENS * sum(map(_is_image, _nested(item)))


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
            inner = next((piece[key] for key in _CALLS + _RESULTS if isinstance(piece.get(key), Mapping)), piece)
            yield inner, _is_result(piece)


def _is_result(piece: Any) -> bool:
    is_typed = str(_field(piece, "type")).endswith(("tool_result", "tool-result", "call_output"))
    return is_typed or _field(piece, "role") in ("tool", "function") or any(_field(piece, key) for key in _RESULTS)


def _is_image(value: Any) -> bool:
    return _field(value, "type") in ("image", "image_url", "input_image") or isinstance(_field(value, "image"), Mapping)


def _nested(value: Any) -> Iterator[Any]:
    yield value
    for member in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        if isinstance(member, Mapping | list):
            yield from _nested(member)


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else None
