"""The head that finds spans, and spans as tags on words and back. A word's tag lies on its first token."""

from collections.abc import Callable, Iterable, Sequence

from torch import Tensor, nn
from torch.nn import functional

from ..common.losses import NO_TARGET
from ..common.records import Span

OUTSIDE, BEGIN, INSIDE = range(3)
_INNER_WIDTH = 128
_MOST_WORDS = 16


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
