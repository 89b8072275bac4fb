"""How much each earlier message matters for the last one: by meaning, by words, by names and by reply links."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .turns import Turn

# All but "replies" were learnt from QMSum by scripts/fit_history_weights.py. Its questions are no replies, so that one
# is set by hand, to make a certain parent as strong as a good match of meaning.
HISTORY_WEIGHTS = {
    "meaning": 1.0,
    "words": 0.6,
    "after_a_match": 0.3,
    "before_a_match": 0.3,
    "two_from_a_match": 0.2,
    "speaker": 3.0,
    "replies": 3.0,
}
# Each step up a chain of replies counts a little less, so that of two certain ancestors the nearer comes first.
_DECAY = 0.95
_STEM_LETTERS = 5
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


class Wording(NamedTuple):
    """What is kept of a message's `Turn`. `stems` gives, for each stem, a word that has it."""

    stems: dict[str, str]
    entities: frozenset[str]
    speaker: int
    named: list[int]

    @classmethod
    def of(cls, turn: Turn) -> "Wording":
        """In scripts that have no spaces, every two neighbouring characters count as a word."""
        words = [
            part
            for word in sorted(turn.words)
            for part in (map("".join, pairwise(word)) if _UNSPACED.search(word) else [word])
        ]
        return cls({word[:_STEM_LETTERS]: word for word in words}, turn.entities, turn.speaker, turn.named)


def history_signals(wordings: Sequence[Wording], meanings: Tensor | None, links: Tensor) -> dict[str, Tensor]:
    """What speaks for each message before the last, by name. "meaning" and "words" are standard scores."""
    *earlier, last = wordings
    cosines = torch.zeros(len(earlier)) if meanings is None else meanings[:-1] @ meanings[-1]
    return {
        "meaning": _standard(cosines),
        "words": _standard(bm25(wordings)),
        "speaker": torch.tensor([float(one.speaker in last.named) for one in earlier]),
        "replies": descent(links),
    }


def score_parts(
    signals: Mapping[str, Tensor], weights: Mapping[str, float] | Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The parts that add up to each message's score. An answer often lacks the words of the question before it, so
    a match also counts for the messages around it, as "neighbours".
    """
    weight = {**dict.fromkeys(HISTORY_WEIGHTS, 0.0), **weights}
    parts = {name: weight[name] * signal for name, signal in signals.items()}
    match = functional.pad(parts["meaning"] + parts["words"], (2, 2))
    near = weight["after_a_match"] * match[1:-3] + weight["before_a_match"] * match[3:-1]
    return {**parts, "neighbours": near + weight["two_from_a_match"] * (match[:-4] + match[4:])}


def relevance_to_last(parent_probabilities: Tensor, embeddings: Tensor | None) -> list[float]:
    """The ranking of a model without `history_weights`: descent, plus half the cosine of the embeddings."""
    likeness = 0 if embeddings is None else (embeddings[:-1] @ embeddings[-1]).clamp(min=0) / 2
    return (descent(parent_probabilities) + likeness).tolist()


def descent(links: Tensor) -> Tensor:
    """For each earlier message, the chance that the last one descends from it, through the band `links`."""
    count, width = links.shape
    chances, band = torch.zeros(count), links.numpy()
    flowing = chances.numpy()
    flowing[-1] = 1
    for index in range(count - 1, 0, -1):
        reach = min(index, width - 1)
        flowing[index - reach : index] += _DECAY * flowing[index] * band[index, reach:0:-1]
    return chances[:-1]


def bm25(wordings: Sequence[Wording]) -> Tensor:
    """The BM25 score of each earlier message for the last one's stems, each of which counts once."""
    *earlier, last = wordings
    shared = [one.stems.keys() & last.stems.keys() for one in earlier]
    counts = Counter(stem for stems in shared for stem in stems)
    rarity = {stem: math.log(1 + (len(earlier) - count + 0.5) / (count + 0.5)) for stem, count in counts.items()}
    lengths = torch.tensor([float(len(one.stems)) for one in earlier])
    damping = 1 + _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * lengths / lengths.mean().clamp(min=1))
    return torch.tensor([math.fsum(map(rarity.__getitem__, stems)) for stems in shared]) * (1 + _SATURATION) / damping


def _standard(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std(correction=0).clamp(min=1e-3)
