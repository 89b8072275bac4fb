"""A tokenised review, and the ways between its characters, tokens, words and windows."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter

from tokenizers import Encoding

from ..common.errors import InputError, quoted
from ..common.records import Record, Span
from ..common.windows import Window
from .emoji import EMOJI
from .words import find_words, is_unspaced, is_whole_phrase, markup_mask


@dataclass
class ReviewExample:
    """A tokenised review.

    Args:
        offsets: The characters of each token.
        spans: Its aspects, in tokens of the whole text.
        span_scores: For aspects that the model found, the probability of each span.
        aspect_windows: For each aspect, the index of the window in which it is read.
        rows: For each window, the ids that the encoder gets, special tokens included.
    """

    record: Record
    encoding: Encoding
    offsets: list[Span]
    spans: list[Span] = field(default_factory=list)
    span_scores: list[float] = field(default_factory=list)
    aspect_windows: list[int] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    rows: list[list[int]] = field(default_factory=list)

    @property
    def num_tokens(self) -> int:
        return sum(map(len, self.rows))

    @cached_property
    def words(self) -> list[Span]:
        return find_words(self.record["text"], self.offsets, self.encoding.word_ids)

    @cached_property
    def _markup(self) -> bytearray:
        return markup_mask(self.record["text"])

    def token_span(self, marked: Record) -> Span:
        """Every token that an aspect or an opinion overlaps."""
        first = bisect_right(self.offsets, marked["start"], key=itemgetter(1))
        end = bisect_left(self.offsets, marked["end"], key=itemgetter(0))
        if first >= end:
            name = f"aspect {quoted(marked['term'])}" if "term" in marked else f"opinion {quoted(marked['text'])}"
            raise InputError(f"{name} has no character that the tokenizer reads. Remove it.")
        return first, end

    def character_span(self, span: Span) -> Span:
        """The characters of a token span, without the space that some tokenizers count as part of a word."""
        start, end = self.offsets[span[0]][0], self.offsets[span[1] - 1][1]
        return end - len(self.record["text"][start:end].lstrip()), end

    def is_phrase(self, span: Span) -> bool:
        """Whether a token span is fit to be shown as an aspect or an opinion."""
        start, end = self.character_span(span)
        return is_whole_phrase(self.record["text"], start, end) and not any(self._markup[start:end])

    def is_prose(self, start: int, end: int) -> bool:
        """Whether any of these characters is part of a word or an emoji, outside HTML tags and web addresses."""
        text = self.record["text"]
        return any(
            not self._markup[place] and (text[place].isalnum() or EMOJI.match(text, place))
            for place in range(start, end)
        )

    def for_unspaced_scripts(self, tags: Sequence[Sequence[float]]) -> list[Sequence[float]]:
        """Each token's probabilities of (outside, begin, inside), as they should be read in text without spaces.

        A model that learnt from English begins a new span at every token there, so neighbours are joined. A word's
        first token may be a bare mark for a space, so the word takes whichever of its tokens is surest of a span.
        """
        text, adjusted = self.record["text"], list(tags)
        for first, end in [] if text.isascii() else self.words:
            start, _ = self.character_span((first, end))
            if is_unspaced(text[start : start + 1]):
                outside = min(token[0] for token in tags[first:end])
                adjusted[first] = (outside, 0.0, 1 - outside)
        return adjusted

    def window_of(self, span: Span) -> int:
        """The index of the window that answers for the middle of a token span."""
        return bisect_right(self.windows, (span[0] + span[1] - 1) // 2, key=attrgetter("own_start")) - 1
