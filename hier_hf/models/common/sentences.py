"""Paragraphs and sentences in raw text, as offsets into it.

White space is collapsed before sentences are sought, so line ends and trailing spaces make no difference.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from .errors import InputError
from .records import Span

# A heading's depth from 1, or 0 for a paragraph, and its text.
Block = tuple[int, str]

_LINE_END = r"(?:\r\n|\r(?!\n)|\n)"
_BREAK_TAG = r"(?i:<br\s*/?>|</?p(?:\s[^<>]{0,200})?>)"
# In the middle of a sentence, as in "the <p> tag", a tag is a word.
_PARAGRAPH_BREAK = re.compile(
    rf"{_LINE_END}[^\S\r\n]*{_LINE_END}|\u2029|(?<![\w,] ){_BREAK_TAG}|{_BREAK_TAG}(?! [a-z]|[.,])"
)
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_WORD = re.compile(r"\S+")
_WRAP_WIDTHS = range(40, 121)
_FULL_SHARE_OF_WRAP = 0.7
# sentencex takes quadratic time on text that is not ASCII, so it gets this many characters at once.
_CHUNK = 4000


def find_paragraphs(text: str, language: str = "en") -> list[list[Span]]:
    """The sentences of each paragraph. Blank lines, `<br />` and `<p>` part paragraphs, and belong to none."""
    edges = [0, *(edge for match in _PARAGRAPH_BREAK.finditer(text) for edge in match.span()), len(text)]
    paragraphs = (
        [sentence for run in _unwrapped_lines(text, start, end) for sentence in _sentences(text, run, language)]
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    return [paragraph for paragraph in paragraphs if paragraph]


def split_sentences(text: str, language: str = "en") -> list[str]:
    """The sentences of `text`, each on one line."""
    return [collapse(text[start:end]) for paragraph in find_paragraphs(text, language) for start, end in paragraph]


def has_words(text: str) -> bool:
    return bool(_PARAGRAPH_BREAK.sub("", text).strip())


def collapse(text: str) -> str:
    return " ".join(text.split())


def _unwrapped_lines(text: str, start: int, end: int) -> Iterator[Span]:
    """A line end closes a sentence, unless the paragraph is wrapped at a usual width and the line fills it."""
    lines = [match.span() for match in _LINE.finditer(text, start, end)]
    width = max((last - first for first, last in lines), default=0)
    opened = None
    for first, last in lines:
        opened = first if opened is None else opened
        if width not in _WRAP_WIDTHS or last - first < _FULL_SHARE_OF_WRAP * width or last == lines[-1][1]:
            yield opened, last
            opened = None


def _sentences(text: str, run: Span, language: str) -> list[Span]:
    words = list(_WORD.finditer(text, *run))
    plain = " ".join(word[0] for word in words)
    plain_starts = [0, *accumulate(len(word[0]) + 1 for word in words)]

    def offset(place: int) -> int:
        index = bisect_right(plain_starts, place) - 1
        return words[index].start() + place - plain_starts[index]

    spans: list[Span] = []
    for start, end in pairwise([0, *_sentence_ends(plain, language)]):
        if not (piece := plain[start:end]).strip():
            continue
        first, last = offset(end - len(piece.lstrip())), offset(start + len(piece.rstrip()))
        # Punctuation alone, as in ". . .", stays with the sentence before it.
        spans.append((spans.pop()[0] if spans and not any(map(str.isalnum, piece)) else first, last))
    return spans


def _sentence_ends(plain: str, language: str) -> Iterator[int]:
    try:
        from sentencex import get_sentence_boundaries
    except ImportError:
        raise InputError("splitting text into sentences needs sentencex. Run: pip install sentencex") from None

    start = 0
    while start < len(plain):
        found = get_sentence_boundaries(language, plain[start : start + _CHUNK])
        ends = [start + sentence["end_index"] for sentence in found[:-1]]
        yield from ends
        # The chunk's last sentence may go on, so the next chunk begins with it, or with its second half.
        start = len(plain) if start + _CHUNK >= len(plain) else max([start + _CHUNK // 2, *ends])
    yield len(plain)
