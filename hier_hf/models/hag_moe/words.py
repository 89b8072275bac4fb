"""The words of a tokenised text, and the places at which a span that is shown to a user may begin and end."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from ..common.records import Span
from .emoji import EMOJI

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese are written without spaces between words.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_NOT_PROSE = re.compile(r"</?[A-Za-z!][^<>]*>|&#?\w+;|\b(?:https?://|www\.)[^\s<>]+")
_JOINERS = "'\u2019-_"
# French and Italian shorten an article or a preposition, and join it to the next word: l'écran, dell'hotel.
_ELISION = re.compile("\\b(?:[ld]|qu|un|(?:de|da|ne|su|a)ll)['\u2019]$", flags=re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;,](?!\w)|[\n。\uff0c\uff01\uff1f]| but ")
_CLAUSE_REACH = 60
_NO_EDGE = r"\s.,;:!?*+•\-\u2013\u2014…。、\uff0c\uff01\uff1f\u060c"
_QUOTED_WORDS = re.compile(rf"[^{_NO_EDGE}](?s:.*[^{_NO_EDGE}])?")
_POSSESSIVE = re.compile("['\u2019][sS]\\b")


def find_words(text: str, offsets: Sequence[Span], word_ids: Sequence[int | None]) -> list[Span]:
    """The token span of each word.

    Punctuation is a word of its own, even where the tokenizer parts at spaces only. So is each token of a script that
    has no spaces. The words that spell out an emoji are one.
    """

    def parts_words(place: int) -> bool:
        before, after = text[place - 1], text[place : place + 1]
        return before.isalnum() != after.isalnum() or bool(_UNSPACED.search(before + after))

    starts = [
        index
        for index, (start, _) in enumerate(offsets)
        if index == 0
        or (word_ids[index] != word_ids[index - 1] and offsets[index] != offsets[index - 1])
        or (start > offsets[index - 1][0] and parts_words(start))
    ]
    return list(pairwise([*starts, len(offsets)]))


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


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
    if _UNSPACED.search(before[-1] + after[0]):
        return unicodedata.category(after[0]).startswith("M")
    left = before[0] if before[-1] in _JOINERS else before[-1]
    right = after[-1] if after[0] in _JOINERS else after[0]
    is_dash = before[-1] in _JOINERS and after[0] in _JOINERS
    return _is_letter(left) and _is_letter(right) and not is_dash
