"""A tokenised review: its characters, tokens, words and emoji, and where a span that is shown may begin and end."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

from tokenizers import Encoding

from ..common.errors import InputError, quoted
from ..common.records import UNSPACED, Span, is_unspaced
from ..common.reviews import Review
from ..common.tensors import Window

_NOT_PROSE = re.compile(r"</?[A-Za-z!][^<>]*>|&#?\w+;|\b(?:https?://|www\.)[^\s<>]+")
_JOINERS = "'\u2019-_"
# French and Italian shorten an article or a preposition, and join it to the next word: l'écran, dell'hotel.
_ELISION = re.compile("\\b(?:[ld]|qu|un|(?:de|da|ne|su|a)ll)['\u2019]$", flags=re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;,](?!\w)|[\n。\uff0c\uff01\uff1f]| but ")
_CLAUSE_REACH = 60
_NO_EDGE = r"\s.,;:!?*+•\-\u2013\u2014…。、\uff0c\uff01\uff1f\u060c"
_QUOTED_WORDS = re.compile(rf"[^{_NO_EDGE}](?s:.*[^{_NO_EDGE}])?")
_POSSESSIVE = re.compile("['\u2019][sS]\\b")

EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\ufe0f\u200d\U0001f3fb-\U0001f3ff]*")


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

    record: Review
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

    def token_span(self, marked: Mapping[str, Any]) -> Span:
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


def find_words(text: str, offsets: Sequence[Span], word_ids: Sequence[int | None]) -> list[Span]:
    """The token span of each word.

    Punctuation is a word of its own, even where the tokenizer parts at spaces only. So is each token of a script that
    has no spaces. The words that spell out an emoji are one.
    """

    def parts_words(place: int) -> bool:
        before, after = text[place - 1], text[place : place + 1]
        return before.isalnum() != after.isalnum() or bool(UNSPACED.search(before + after))

    starts = [
        index
        for index, (start, _) in enumerate(offsets)
        if index == 0
        or (word_ids[index] != word_ids[index - 1] and offsets[index] != offsets[index - 1])
        or (start > offsets[index - 1][0] and parts_words(start))
    ]
    return list(pairwise([*starts, len(offsets)]))


def markup_mask(text: str) -> bytearray:
    """1 for each character of an HTML tag, an entity or a web address, and 0 for the others."""
    mask = bytearray(len(text))
    for match in _NOT_PROSE.finditer(text):
        mask[match.start() : match.end()] = b"\1" * len(match[0])
    return mask


def is_whole_phrase(text: str, start: int, end: int) -> bool:
    """Whether the characters from `start` to `end` are whole words on one line, with no brackets or outer marks."""
    phrase = EMOJI.sub("e", text[start:end])
    return (
        any(map(str.isalnum, phrase))
        and len(phrase.splitlines()) == 1
        and not any(unicodedata.category(character) in ("Ps", "Pe") for character in phrase)
        and (_is_letter(phrase[0]) or unicodedata.category(phrase[0]) == "Sc")
        and (_is_letter(phrase[-1]) or phrase[-1] in "%+#")
        and not (_is_inside_word(text, start) and not _ELISION.search(text, max(0, start - 6), start))
        and not (_is_inside_word(text, end) and not _POSSESSIVE.match(text, end))
    )


def clause_around(text: str, start: int, end: int) -> Span:
    """The words from `start` to `end`, with those on each side as far as the nearest punctuation."""
    first, last = max(0, start - _CLAUSE_REACH), min(len(text), end + _CLAUSE_REACH)
    before = [match.end() for match in _CLAUSE_END.finditer(text, first, start)]
    after = _CLAUSE_END.search(text, end, last)
    first, last = as_quote(text, max(before, default=first), after.start() if after else last)
    return min(first, start), max(last, end)


def as_quote(text: str, start: int, end: int) -> Span:
    """The span widened to whole words, without spaces, bullets and stops at its ends. It may come out empty."""
    reach = range(start - _CLAUSE_REACH, end + _CLAUSE_REACH)
    while _is_inside_word(text, start) and start in reach:
        start -= 1
    while _is_inside_word(text, end) and end in reach:
        end += 1
    words = _QUOTED_WORDS.search(text, start, end)
    return words.span() if words else (start, start)


def _is_letter(character: str) -> bool:
    """Digits count, and so do the accents and vowel signs that combine with a letter."""
    return unicodedata.category(character)[0] in "LNM"


def _is_inside_word(text: str, place: int) -> bool:
    """An apostrophe or a hyphen between two letters is part of their word."""
    before, after = text[max(0, place - 2) : place], text[place : place + 2]
    if not before or not after:
        return False
    if UNSPACED.search(before[-1] + after[0]):
        return unicodedata.category(after[0]).startswith("M")
    left = before[0] if before[-1] in _JOINERS else before[-1]
    right = after[-1] if after[0] in _JOINERS else after[0]
    is_dash = before[-1] in _JOINERS and after[0] in _JOINERS
    return _is_letter(left) and _is_letter(right) and not is_dash


def spelled_out(text: str) -> str:
    """The text with each emoji's Unicode name in its place."""
    return EMOJI.sub(_emoji_name, text)


def offsets_in_original(text: str, offsets: Sequence[Span]) -> list[Span]:
    """From the offsets of tokens in `spelled_out(text)`. Each token of a name gets the span of its emoji."""
    origins: list[Span] = []
    done = 0
    for emoji in EMOJI.finditer(text):
        origins += [(place, place + 1) for place in range(done, emoji.start())]
        origins += [emoji.span()] * (len(_emoji_name(emoji)) - 1) + [(emoji.end(), emoji.end())]
        done = emoji.end()
    if not origins:
        return list(offsets)
    origins += [(place, min(place + 1, len(text))) for place in range(done, len(text) + 1)]
    return [(origins[start][0], origins[max(start, end - 1)][1]) for start, end in offsets]


def _emoji_name(emoji: re.Match[str]) -> str:
    return f" {unicodedata.name(emoji[0][0], 'emoji').lower()} "
