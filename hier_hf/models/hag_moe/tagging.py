"""The aspect-finding head, and aspects as tags on words and back. A word's tag lies on its first token."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from ..common.losses import NO_TARGET
from ..common.records import Span

OUTSIDE, BEGIN, INSIDE = range(3)
_INNER_WIDTH = 128


class AspectTagger(nn.Module):
    """Scores each token's tags, (..., tokens, 3), from its state and its neighbours', which tell where a span ends."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.neighbourhood = nn.Conv1d(width, _INNER_WIDTH, kernel_size=3, padding=1)
        self.score = nn.Linear(_INNER_WIDTH, 3)

    def forward(self, states: Tensor) -> Tensor:
        features = self.neighbourhood(self.dropout(states).flatten(0, -3).mT).mT
        return self.score(functional.gelu(features)).unflatten(0, states.shape[:-2])


def find_words(text: str, offsets: Sequence[Span], word_ids: Sequence[int | None]) -> list[Span]:
    """The token span of each word. Punctuation is a word of its own, even where the tokenizer parts at spaces only."""
    starts = [
        index
        for index, (start, _) in enumerate(offsets)
        if index == 0
        or word_ids[index] != word_ids[index - 1]
        or (start > offsets[index - 1][0] and text[start : start + 1].isalnum() != text[start - 1].isalnum())
    ]
    return list(pairwise([*starts, len(offsets)]))


def spans_to_tags(words: Sequence[Span], spans: Iterable[Span], length: int) -> list[int]:
    """A target for each of `length` tokens, from the aspects' token spans."""
    word_starts = [start for start, end in words for _ in range(start, end)]
    tags = [OUTSIDE if word_starts[index] == index else NO_TARGET for index in range(length)]
    for start, end in sorted(spans):
        for index in range(start, end):
            tags[word_starts[index]] = BEGIN if word_starts[index] == word_starts[start] else INSIDE
    return tags


def tags_to_spans(words: Sequence[Span], tags: Sequence[int]) -> list[Span]:
    """The token spans of the aspects that `tags` mark. An inside tag with nothing before it begins one."""
    spans: list[Span] = []
    for start, end in words:
        if tags[start] == INSIDE and spans and spans[-1][1] == start:
            spans[-1] = (spans[-1][0], end)
        elif tags[start] != OUTSIDE:
            spans.append((start, end))
    return spans
