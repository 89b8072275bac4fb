"""A prediction in the one flat form that metrics, mistakes, ensembles and tables all read."""

from dataclasses import dataclass, field
from typing import Any

from ..models.common.records import Record, identity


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

    def as_mistake(self) -> Record:
        """A line of a file of mistakes."""
        score = {} if self.score is None else {"score": self.score}
        return {**identity(self.record), **self.place, "label": self.gold, "predicted": self.label, **score}
