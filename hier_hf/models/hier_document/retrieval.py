"""A question's contexts as passages, and which bear on it: those that match, and those that a match leads to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..common.base_pipeline import FILE_NAME
from ..common.packing import LRUCache
from ..common.questions import Context, place_of
from ..common.records import Record
from ..common.sentence_encoder import CrossEncoder, SentenceEncoder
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
_CACHED_PASSAGES = 100_000
# Up to about 200 pages are encoded whole. Of more, only the passages that match the question's words best are.
_ENCODED_WHOLE, SHORTLIST = 1000, 100
_RERANKED, _RERANKER_WEIGHT = 10, 0.3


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


def passages_of(context: Record) -> Iterator[Passage]:
    """No passage runs on from one place of a file into the next."""
    sentences = context["sentences"]
    starts = sorted({0, *(min(place["start"], len(sentences)) for place in context.get("places", []))})
    for start, end in pairwise([*starts, len(sentences)]):
        title = title_to_read(named := subject_at(context, start))
        of_title = text_stems(re.sub(r"\(.*\)$", "", title))
        for run in _runs(sentences, start, end, finds_headings="places" not in context):
            if body := " ".join(sentences[index].strip() for index in run).strip():
                stems, names = text_stems(f"{named} {body}"), text_stems(" ".join(_CAPITALISED.findall(body)))
                yield Passage(run, f"{title}: {body}" if title else body, stems, of_title, names)


def subject_at(context: Mapping[str, Any], sentence: int) -> str:
    return place["subject"] if (place := place_of(context, sentence)) else context["title"]


def missing_names(question: str, contexts: Sequence[Context]) -> list[str]:
    """The question's names and years that none of `contexts` has. In Title Case, no word tells as a name."""
    names = _NAME_OR_YEAR.findall(question) if any(word[0].islower() for word in question.split()) else []
    texts = [" ".join([one["title"], *one["sentences"]]).casefold() for one in contexts] if names else []
    return [name for name in dict.fromkeys(names) if not any(min(text_stems(name)) in text for text in texts)]


def _runs(sentences: Sequence[str], start: int, end: int, finds_headings: bool) -> Iterator[range]:
    """A passage ends where it is full, and before a heading."""
    size = 0
    for index in range(start, end):
        opens_part = finds_headings and index + 1 < end and _HEADING.fullmatch(sentences[index])
        if size >= _FEWEST_BEFORE_HEADING and (opens_part or size + len(sentences[index]) > _MOST_CHARACTERS):
            yield range(start, index)
            start, size = index, 0
        size += len(sentences[index])
    yield range(start, end)


# Sentences that are read together: the number of their context, and their indices in it.
Extract = tuple[int, list[int]]


def excerpt(question: Record, kept: Sequence[Extract]) -> Record:
    """The record with the `kept` sentences only, and its supporting facts counted anew."""
    contexts, facts = [], []
    for number, indices in kept:
        whole = question["context"][number]
        title = subject_at(whole, indices[0]) if indices else whole["title"]
        contexts.append({"title": title, "sentences": [whole["sentences"][index] for index in indices]})
        facts += [
            [title, at]
            for at, index in enumerate(indices)
            if [whole["title"], index] in question.get("supporting_facts", [])
        ]
    return {**question, "context": contexts} | ({"supporting_facts": facts} if "supporting_facts" in question else {})


class PassageIndex:
    """Parts contexts into passages and encodes those. It caches the latest, so that another question costs little."""

    def __init__(self, encoder: SentenceEncoder | None = None, reranker: CrossEncoder | None = None) -> None:
        self.encoder, self.reranker = encoder, reranker
        self._passages = LRUCache[list[Passage]](_CACHED_PASSAGES, len)
        self._vectors = LRUCache[Tensor](_CACHED_PASSAGES, lambda vector: 1)

    def passages(self, context: Record) -> list[Passage]:
        key = (context["title"], str(context.get("places")), *context["sentences"])
        if (passages := self._passages.get(key)) is None:
            self._passages.put(key, passages := list(passages_of(context)))
        return passages

    def vectors(self, texts: Sequence[str]) -> Tensor:
        """(texts, width), or zeros where there is no encoder."""
        if self.encoder is None or not texts:
            return torch.zeros(len(texts), 1)
        known = {text: vector for text in texts if (vector := self._vectors.get(text)) is not None}
        if new := [text for text in texts if text not in known]:
            for text, vector in zip(new, self.encoder.embed(new, PASSAGE_TOKENS), strict=True):
                self._vectors.put(text, known.setdefault(text, vector))
        return torch.stack([known[text] for text in texts])


class Retrieval:
    """One question against the passages of its contexts, of which there are `found`.

    `passages` are those on the shortlist, and `owners` gives the context of each.
    """

    def __init__(self, question: Record, index: PassageIndex) -> None:
        self._question, self._index, self._asked = question, index, text_stems(question["question"])
        every = [(number, one) for number, context in enumerate(question["context"]) for one in index.passages(context)]
        self.found = len(every)
        if index.encoder and self.found > max(_ENCODED_WHOLE, SHORTLIST):
            every = [every[at] for at in _shortlist([passage for _, passage in every], self._asked)]
        self.owners, self.passages = [number for number, _ in every], [passage for _, passage in every]
        self.weights = torch.tensor(WEIGHTS["meaning" if index.encoder else "words"])

    def best(self, count: int) -> tuple[dict[int, float], float | None]:
        """The `count` likeliest passages with their chances, and any reranker's score of the most relevant one."""
        chances, relevance = self.passage_probabilities(), None
        ranked = chances.argsort(descending=True, stable=True)[: max(count, _RERANKED)]
        chances = chances[ranked]
        if self._index.reranker:
            texts = [self.passages[at].text for at in ranked]
            scores = self._index.reranker.relevance(self._question["question"], texts, PASSAGE_TOKENS)
            relevance = float(scores.max())
            chances = (
                chances.logit(0.01) + _RERANKER_WEIGHT * (scores - scores.topk(min(2, len(scores))).values[-1])
            ).sigmoid()
        kept = chances.argsort(descending=True, stable=True)[:count]
        return dict(zip(ranked[kept].tolist(), chances[kept].tolist(), strict=True)), relevance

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
        vectors = self._index.vectors([self._question["question"], *(passage.text for passage in passages)])
        query, vectors = vectors[0], vectors[1:]
        matched = [passage.stems & asked for passage in passages]
        worth = _rarities(matched)
        whole = sum(worth.values()) or 1.0
        own = torch.stack(
            [
                vectors @ query,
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
        likeness = (vectors[firsts] @ vectors.T)[..., None]
        sides = torch.broadcast_tensors(own[firsts, None], own[None])
        return firsts, torch.cat([*sides, torch.tensor(between), likeness], dim=-1)

    def sentences_of(self, chosen: Iterable[int]) -> list[Extract]:
        """Those of the `chosen` passages, joined by context and subject, in the order of their first choice."""
        kept: dict[tuple[int, str], list[int]] = {}
        for index in chosen:
            number, sentences = self.owners[index], self.passages[index].sentences
            kept.setdefault((number, subject_at(self._question["context"][number], sentences[0])), []).extend(sentences)
        return [(number, sorted(indices)) for (number, _), indices in kept.items()]


def _shortlist(passages: Sequence[Passage], asked: Set[str]) -> list[int]:
    """The best by the question's words; and for a second hop, some by the names in the very best."""
    stems = [passage.stems for passage in passages]
    ranked = bm25_scores(stems, asked).argsort(descending=True, stable=True).tolist()
    leads = frozenset().union(*(passages[at].names for at in ranked[:3])) - asked
    led_to = bm25_scores(stems, asked | leads).argsort(descending=True, stable=True).tolist()
    return sorted(list(dict.fromkeys([*ranked[: SHORTLIST * 4 // 5], *led_to]))[:SHORTLIST])


def pair_scores(firsts: Tensor, signals: Tensor, weights: Tensor) -> Tensor:
    """(hops, passages). A passage makes no pair with itself."""
    return (signals @ weights).scatter(1, firsts[:, None], -torch.inf)


def _rarities(stems: Sequence[Set[str]]) -> dict[str, float]:
    return {stem: rarity(count, len(stems)) for stem, count in sorted(Counter(chain.from_iterable(stems)).items())}


def _total(stems: Set[str], weights: Mapping[str, float]) -> float:
    return sum(map(weights.__getitem__, stems))
