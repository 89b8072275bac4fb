"""Choosing the history for a prompt within a budget of tokens, and the reasons for the choice."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn.functional import normalize

from ..common.classification import probabilities
from ..common.conversations import Message, as_plain, is_notice
from ..common.packing import LRUCache
from ..common.records import Record
from .chat_items import Groups, attachment_tokens, select
from .graph import GraphState
from .history_ranking import MessageTerms, history_signals, relevance_to_last, score_parts
from .processing_conversation_gnn import GraphExample
from .turns import Turn, TurnReader

_CHUNK_MESSAGES = 1024
_CACHED_CHATS, _CACHED_MESSAGES = 64, 50_000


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
        self._plain = list(map(as_plain, self.items))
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
            sizes = [size + attachment_tokens(item) for size, item in zip(self._sizes, self._plain[:-1], strict=False)]
        notices = {index for index, message in enumerate(self._messages[:-1]) if is_notice(message)}
        if not earlier or (not explain and sum(max(1, size) for size in sizes) <= budget):
            return [item for index, item in enumerate(earlier) if index not in notices]

        chat = self.read_chat()
        parts = self._score_parts(chat)
        scores = torch.stack(list(parts.values())).sum(0).tolist()
        kept = select(
            self._plain, scores, [budget + 1 if at in notices else size for at, size in enumerate(sizes)], budget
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
        known = inputs["known_links"].float()
        links = torch.where(known.any(-1, keepdim=True), normalize(known, p=1, dim=-1), probabilities(outputs.logits))
        return ChatState(
            reader,
            (*before.recent, *turns)[-self._pipe.model.config.window :],
            outputs.state,
            tuple(self._sizes[:end]),
            (*before.terms, *map(MessageTerms.of, turns)),
            _extended(before.links, links),
            _extended(before.meanings, outputs.get("meanings", outputs.get("embeddings"))),
        )

    def _score_parts(self, chat: ChatState) -> dict[str, torch.Tensor]:
        assert chat.links is not None
        if (weights := self._pipe.model.config.history_weights) is None:
            return {"replies": torch.tensor(relevance_to_last(chat.links, chat.meanings))}
        return score_parts(history_signals(chat.terms, chat.meanings, chat.links), chat.links, weights)

    def _explained(
        self, kept: list[int], scores: list[float], parts: dict[str, torch.Tensor], chat: ChatState
    ) -> list[Record]:
        groups, chain, last = Groups(self._plain), _reply_chain(chat), chat.terms[-1]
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
