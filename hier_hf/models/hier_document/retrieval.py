"""Which passages bear on a question: those that match it, and those that a match leads on to."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import chain
from threading import Lock

import torch
from torch import Tensor

from ..common.phrase_vectors import PhraseVectors
from ..common.records import Record
from ..common.wording import bm25_scores, rarity, text_stems
from .passages import Passage, passages_of

# What each signal counts for in the score of a pair of passages, with a sentence encoder and by words alone.
# scripts/fit_retrieval_weights.py learnt them from HotpotQA's training questions and the model-written sample.
SIGNALS = (
    *("meaning", "words", "titled", "next meaning", "next words", "next titled"),
    *("covered", "linked", "shared names", "likeness"),
)
WEIGHTS = {
    "meaning": (9.86, -1.29, 3.81, 4.06, 0.33, 1.84, 8.76, 4.27, 1.93, -3.12),
    "words": (0.0, -0.22, 5.18, 0.0, 0.73, 2.39, 9.64, 4.2, 1.63, 0.0),
}
PASSAGE_TOKENS = 256
_FIRST_HOPS, _FIRST_HOP_WEIGHTS = 10, (2.0, 1.0, 0.5)
_PASSAGES_AT_ONCE, _MOST_REMEMBERED = 200, 100_000

# A context's passages, and their vectors (passages, width) where there is an encoder.
Read = tuple[list[Passage], Tensor | None]


class PassageMemory:
    """The passages of the contexts that were asked about last, so that another question does not encode them again.

    A copy, as for another process, starts empty.
    """

    def __init__(self, vectors: PhraseVectors | None = None) -> None:
        self.vectors, self._lock = vectors, Lock()
        self._known: dict[tuple[str, ...], Read] = {}

    def __reduce__(self) -> tuple[type, tuple[PhraseVectors | None]]:
        return PassageMemory, (self.vectors,)

    def read(self, contexts: Sequence[Record], tell: Callable[[str], None] | None = None) -> list[Read]:
        """`tell` hears of the progress, where there is much to encode."""
        keys = [(context["title"], *context["sentences"]) for context in contexts]
        with self._lock:
            new = {key: passages_of(one) for key, one in zip(keys, contexts, strict=True) if key not in self._known}
            encoded: Iterable[Tensor | None] = [None] * len(new)
            if self.vectors and (texts := [passage.text for passages in new.values() for passage in passages]):
                parts = []
                for start in range(0, len(texts), _PASSAGES_AT_ONCE):
                    if tell and len(texts) > _PASSAGES_AT_ONCE:
                        tell(f"Encoded {start:,} of {len(texts):,} passages")
                    parts.append(self.vectors.embed(texts[start : start + _PASSAGES_AT_ONCE]))
                encoded = torch.cat(parts).split(list(map(len, new.values())))
            self._known |= {key: (new[key], vectors) for key, vectors in zip(new, encoded, strict=True)}
            self._known |= {key: self._known.pop(key) for key in set(keys)}
            held = sum(len(passages) for passages, _ in self._known.values()) if new else 0
            for _ in range(len(self._known) - len(set(keys))):  # This question's own come last, and stay.
                if held <= _MOST_REMEMBERED:
                    break
                held -= len(self._known.pop(next(iter(self._known)))[0])
            return [self._known[key] for key in keys]


class Retrieval:
    """One question against the passages of its contexts. `owners` gives each passage's context."""

    def __init__(self, question: Record, memory: PassageMemory, tell: Callable[[str], None] | None = None) -> None:
        read = memory.read(question["context"], tell)
        self.passages = [passage for passages, _ in read for passage in passages]
        self.owners = [number for number, (passages, _) in enumerate(read) for _ in passages]
        self._asked = text_stems(question["question"])
        self._vectors, self._query = torch.zeros(len(self.passages), 1), torch.zeros(1)
        if memory.vectors:
            self._vectors = torch.cat([vectors for _, vectors in read if vectors is not None])
            self._query = memory.vectors.embed([question["question"]])[0]
        self.weights = torch.tensor(WEIGHTS["meaning" if memory.vectors else "words"])

    def chances(self) -> Tensor:
        """For each passage, the chance that it is one of the two that the question needs most."""
        if len(self.passages) < 2:
            return torch.ones(len(self.passages))
        firsts, signals = self.signals()
        pairs = pair_scores(firsts, signals, self.weights).flatten().softmax(0).view(len(firsts), -1)
        return pairs.sum(0).index_add(0, firsts, pairs.sum(1)).clamp(max=1)

    def signals(self) -> tuple[Tensor, Tensor]:
        """The best first hops (hops,), and `SIGNALS` for each of them with every passage (hops, passages, signals)."""
        passages, asked = self.passages, self._asked
        matched = [passage.stems & asked for passage in passages]
        worth = _rarities(matched)
        whole = sum(worth.values()) or 1.0
        own = torch.stack(
            [
                self._vectors @ self._query,
                bm25_scores([passage.stems for passage in passages], asked) / whole,
                torch.tensor([float(bool(passage.title) and passage.title <= asked) for passage in passages]),
            ],
            dim=-1,
        )
        firsts = (own @ torch.tensor(_FIRST_HOP_WEIGHTS)).argsort(descending=True, stable=True)[:_FIRST_HOPS]

        leads = frozenset().union(*(passages[first].names for first in firsts)) - asked
        of_names, rarest = _rarities([passage.stems & leads for passage in passages]), rarity(2, max(2, len(passages)))
        between = [
            [
                (
                    _total(matched[first] | matched[second], worth) / whole,
                    float(bool(other.title) and other.title != one.title and other.title <= one.stems),
                    max((of_names.get(name, 0.0) for name in one.names & other.stems), default=0.0) / rarest,
                )
                for second, other in enumerate(passages)
            ]
            for first, one in ((first, passages[first]) for first in firsts.tolist())
        ]
        likeness = (self._vectors[firsts] @ self._vectors.T)[..., None]
        sides = torch.broadcast_tensors(own[firsts, None], own[None])
        return firsts, torch.cat([*sides, torch.tensor(between), likeness], dim=-1)

    def sentences_of(self, chosen: Iterable[int]) -> dict[int, list[int]]:
        """The sentences of the `chosen` passages, by context. The contexts come in the order of their first choice."""
        kept: dict[int, list[int]] = {}
        for index in chosen:
            kept.setdefault(self.owners[index], []).extend(self.passages[index].sentences)
        return {number: sorted(indices) for number, indices in kept.items()}


def pair_scores(firsts: Tensor, signals: Tensor, weights: Tensor) -> Tensor:
    """(hops, passages). A passage makes no pair with itself."""
    return (signals @ weights).scatter(1, firsts[:, None], -torch.inf)


def _rarities(stems: Sequence[Set[str]]) -> dict[str, float]:
    return {stem: rarity(count, len(stems)) for stem, count in sorted(Counter(chain.from_iterable(stems)).items())}


def _total(stems: Set[str], weights: Mapping[str, float]) -> float:
    return sum(map(weights.__getitem__, stems))
