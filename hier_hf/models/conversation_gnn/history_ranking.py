"""How much each earlier message matters for the last one: by meaning, by words, by names and by reply links."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..common.terms import STOP_WORDS, bm25_scores, stems_of
from .turns import Turn

# All but "replies" were fitted to the spans that QMSum marks for its questions. Those are no replies, so that one is
# set by hand, to make a certain parent as strong as a good match of meaning.
HISTORY_WEIGHTS = {
    "meaning": 1.0,
    "words": 0.58,
    "after_a_match": 0.69,
    "before_a_match": 0.25,
    "two_from_a_match": 0.39,
    "speaker": 2.16,
    "replies": 3.0,
}
# Each step up a chain of replies counts a little less, so that of two certain ancestors the nearer comes first.
_DECAY = 0.95


class MessageTerms(NamedTuple):
    """What is kept of a message's `Turn`. `stems` gives, for each stem, a word that has it. Stop words have none."""

    stems: dict[str, str]
    entities: frozenset[str]
    speaker: int
    named: list[int]

    @classmethod
    def of(cls, turn: Turn) -> "MessageTerms":
        return cls(stems_of(sorted(turn.words - STOP_WORDS)), turn.entities, turn.speaker, turn.named)


def history_signals(terms: Sequence[MessageTerms], meanings: Tensor | None, links: Tensor) -> dict[str, Tensor]:
    """What speaks for each message before the last, by name. "meaning" and "words" are standard scores."""
    *earlier, last = terms
    cosines = torch.zeros(len(earlier)) if meanings is None else meanings[:-1] @ meanings[-1]
    return {
        "meaning": _standard(cosines),
        "words": _standard(bm25(terms)),
        "speaker": torch.tensor([float(one.speaker in last.named) for one in earlier]),
        "replies": ancestor_probabilities(links),
    }


def score_parts(
    signals: Mapping[str, Tensor], links: Tensor, weights: Mapping[str, float] | Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The parts that add up to each message's score.

    An answer often lacks the words of its question. So a match also counts, as "neighbours", for the messages that lie
    one or two steps from it along the band `links`.
    """
    weight: dict[str, Any] = {**dict.fromkeys(HISTORY_WEIGHTS, 0.0), **weights}
    parts = {name: weight[name] * signal for name, signal in signals.items()}
    match, steps = parts["meaning"] + parts["words"], links[:-1, 1:]
    parents = (torch.arange(len(steps))[:, None] - torch.arange(1, links.shape[1])).clamp(min=0)

    def from_parents(values: Tensor) -> Tensor:
        return (steps * values[parents]).sum(1)

    def from_replies(values: Tensor) -> Tensor:
        """The mean, where a message has several."""
        sums = [
            torch.zeros(len(steps)).index_add(0, parents.flatten(), one.flatten())
            for one in (steps * values[:, None], steps)
        ]
        return sums[0] / sums[1].clamp(min=1)

    after, before = from_parents(match), from_replies(match)
    near = weight["after_a_match"] * after + weight["before_a_match"] * before
    return {**parts, "neighbours": near + weight["two_from_a_match"] * (from_parents(after) + from_replies(before))}


def relevance_to_last(parent_probabilities: Tensor, embeddings: Tensor | None) -> list[float]:
    """The ranking of a model without `history_weights`: descent, plus half the cosine of the embeddings."""
    likeness = 0 if embeddings is None else (embeddings[:-1] @ embeddings[-1]).clamp(min=0) / 2
    return (ancestor_probabilities(parent_probabilities) + likeness).tolist()


def ancestor_probabilities(links: Tensor) -> Tensor:
    """For each earlier message, the chance that the last one descends from it, through the band `links`."""
    count, width = links.shape
    chances, band = torch.zeros(count), links.numpy()
    flowing = chances.numpy()
    flowing[-1] = 1
    for index in range(count - 1, 0, -1):
        reach = min(index, width - 1)
        flowing[index - reach : index] += _DECAY * flowing[index] * band[index, reach:0:-1]
    return chances[:-1]


def bm25(terms: Sequence[MessageTerms]) -> Tensor:
    """The BM25 score of each earlier message for the last one."""
    *earlier, last = (one.stems.keys() for one in terms)
    return bm25_scores(earlier, last)


def _standard(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std(correction=0).clamp(min=1e-3)
