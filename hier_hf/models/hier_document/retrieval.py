"""A question's contexts as passages, and which bear on it: those that match, and those that a match leads to."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from ..common.base_pipeline import FILE_NAME
from ..common.packing import LRUCache
from ..common.questions import Context
from ..common.records import Record
from ..common.sentence_encoder import SentenceEncoder
from ..common.terms import bm25_scores, rarity, text_stems

_MOST_CHARACTERS = 800
_HEADING = re.compile(r".{1,80}(?<![.!?;,\"')\u201d\u3002])")
_FEWEST_BEFORE_HEADING = 100
_CAPITALISED = re.compile(r"(?<=\w )[A-Z]\w+|\b\d{3,}")
_NAME_OR_YEAR = re.compile(r"(?<=\w )[A-Z]\w+|\b(?:1\d|20)\d\d\b")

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
_PASSAGES_AT_ONCE, _CACHED_PASSAGES = 200, 100_000


class Passage(NamedTuple):
    """Some sentences of a context, in a row.

    Args:
        text: Those sentences, after the title if that is one to read.
        stems, title, names: The stems of all its words, of its title's, and of its names and numbers.
    """

    sentences: range
    text: str
    stems: frozenset[str]
    title: frozenset[str]
    names: frozenset[str]


def title_to_read(title: str) -> str:
    """A number or a file's name tells where a text is from, and is no part of it."""
    return "" if title.isdigit() or FILE_NAME.search(title) else title


def passages_of(context: Record) -> list[Passage]:
    title, sentences, passages = title_to_read(context["title"]), context["sentences"], []
    of_title = text_stems(re.sub(r"\(.*\)$", "", title))
    for run in _runs(sentences):
        if body := " ".join(sentences[index].strip() for index in run).strip():
            stems, names = text_stems(f"{context['title']} {body}"), text_stems(" ".join(_CAPITALISED.findall(body)))
            passages.append(Passage(run, f"{title}: {body}" if title else body, stems, of_title, names))
    return passages


def missing_names(question: str, contexts: Sequence[Context]) -> list[str]:
    """The question's names and years that none of `contexts` has. In Title Case, no word tells as a name."""
    names = _NAME_OR_YEAR.findall(question) if any(word[0].islower() for word in question.split()) else []
    texts = [" ".join([one["title"], *one["sentences"]]).casefold() for one in contexts] if names else []
    return [name for name in dict.fromkeys(names) if not any(min(text_stems(name)) in text for text in texts)]


def _runs(sentences: Sequence[str]) -> Iterator[range]:
    """A passage ends where it is full, and before a heading."""
    start = size = 0
    for index, sentence in enumerate(sentences):
        opens_part = size >= _FEWEST_BEFORE_HEADING and index + 1 < len(sentences) and _HEADING.fullmatch(sentence)
        if opens_part or (size >= _FEWEST_BEFORE_HEADING and size + len(sentence) > _MOST_CHARACTERS):
            yield range(start, index)
            start, size = index, 0
        size += len(sentence)
    yield range(start, len(sentences))


def excerpt(question: Record, kept: Mapping[int, Sequence[int]]) -> Record:
    """The record with the `kept` sentences of those contexts only, and its supporting facts counted anew."""
    contexts = [(question["context"][number], indices) for number, indices in kept.items()]
    shorter = [{"title": one["title"], "sentences": [one["sentences"][at] for at in own]} for one, own in contexts]
    if "supporting_facts" not in question:
        return {**question, "context": shorter}
    facts = [
        [one["title"], place]
        for one, indices in contexts
        for place, index in enumerate(indices)
        if [one["title"], index] in question["supporting_facts"]
    ]
    return {**question, "context": shorter, "supporting_facts": facts}


# A context's passages, and their vectors (passages, width) where there is an encoder.
EncodedPassages = tuple[list[Passage], Tensor | None]


class PassageIndex:
    """Parts contexts into passages and encodes those. It caches the latest, so that another question costs little."""

    def __init__(self, encoder: SentenceEncoder | None = None) -> None:
        self.encoder = encoder
        self._cache = LRUCache(_CACHED_PASSAGES, _count_passages)

    def read(self, contexts: Sequence[Record], on_status: Callable[[str], None] | None = None) -> list[EncodedPassages]:
        """`on_status` hears of the progress, where there is much to encode."""
        keys = [(context["title"], *context["sentences"]) for context in contexts]
        known = {key: cached for key in keys if (cached := self._cache.get(key))}
        new = {key: passages_of(one) for key, one in zip(keys, contexts, strict=True) if key not in known}
        encoded: Iterable[Tensor | None] = [None] * len(new)
        if self.encoder and (texts := [passage.text for passages in new.values() for passage in passages]):
            parts = []
            for start in range(0, len(texts), _PASSAGES_AT_ONCE):
                if on_status and len(texts) > _PASSAGES_AT_ONCE:
                    on_status(f"Encoded {start:,} of {len(texts):,} passages")
                parts.append(self.encoder.embed(texts[start : start + _PASSAGES_AT_ONCE], PASSAGE_TOKENS))
            encoded = torch.cat(parts).split(list(map(len, new.values())))
        for (key, passages), vectors in zip(new.items(), encoded, strict=True):
            known[key] = passages, vectors
            self._cache.put(key, known[key])
        return [known[key] for key in keys]


def _count_passages(encoded: EncodedPassages) -> int:
    return len(encoded[0])


class Retrieval:
    """One question against the passages of its contexts. `owners` gives each passage's context."""

    def __init__(self, question: Record, index: PassageIndex, on_status: Callable[[str], None] | None = None) -> None:
        read = index.read(question["context"], on_status)
        self.passages = [passage for passages, _ in read for passage in passages]
        self.owners = [number for number, (passages, _) in enumerate(read) for _ in passages]
        self._asked = text_stems(question["question"])
        self._vectors, self._query = torch.zeros(len(self.passages), 1), torch.zeros(1)
        if index.encoder:
            self._vectors = torch.cat([vectors for _, vectors in read if vectors is not None])
            self._query = index.encoder.embed([question["question"]])[0]
        self.weights = torch.tensor(WEIGHTS["meaning" if index.encoder else "words"])

    def passage_probabilities(self) -> Tensor:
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
