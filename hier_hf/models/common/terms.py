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
# English words that say nothing of a text's subject, with the fillers of speech.
STOP_WORDS = frozenset(
    """
    a about actually after again ah all already also am an and any anyone anything are aren as at be because been
    before being but by can could d did didn do does doesn doing don dont for from get go going gonna got had has have
    having he her here hey hi him his hmm how i if im in into is isn it its just kind know let like ll m may maybe me
    mean might mm more much my no not now of oh ok okay on one or other our out over please quite re really right s
    say she should so some someone something sort t than thanks that the their them then there these they thing things
    think this those to too uh um up us ve very want was wasn we well were what when where which who why will with won
    would yeah yes you your
    """.split()  # noqa: SIM905
)


def stems_of(words: Iterable[str]) -> dict[str, str]:
    """Each stem, with a word that has it. In scripts that have no spaces, every two neighbouring characters are one."""
    parts = (part for word in words for part in (map("".join, pairwise(word)) if UNSPACED.search(word) else [word]))
    return {part[:_STEM_LETTERS]: part for part in parts}


def text_stems(text: str) -> frozenset[str]:
    return frozenset(stems_of(re.findall(r"[^\W_]+", text.casefold())))


def content_stems(text: str) -> list[str]:
    """The stems of a text's words, without the stop words."""
    return list(stems_of(word for word in re.findall(r"[^\W_]+", text.casefold()) if word not in STOP_WORDS))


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
