"""The sentences of a paper that matter most, by features of their place and their words that belong to no one field.

One weighted sum scores each sentence. Another foretells how often the abstract would use each word, and the sentences
are chosen that between them bring the most of those words.
"""

import heapq
import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..common.papers import sentence_spans
from ..common.terms import STOP_WORDS

_NAME_WORD = re.compile(r"[^\W\d_]{3,}")
_STEM_LETTERS = 6
_FULL_LENGTH = 25
_LONGEST = 80
# This many words are added to a sentence's length, so that a scrap is worth little.
_SCRAP = 3
_CUES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "own_work": r"\b(this|present|current|our) (\w+ )?(study|paper|trial|work|article)\b",
        "aim": r"\b(aim(s|ed)?|purpose|objective|goal|we (\w+ )?(propos|present|investigat|describ|introduc|exami))",
        "we": r"\b(we|our)\b",
        "design": r"\b(randomi[sz]ed|randomly|enrolled|recruited|primary (outcome|end))",
        "finding": r"\b(significant|compared|than|versus|vs|improve|outperform|in conclusion)",
        "test": r"\bp ?[<=>]|\bCI\b",
        "citation": r"\[\d|\bet al\b|\b(19|20)\d\d[a-z]?[);]",
        "pointer": r"\b(table|fig(ure)?s?|section|equation)\b",
        "link_word": r"^(however|moreover|furthermore|also|in addition|for example|thus|these|this|they|it)\b",
    }.items()
}
# These were fitted on the papers of the recipe section-led/pretrained. Training a model that chooses starts from them.
SENTENCE_WEIGHTS: dict[str, float] = {
    **{"aim": 0.019, "citation": -0.026, "conclusion": 0.13, "conclusion_depth": -0.06, "conclusion_end": 0.078},
    **{"conclusion_start": 0.066, "design": 0.039, "discussion": 0.105, "discussion_depth": -0.021},
    **{"discussion_end": 0.044, "discussion_start": 0.064, "finding": 0.012, "intro": 0.099, "intro_depth": -0.001},
    **{"intro_end": 0.065, "intro_start": 0.043, "like_paper": 0.359, "like_title": 0.409, "link_word": 0.003},
    **{"methods": 0.09, "methods_depth": -0.009, "methods_end": 0.001, "methods_start": 0.038, "numbers": -0.04},
    **{"other": 0.013, "other_depth": -0.004, "other_end": 0.059, "other_start": 0.089, "own_work": 0.014},
    **{"pointer": -0.016, "recurring": 0.158, "results": 0.084, "results_depth": -0.006, "results_end": 0.065},
    **{"results_start": 0.07, "shortness": 0.051, "test": 0.033, "we": -0.005},
}
WORD_WEIGHTS: dict[str, float] = {
    **{"always": 2.348, "best_rank": -0.066, "count": 0.593, "has_conclusion": 0.061, "has_discussion": 0.306},
    **{"has_intro": 0.114, "has_methods": 0.236, "has_other": 0.02, "has_results": -0.172, "high_salience": -0.539},
    **{"in_conclusion": 0.006, "in_discussion": -0.086, "in_intro": 0.025, "in_methods": -0.011, "in_other": -0.033},
    **{"in_results": 0.076, "in_title": 0.259, "length": -0.53, "number": 0.13, "salience": 0.721, "short": 0.014},
    **{"spread": 0.401, "stop_word": -0.185},
}
# The share of its score that a sentence loses if all its words are in those already chosen.
_COST_OF_REPEATING = 0.25
# What a sentence's own score counts for beside the words that it brings, and how many sentences compete.
_OWN_SCORE, _SHORTLIST = 0.5, 80


class ScoredSentence(NamedTuple):
    """`span` is its place in the text of the section with the index `section`.

    `tokens` are its words in order, and `words` is its TF-IDF vector, of length 1.
    """

    section: int
    span: tuple[int, int]
    role: str
    tokens: list[str]
    words: dict[str, float]
    features: dict[str, float]


def describe_sentences(title: str, texts: Sequence[str], roles: Sequence[str]) -> list[ScoredSentence]:
    """Every sentence of the sections `texts`, in order."""
    spans = [sentence_spans(text) for text in texts]
    stems = [[_stems(text[start:end]) for start, end in its] for text, its in zip(texts, spans, strict=True)]
    holders = Counter(stem for section in stems for sentence in section for stem in sentence)
    rarity = {stem: math.log(1 + sum(map(len, spans)) / count) for stem, count in holders.items()}

    def vector(counts: Mapping[str, int]) -> dict[str, float]:
        weights = {stem: (1 + math.log(count)) * rarity[stem] for stem, count in counts.items() if stem in rarity}
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}

    tokens = [[words_of(text[start:end]) for start, end in its] for text, its in zip(texts, spans, strict=True)]
    phrases = Counter(pair for section in tokens for sentence in section for pair in set(pairwise(sentence)))
    topics = {"like_title": vector(dict.fromkeys(_stems(title), 1)), "like_paper": vector(holders)}
    sentences = []
    for index, (text, role, its) in enumerate(zip(texts, roles, spans, strict=True)):
        for place, (start, end) in enumerate(its):
            words, length = vector(dict.fromkeys(stems[index][place], 1)), len(text[start:end].split())
            own = tokens[index][place]
            recurring = (math.log(phrases[pair]) for pair in set(pairwise(own)) if not STOP_WORDS.issuperset(pair))
            features = {
                "recurring": math.fsum(recurring) / (len(own) + _SCRAP),
                "numbers": sum(map(str.isdigit, own)) / (len(own) + _SCRAP),
                role: 1.0,
                f"{role}_start": 1 / (1 + place),
                f"{role}_end": 1 / (len(its) - place),
                f"{role}_depth": place / len(its),
                "shortness": max(0.0, 1 - length / _FULL_LENGTH),
                **{name: sum(words[stem] * topic.get(stem, 0.0) for stem in words) for name, topic in topics.items()},
                **{name: 1.0 for name, cue in _CUES.items() if cue.search(text[start:end])},
            }
            # What is far longer than any sentence is mostly a table that has lost its lines.
            sentences.append(
                ScoredSentence(index, (start, end), role, own, words, features if length <= _LONGEST else {})
            )
    return sentences


def choose_sentences(
    sentences: Sequence[ScoredSentence],
    sizes: Sequence[int],
    overheads: Sequence[int],
    budget: int,
    weights: Mapping[str, float],
) -> list[int]:
    """The indices of the best that fit `budget`, best first. A section's first costs its entry of `overheads` more."""
    scores = [weighted(one.features, weights) for one in sentences]
    # Each has a token at least, so those further down could hardly be chosen.
    left = sorted(range(len(sentences)), key=lambda index: -scores[index])[:budget]
    holders: dict[str, list[int]] = {}
    for index in left:
        for stem in sentences[index].words:
            holders.setdefault(stem, []).append(index)
    chosen, repeated, extra = list[int](), [0.0] * len(sentences), list(overheads)
    while left := [index for index in left if sizes[index] + extra[sentences[index].section] <= budget]:
        best = max(left, key=lambda index: scores[index] - _COST_OF_REPEATING * abs(scores[index]) * repeated[index])
        chosen.append(best)
        left.remove(best)
        budget -= sizes[best] + extra[sentences[best].section]
        extra[sentences[best].section] = 0
        for stem in sentences[best].words:
            for index in holders.pop(stem, []):
                repeated[index] += sentences[index].words[stem] ** 2
    return chosen


def describe_words(
    title: str, sentences: Sequence[ScoredSentence], scores: Sequence[float]
) -> dict[str, dict[str, float]]:
    """The features of each word of a paper, whose sentences have `scores`."""
    by_role, sections = defaultdict[str, Counter[str]](Counter), defaultdict(set)
    salience, best_rank = defaultdict[str, float](float), dict[str, int]()
    for rank, index in enumerate(sorted(range(len(sentences)), key=lambda index: -scores[index])):
        sentence = sentences[index]
        by_role[sentence.role].update(sentence.tokens)
        for word in sentence.tokens:
            salience[word] += 1 / (1 + (rank / 12) ** 2)
            sections[word].add(sentence.section)
            best_rank.setdefault(word, rank)
    counts, in_title = sum(by_role.values(), Counter[str]()), set(words_of(title))
    shared = {"always": 1.0, "length": math.log(counts.total() or 1), **{f"has_{role}": 1.0 for role in by_role}}
    scales, parts = (
        {role: 500 / (own.total() + 100) for role, own in by_role.items()},
        len({one.section for one in sentences}),
    )
    return {
        word: {
            **shared,
            "count": math.log(count),
            "salience": math.log(0.1 + salience[word]),
            "high_salience": math.log1p(salience[word]),
            "best_rank": math.log1p(best_rank[word]),
            "spread": len(sections[word]) / parts,
            "in_title": word in in_title,
            "number": word.isdigit(),
            "stop_word": word in STOP_WORDS,
            "short": len(word) < 3,
            **{f"in_{role}": math.log1p(own[word] * scales[role]) for role, own in by_role.items()},
        }
        for word, count in counts.items()
    }


class Coverage:
    """Chooses sentences by how many of an abstract's words they are expected to bring.

    The times that the abstract uses a word follow a Poisson distribution. So the second use of a word is worth the
    chance that the abstract has it twice, and repeating a chosen sentence gains little.
    """

    def __init__(
        self,
        title: str,
        sentences: Sequence[ScoredSentence],
        sentence_weights: Mapping[str, float],
        word_weights: Mapping[str, float],
    ) -> None:
        self._counts = [Counter(sentence.tokens) for sentence in sentences]
        self._scores = [weighted(sentence.features, sentence_weights) for sentence in sentences]
        words = describe_words(title, sentences, self._scores)
        self._rates = {word: math.exp(min(5.0, weighted(features, word_weights))) for word, features in words.items()}
        self._used = Counter[str]()
        self.chosen: list[int] = []

    @property
    def expected_words(self) -> float:
        """The length that the abstract is expected to have."""
        return math.fsum(self._rates.values())

    def gain(self, index: int) -> float:
        counts = self._counts[index]
        chances = (
            _chance_of_more(self._rates[word], self._used[word] + use)
            for word, count in counts.items()
            for use in range(count)
        )
        return math.fsum(chances) / (counts.total() + _SCRAP) + _OWN_SCORE * self._scores[index]

    def add(self, index: int) -> None:
        if index not in self.chosen:
            self.chosen.append(index)
            self._used.update(self._counts[index])

    def fill(self, candidates: Iterable[int], sizes: Sequence[float], budget: float) -> None:
        """Take the best of `candidates`, one at a time, while all that are chosen fit `budget`."""
        ranked = sorted(set(candidates) - set(self.chosen), key=lambda index: (-self._scores[index], index))
        for_twice_the_budget = bisect_right(list(accumulate(sizes[index] for index in ranked)), 2 * budget)
        del ranked[max(_SHORTLIST, for_twice_the_budget) :]
        budget -= sum(sizes[index] for index in self.chosen)
        # A gain only falls as others are chosen, so it is worked out again only when it has come to the top.
        heap = [(-math.inf, rank, index) for rank, index in enumerate(ranked)]
        while heap:
            known, rank, index = heapq.heappop(heap)
            if sizes[index] > budget:
                continue
            if (gain := self.gain(index)) < -known:
                heapq.heappush(heap, (-gain, rank, index))
            else:
                self.add(index)
                budget -= sizes[index]


def _chance_of_more(rate: float, count: int) -> float:
    term, chance = math.exp(-rate), 1.0
    for times in range(1, count + 2):
        chance, term = chance - term, term * rate / times
    return chance


def weighted(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return sum(weights.get(name, 0.0) * value for name, value in features.items())


def words_of(text: str) -> list[str]:
    """Every word and number, cut to its stem."""
    return [word[:_STEM_LETTERS] for word in re.findall(r"[^\W_]+", text.lower())]


def _stems(text: str) -> list[str]:
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in _NAME_WORD.findall(text.lower())))
