"""Matching texts by their terms: rough stems, and BM25 over them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from itertools import pairwise

import torch
from torch import Tensor

from .records import UNSPACED

_STEM_LETTERS = 5
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75


def stems_of(words: Iterable[str]) -> dict[str, str]:
    """Each stem, with a word that has it. In scripts that have no spaces, every two neighbouring characters are one."""
    parts = (part for word in words for part in (map("".join, pairwise(word)) if UNSPACED.search(word) else [word]))
    return {part[:_STEM_LETTERS]: part for part in parts}


def text_stems(text: str) -> frozenset[str]:
    return frozenset(stems_of(re.findall(r"[^\W_]+", text.casefold())))


def rarity(count: int, texts: int) -> float:
    """The weight of a stem that `count` of so many `texts` have."""
    return math.log(1 + (texts - count + 0.5) / (count + 0.5))


def bm25_scores(texts: Sequence[Set[str]], query: Set[str]) -> Tensor:
    """The score of each text for the query. Both are sets of stems, so each counts once."""
    shared = [stems & query for stems in texts]
    counts = Counter(stem for stems in shared for stem in stems)
    weights = {stem: rarity(count, len(texts)) for stem, count in counts.items()}
    lengths = torch.tensor([float(len(stems)) for stems in texts])
    damping = 1 + _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths / lengths.mean().clamp(min=1))
    return torch.tensor([math.fsum(map(weights.__getitem__, stems)) for stems in shared]) * (1 + _SATURATION) / damping
