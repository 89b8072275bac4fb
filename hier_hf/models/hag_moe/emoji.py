"""Emoji as words. Few tokenizers know them, and in a review they may be the whole verdict."""

import re
import unicodedata
from collections.abc import Sequence

from ..common.records import Span

EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\ufe0f\u200d\U0001f3fb-\U0001f3ff]*")


def spelled_out(text: str) -> str:
    """The text with each emoji's Unicode name in its place."""
    return EMOJI.sub(_name, text)


def offsets_in_original(text: str, offsets: Sequence[Span]) -> list[Span]:
    """From the offsets of tokens in `spelled_out(text)`. Each token of a name gets the span of its emoji."""
    origins: list[Span] = []
    done = 0
    for emoji in EMOJI.finditer(text):
        origins += [(place, place + 1) for place in range(done, emoji.start())]
        origins += [emoji.span()] * (len(_name(emoji)) - 1) + [(emoji.end(), emoji.end())]
        done = emoji.end()
    if not origins:
        return list(offsets)
    origins += [(place, min(place + 1, len(text))) for place in range(done, len(text) + 1)]
    return [(origins[start][0], origins[max(start, end - 1)][1]) for start, end in offsets]


def _name(emoji: re.Match[str]) -> str:
    return f" {unicodedata.name(emoji[0][0], 'emoji').lower()} "
