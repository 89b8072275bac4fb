"""The heads that find aspects, opinions, quotes and categories, and the ways from their scores to spans.

A word's tag lies on its first token.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.classification import NO_TARGET
from ..common.records import Span
from ..common.reviews import POLARITIES, Verdict
from ..common.tensors import masked_softmax

OUTSIDE, BEGIN, INSIDE = range(3)
_INNER_WIDTH = 128
_MOST_WORDS = 16

_LINK_WIDTH = 128
# Each side of an aspect has this many bands of distance. They widen with the distance, two to a doubling.
_DISTANCE_BANDS = 16

# What a token's clause does. "none" is for a token that lies in no quote.
VERDICTS = ("none", "problem", "request", "neutral", "praise")

# A few hundred reviews give few steps. Without these gains, the attention is still nearly even when training ends.
RELEVANCE_GAIN, POLARITY_GAIN = 8, 4


class SpanTagger(nn.Module):
    """Scores each token's tags, (..., tokens, tags), from its state and its neighbours', which tell a span's end."""

    def __init__(self, width: int, dropout: float, num_tags: int = 3) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.neighbourhood = nn.Conv1d(width, _INNER_WIDTH, kernel_size=3, padding=1)
        self.score = nn.Linear(_INNER_WIDTH, num_tags)

    def forward(self, states: Tensor) -> Tensor:
        features = self.neighbourhood(self.dropout(states).flatten(0, -3).mT).mT
        return self.score(functional.gelu(features)).unflatten(0, states.shape[:-2])


def spans_to_tags(words: Sequence[Span], spans: Iterable[Span], length: int) -> list[int]:
    """A target for each of `length` tokens, from token spans."""
    word_starts = [start for start, end in words for _ in range(start, end)]
    tags = [OUTSIDE if word_starts[index] == index else NO_TARGET for index in range(length)]
    for start, end in sorted(spans):
        for index in range(start, end):
            tags[word_starts[index]] = BEGIN if word_starts[index] == word_starts[start] else INSIDE
    return tags


def tags_to_spans(words: Sequence[Span], tags: Sequence[int]) -> list[Span]:
    """The token spans that `tags` mark. An inside tag with nothing before it begins one."""
    spans: list[Span] = []
    for start, end in words:
        if tags[start] == INSIDE and spans and spans[-1][1] == start:
            spans[-1] = (spans[-1][0], end)
        elif tags[start] != OUTSIDE:
            spans.append((start, end))
    return spans


def likely_spans(
    words: Sequence[Span], probabilities: Sequence[Sequence[float]], threshold: float, allows: Callable[[Span], bool]
) -> dict[Span, float]:
    """The token spans whose probability reaches `threshold`, in order, each with that probability.

    `probabilities` are each token's, for the three tags. A span's is the product of three things: that its first word
    begins one, that its other words go on with it, and that the next word does not. Of two spans that overlap, the
    likelier stays.
    """
    beyond_text = (1.0, 0.0, 0.0)
    tags = [*(probabilities[start] for start, _ in words), beyond_text]
    candidates = []
    for first in range(len(words)):
        so_far = tags[first][BEGIN] + tags[first][INSIDE] * tags[first - 1][OUTSIDE]
        for last in range(first, min(first + _MOST_WORDS, len(words))):
            if so_far < threshold:
                break
            goes_on = tags[last + 1][INSIDE]
            if (score := so_far * (1 - goes_on)) >= threshold and allows((words[first][0], words[last][1])):
                candidates.append((score, first, last))
            so_far *= goes_on

    spans, taken = {}, set[int]()
    for score, first, last in sorted(candidates, reverse=True):
        if taken.isdisjoint(members := range(first, last + 1)):
            taken.update(members)
            spans[words[first][0], words[last][1]] = score
    return dict(sorted(spans.items()))


class OpinionHead(nn.Module):
    """Scores for every token. A whole opinion's score is the mean over its tokens, so one pass serves any spans."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.finder = SpanTagger(width, dropout)  # Not "tagger": peft would take it for the model's layer of that name.
        self.implicit = nn.Linear(width, 1)
        self.polarity = nn.Linear(width, len(POLARITIES))
        self.link_aspect = nn.Linear(width, 2 * _LINK_WIDTH)
        self.link_token = nn.Linear(width, 2 * _LINK_WIDTH)
        self.link_distance = nn.Embedding(2 * _DISTANCE_BANDS + 1, _LINK_WIDTH)
        self.link_score = nn.Linear(_LINK_WIDTH, 1)

    def forward(self, states: Tensor) -> dict[str, Tensor]:
        """The fields of `HAGMoEOutput` that depend on no aspect, from `states` (batch, windows, tokens, width)."""
        return {
            "opinion_tag_logits": self.finder(states),
            "implicit_logits": self.implicit(states).squeeze(-1),
            "polarity_logits": self.polarity(states),
        }

    def link(self, H: Tensor, h_aspect: Tensor, start: Tensor, end: Tensor) -> Tensor:
        """The logit, (aspects, tokens), that an opinion at each token of `H` (aspects, tokens, width) is about it.

        `start` and `end`, both (aspects,), say where in `H` each aspect lies.
        """
        positions = torch.arange(H.shape[1], device=H.device)
        distances = positions - positions.clamp(start[:, None], end[:, None] - 1)
        bands = (2 * (1 + distances.abs()).log2()).long().clamp(max=_DISTANCE_BANDS) * distances.sign()
        aspect_term, aspect_factor = self.link_aspect(h_aspect)[:, None].chunk(2, dim=-1)
        token_term, token_factor = self.link_token(H).chunk(2, dim=-1)
        pairs = aspect_term + token_term + aspect_factor * token_factor + self.link_distance(bands + _DISTANCE_BANDS)
        return self.link_score(functional.gelu(pairs)).squeeze(-1)


class QuoteHead(SpanTagger):
    """Gives each token's `VERDICTS`, and the logit that a quote which holds the token begins there."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__(width, dropout, num_tags=len(VERDICTS) + 1)

    def forward(self, states: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        logits = super().forward(states)
        return {"verdict_logits": logits[..., :-1], "quote_start_logits": logits[..., -1]}


def verdict_of(marked: Verdict) -> int | None:
    """The index in `VERDICTS` of an annotated aspect or opinion. A negative one without a kind is a problem."""
    name = marked.get("kind") or {"negative": "problem", "positive": "praise"}.get(marked.get("label", ""))
    return VERDICTS.index(name or "neutral") if name or "label" in marked else None


def polarity_log_probs(verdict_logits: Tensor) -> Tensor:
    """(..., 3) in the order of `POLARITIES`. What gets no verdict is neutral."""
    none, problem, request, neutral, praise = verdict_logits.float().log_softmax(-1).unbind(-1)
    return torch.stack([problem.logaddexp(request), none.logaddexp(neutral), praise], dim=-1)


def likeliest_quotes(
    verdicts: Sequence[Sequence[float]], starts: Sequence[float], threshold: float
) -> list[tuple[int, int]]:
    """The likeliest way to part a text's words into quotes of one polarity each and words outside them (Viterbi).

    `verdicts` and `starts` are each word's probabilities. A quote is given as its first word and its end. The lower
    `threshold` is, the less sure of a verdict the model has to be.
    """

    def log(probability: float) -> float:
        return math.log(max(probability, 1e-9))

    scores = [0.0, -math.inf, -math.inf, -math.inf]  # Of the best path that ends outside, or in a quote of a polarity.
    steps = []
    for (none, problem, request, neutral, praise), start in zip(verdicts, starts, strict=True):
        best = max(scores)
        begun, goes_on = best + log(start), [score + log(1 - start) for score in scores[1:]]
        steps.append((scores.index(best), [False, *(score > begun for score in goes_on)]))
        scores = [best + log(none * threshold)] + [
            max(begun, score) + log(polarity * (1 - threshold))
            for score, polarity in zip(goes_on, (problem + request, neutral, praise), strict=True)
        ]

    quotes, state, end = [], scores.index(max(scores)), len(steps)
    for word, (state_before, continues) in reversed(list(enumerate(steps))):
        if not continues[state]:
            quotes += [(word, end)] if state else []
            state, end = state_before, word
    return quotes[::-1]


class CategoryHead(nn.Module):
    """Each category attends to the tokens that speak of it. What it reads there says if it is present, and how."""

    def __init__(self, width: int, num_categories: int, num_labels: int, dropout: float) -> None:
        super().__init__()
        self.relevance = nn.Linear(width, num_categories)
        self.polarity = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, num_labels))

    def forward(self, states: Tensor, text_mask: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, tokens, width), logits of presence (batch, categories) and of (batch, categories, labels)."""
        scores = RELEVANCE_GAIN * self.relevance(states).transpose(1, 2)
        weights = masked_softmax(scores, text_mask.bool()[:, None].expand_as(scores))
        return (weights * scores).sum(-1), POLARITY_GAIN * self.polarity(weights.to(states.dtype) @ states)
