"""Coreference in records, and from there to the reference head's targets."""

from collections.abc import Sequence
from itertools import accumulate

from ..common.records import Record
from .heads import antecedent_class
from .turns import Kind, Turn

Mention = tuple[int, int, int]


def clusters_by_mention(conversation: Record) -> dict[Mention, list[Mention]]:
    """For each mention, as (message, start, end), all those of its cluster in the order of the text."""
    clusters = (
        sorted({(mention["message"], mention["start"], mention["end"]) for mention in cluster})
        for cluster in conversation.get("coreference", [])
    )
    return {mention: cluster for cluster in clusters for mention in cluster}


def antecedent_targets(conversation: Record, turns: Sequence[Turn], window: int) -> list[list[int]]:
    """For each pronoun, the classes of its antecedents: [0] where it has none, and [] where none is in reach.

    Another pronoun is a target only where no other mention is, since "it" tells a user nothing of what "it" is.
    """
    clusters, starts = clusters_by_mention(conversation), [0, *accumulate(len(turn.ids) for turn in turns)]
    targets = []
    for index, turn in enumerate(turns):
        for position, last in turn.pronouns():
            pronoun = (index, turn.offsets[position][0], turn.offsets[last][1])
            earlier = [mention for mention in clusters.get(pronoun, []) if mention < pronoun]
            names, pronouns = list[int](), list[int]()
            for message, start, end in earlier:
                span = _token_span(turns[message], start, end) if index - message <= window else None
                if span and (
                    found := antecedent_class(starts[index] + position - starts[message] - span[0], len(span))
                ):
                    (pronouns if (span[0], span[-1]) in turns[message].pronouns() else names).append(found)
            targets.append((names or pronouns) if earlier else [0])
    return targets


def _token_span(turn: Turn, start: int, end: int) -> range | None:
    """The tokens of a mention, if they were read and are whole words."""
    inside = [position for position, (left, right) in enumerate(turn.offsets) if left < end and start < right]
    if inside and turn.kinds[inside[0]] >= Kind.WORD and turn.kinds[inside[-1] + 1] != Kind.PIECE:
        return range(inside[0], inside[-1] + 1)
    return None
