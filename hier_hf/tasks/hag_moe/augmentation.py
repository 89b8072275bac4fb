"""More training reviews, made from checked ones."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from random import Random
from typing import Any

from ...models.common.records import Record, Span
from ...models.common.reviews import marks_all_opinions, marks_all_quotes
from ...models.hag_moe.configuration_hag_moe import HAGMoEConfig
from ..base import Augmentation
from ..retyping import SENTENCE_GAP, retyped_text

_WORD = re.compile(r"\w+")
# A word is typical of aspects, or of opinions, if it is marked this often, and in this share of its occurrences.
_FEWEST_MARKS, _ASPECT_SHARE, _OPINION_SHARE = 3, 0.15, 0.27
_LONGEST_PLAIN_SENTENCE = 160
_JOINED_REVIEWS = range(2, 6)


@dataclass(frozen=True)
class ReviewAugmentation(Augmentation):
    """Further reviews to learn from.

    Args:
        joined_reviews: This many for each labelled one, by joining two of different polarity. They teach the model to
            keep an opinion with its own aspect.
        excerpts: This many short ones for each review that marks its opinions, by cutting sentences out.
        plain_mentions: This many sentences, for each such review, that name a common aspect and hold no opinion. They
            teach "neutral" where the data marks only the aspects that someone judged.
        long_reviews: This many long ones for each review that marks its quotes, by joining several.
        retyped_share: This share of all is written in lower case, in capitals, or with a line for each sentence.
    """

    joined_reviews: float = 0.0
    excerpts: float = 0.0
    plain_mentions: float = 0.0
    long_reviews: float = 0.0
    retyped_share: float = 0.0

    def apply(self, task: Any, records: Sequence[Record], config: HAGMoEConfig, generator: Random) -> list[Record]:
        reviews = [*records, *self._joined(task, records)]
        whole = list(filter(marks_all_opinions, reviews))
        reviews += excerpts(whole, round(self.excerpts * len(whole)), generator)
        reviews += long_reviews(whole, round(self.long_reviews * sum(map(marks_all_quotes, whole))), generator)
        if "neutral" in config.labels:
            reviews += plain_mentions(whole, round(self.plain_mentions * len(whole)), generator)
        return [retyped(one, generator) if generator.random() < self.retyped_share else one for one in reviews]

    def count(self, task: Any, records: Sequence[Record]) -> int:
        return len(records) + len(self._joined(task, records))

    def _joined(self, task: Any, records: Sequence[Record]) -> list[Record]:
        joinable = [review for review in records if task.labels_of(review) and "categories" not in review]
        return joined_pairs(joinable, round(self.joined_reviews * len(joinable)), Random(0))


def join_reviews(first: Record, second: Record, run_on: bool) -> Record:
    """Two reviews as one. With `run_on`, a comma stands in for the first one's closing punctuation."""
    lead = first["text"]
    if run_on:
        marks_end = max((marked["end"] for marked in _marks(first)), default=0)
        lead = lead[: max(marks_end, len(lead.rstrip(".!? ")))] + ","
    text = f"{lead} {second['text']}"
    first, second = _placed_in(text, first, 0), _placed_in(text, second, len(lead) + 1)
    joined = {"text": text, "aspects": first["aspects"] + second["aspects"]}
    if "implicit" in first or "implicit" in second:
        joined["implicit"] = first.get("implicit", []) + second.get("implicit", [])
    is_partial = "partial" in first or "partial" in second or marks_all_opinions(first) != marks_all_opinions(second)
    return joined | ({"partial": True} if is_partial else {})


def joined_pairs(reviews: Sequence[Record], count: int, generator: Random) -> list[Record]:
    """Pairs of reviews whose polarities differ, each as one text. Every other one runs on as a single sentence."""
    by_polarities: dict[frozenset[str], list[Record]] = {}
    for review in reviews:
        by_polarities.setdefault(_polarities(review), []).append(review)
    if len(by_polarities) < 2:
        return []
    joined = []
    for index in range(count):
        one = generator.choice(reviews)
        others = [kind for key, kind in by_polarities.items() if key != _polarities(one)]
        other = generator.choice(generator.choices(others, weights=list(map(len, others)))[0])
        first, second = generator.sample([one, other], 2)
        joined.append(join_reviews(first, second, run_on=index % 2 == 1))
    return joined


def long_reviews(reviews: Sequence[Record], count: int, generator: Random) -> list[Record]:
    """Several reviews that mark their quotes, as one. They teach that a verdict stands whatever stands round it."""
    closed = [review for review in reviews if marks_all_quotes(review) and review["text"].endswith((".", "!", "?"))]
    groups = (generator.choices(closed, k=generator.choice(_JOINED_REVIEWS)) for _ in range(count if closed else 0))
    return [reduce(partial(join_reviews, run_on=False), group) for group in groups]


def excerpts(reviews: Sequence[Record], count: int, generator: Random) -> list[Record]:
    """Sentences that hold an opinion: half of them alone, and half joined to one of another polarity.

    Among those alone, a rare polarity is drawn more often than its share.
    """
    sentences = [one for review in reviews for one in _whole_sentences(review) if any(_marks(one))]
    kinds = [frozenset(marked.get("label") for marked in _marks(sentence)) for sentence in sentences]
    sizes = Counter(kinds)
    weights = [sizes[kind] ** -0.5 for kind in kinds]
    alone = generator.choices(sentences, weights, k=count - count // 2) if sentences else []
    return alone + joined_pairs(list(filter(_polarities, sentences)), count // 2, generator)


def plain_mentions(reviews: Sequence[Record], count: int, generator: Random) -> list[Record]:
    """Sentences without an opinion, with the common aspects in them as neutral. They teach no finding.

    A sentence with a word that is common in opinions is passed over, since its opinion may only have gone unmarked.
    """
    reviews = [review for review in reviews if not marks_all_quotes(review)]  # Those mark their own mentions.
    times_seen = Counter(word for review in reviews for word in _words(review["text"]))

    def often_marked(words: Iterable[str], share: float) -> set[str]:
        return {word for word, times in Counter(words).items() if times >= max(_FEWEST_MARKS, share * times_seen[word])}

    marks = [marked for review in reviews for marked in _marks(review)]
    nouns = often_marked((word for one in marks for word in _words(one.get("term", ""))[-1:]), _ASPECT_SHARE)
    judging = often_marked((word for one in marks for word in _words(one.get("text", ""))), _OPINION_SHARE)
    mentions = []
    for sentence in (one for review in reviews for one in _whole_sentences(review) if not any(_marks(one))):
        text = sentence["text"]
        found = [word for word in _WORD.finditer(text) if word[0].lower() in nouns]
        if found and len(text) <= _LONGEST_PLAIN_SENTENCE and judging.isdisjoint(_words(text)):
            aspects = [
                {"term": word[0], "start": word.start(), "end": word.end(), "label": "neutral"} for word in found
            ]
            mentions.append({"text": text, "aspects": aspects, "partial": True})
    return generator.sample(mentions, min(count, len(mentions)))


def retyped(review: Record, generator: Random) -> Record:
    """The review as someone else might type it, unless that would move a mark."""
    text = review["text"]
    form = retyped_text(text, generator)
    keeps_marks = len(form) == len(text) and all(form[one["start"] : one["end"]].strip() for one in _marks(review))
    return _placed_in(form, review, 0) if keeps_marks else review


def _whole_sentences(review: Record) -> Iterator[Record]:
    """Each sentence as a review, unless a mark crosses its edge or an opinion in or about it lies on the other side."""
    text = review["text"]
    edges = [0, *(edge for gap in SENTENCE_GAP.finditer(text) for edge in gap.span()), len(text)]
    groups = [_with_parts(entry) for key in ("aspects", "implicit") for entry in review.get(key, [])]
    for span in list(pairwise(edges))[::2]:
        touched = [group for group in groups if any(_overlaps(marked, span) for marked in group)]
        if span[0] < span[1] and all(span[0] <= m["start"] and m["end"] <= span[1] for g in touched for m in g):
            kept = {key: [m for m in review.get(key, []) if _overlaps(m, span)] for key in ("aspects", "implicit")}
            yield _placed_in(text[span[0] : span[1]], kept, -span[0])


def _placed_in(text: str, review: Record, shift: int) -> Record:
    """The review with `text` for its text, and every mark moved by `shift`."""

    def moved(marked: Record) -> Record:
        start, end = marked["start"] + shift, marked["end"] + shift
        opinions = {"opinions": list(map(moved, marked["opinions"]))} if "opinions" in marked else {}
        quote = {"quote": moved(marked["quote"])} if "quote" in marked else {}
        return {
            **marked,
            "term" if "term" in marked else "text": text[start:end],
            "start": start,
            "end": end,
            **opinions,
            **quote,
        }

    marks: Record = {key: list(map(moved, review[key])) for key in ("aspects", "implicit") if key in review}
    return {**review, "text": text, **marks}


def _marks(review: Record) -> Iterator[Record]:
    return (marked for key in ("aspects", "implicit") for entry in review.get(key, []) for marked in _with_parts(entry))


def _with_parts(entry: Record) -> list[Record]:
    return [entry, *entry.get("opinions", []), *([entry["quote"]] if "quote" in entry else [])]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _overlaps(marked: Record, span: Span) -> bool:
    return marked["start"] < span[1] and span[0] < marked["end"]


def _polarities(review: Record) -> frozenset[str]:
    return frozenset(one["label"] for key in ("aspects", "implicit") for one in review.get(key, []) if "label" in one)
