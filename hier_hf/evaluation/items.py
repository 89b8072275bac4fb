"""A prediction in the one flat form that metrics, mistakes, ensembles and tables all read."""

from dataclasses import dataclass, field
from typing import Any

from ..models.common.records import Record, identity

# A labelled record that was read from a file says under this key where it stood: its `row` from 0, its `place` in
# words, and where each message had a row of its own, those `rows`.
ORIGIN = "origin"


def origin_of(record: Record, turn: int | None = None) -> Record:
    """What a user finds a record by, or one of its messages."""
    origin = record.get(ORIGIN, {})
    if turn is not None and "rows" in origin:
        return {"row": origin["rows"][turn], **identity(record)}
    return {**{key: origin[key] for key in ("row", "place") if key in origin}, **identity(record)}


@dataclass
class Item:
    """One thing that a model decided about a record: an aspect, a turn, a document, an answer.

    Args:
        record: The record that it belongs to.
        kind: What it is, where a task's results hold several kinds, such as "link" and "pronoun".
        place: Which part of the record it is about, by name. Its values tell it from the record's other items.
        label: What the model decided: a class, a list of classes, a number, an index or a text.
        gold: What the record says that it should be, or None where the record does not say.
        entry: The part of the pipeline's result that it was read from. Changing this changes the result.
    """

    record: Record = field(repr=False)
    kind: str
    place: Record
    label: Any
    score: float | None
    gold: Any
    entry: Record = field(repr=False)

    @property
    def key(self) -> str:
        return f"{self.kind} {self.place}"

    @property
    def turn(self) -> int | None:
        """The index of the message that it is about, in a conversation."""
        return self.place.get("turn", self.place.get("message"))

    @property
    def is_right(self) -> bool:
        """For a class, a list of classes, or one answer of which `gold` lists all that are right."""
        if isinstance(self.label, list):
            return set(self.label) == set(self.gold)
        return self.label in self.gold if isinstance(self.gold, list) else self.label == self.gold

    def as_mistake(self) -> Record:
        """A line of a file of mistakes."""
        score = {} if self.score is None else {"score": self.score}
        return {**origin_of(self.record, self.turn), **self.place, "label": self.gold, "predicted": self.label, **score}
