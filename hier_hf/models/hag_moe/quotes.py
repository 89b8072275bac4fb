"""The head that finds the clauses in which a review gives a verdict, and the way from its scores to those clauses."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..common.records import Record
from .tagging import SpanTagger

# What a token's clause does. "none" is for a token that lies in no quote.
VERDICTS = ("none", "problem", "request", "neutral", "praise")


class QuoteHead(SpanTagger):
    """Gives each token's `VERDICTS`, and the logit that a quote which holds the token begins there."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__(width, dropout, num_tags=len(VERDICTS) + 1)

    def forward(self, states: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        logits = super().forward(states)
        return {"verdict_logits": logits[..., :-1], "quote_start_logits": logits[..., -1]}


def verdict_of(marked: Record) -> int | None:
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
