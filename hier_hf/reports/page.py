"""What every report page has. A page takes results one at a time, and keeps only counts and a bounded few of them."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jinja2

from ..evaluation.items import Item
from ..models.common.records import Record
from .counting import Share

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["percent"] = lambda share: f"{100 * share:.{0 if share == 0 or share >= 0.095 else 1}f}%"
_TEMPLATES.filters["number"] = lambda number: f"{number:,}"
_COMPARED_LABELS = 12


class Entry(NamedTuple):
    """One record with what the model made of it.

    Args:
        cells: The table's cells for each of `items`.
        rows: The number of each of its rows in the input. A conversation may have one for each turn.
        groups: For each of those rows, its group under `--by`.
    """

    record: Record
    items: Sequence[Item]
    cells: Sequence[Record]
    rows: Sequence[int]
    groups: Sequence[str | None]


@dataclass
class About:
    """Where a page's results come from.

    Args:
        rows: How many rows the input has.
        left_out: How many of them have no result, by cause.
        errors: The messages of the first few bad rows.
        notes: What else was counted while reading and predicting.
        by: The column that `--by` names, with `groups` its groups in order. With `is_trend`, they are periods.
    """

    model: str
    source: str
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    by: str | None = None
    groups: Sequence[str] = ()
    is_trend: bool = False


class Tally:
    """How many things of each group have each label. A thing may have several labels, or none."""

    def __init__(self) -> None:
        self.sizes: Counter[Any] = Counter()
        self._counts: dict[Any, Counter[Any]] = defaultdict(Counter)

    def add(self, group: Any, labels: Iterable[Any]) -> None:
        self.sizes[group] += 1
        self._counts[group].update(labels)

    def share(self, group: Any, label: Any) -> Share:
        return Share(self._counts[group][label], self.sizes[group])

    def overall(self) -> dict[Any, Share]:
        """Each label's share of all things, the commonest first."""
        counts = sum(self._counts.values(), Counter())
        return {label: Share(count, self.sizes.total()) for label, count in counts.most_common()}

    def regrouped(self, new_group: Callable[[Any], Any]) -> "Tally":
        merged = Tally()
        for group, size in self.sizes.items():
            merged.sizes[new_group(group)] += size
            merged._counts[new_group(group)].update(self._counts[group])
        return merged

    def comparison(self, groups: Iterable[Any], labels: Sequence[Any] | None = None) -> Record:
        """A table with a row for each group that has members, and a column for each of the commonest labels."""
        labels = list(self.overall() if labels is None else labels)[:_COMPARED_LABELS]
        rows = {group: [self.share(group, label) for label in labels] for group in groups if self.sizes[group]}
        return {"labels": labels, "rows": rows, "sizes": self.sizes}


class Page(ABC):
    """`explain` gives the explained results of some records, for the few that a page shows in detail."""

    template: ClassVar[str]

    def __init__(self, explain: Callable[[list[Record]], list[Record]]) -> None:
        self._explain = explain

    @abstractmethod
    def add(self, entry: Entry) -> None: ...

    @abstractmethod
    def content(self, about: About) -> Record:
        """What the template needs."""

    def render(self, about: About) -> str:
        return _TEMPLATES.get_template(self.template).render(about=about, **self.content(about))


def pieces(text: str, marks: Sequence[Record]) -> Iterator[tuple[str, Record | None]]:
    """`text` in runs, each with the mark whose `start` and `end` it has, or None. One that overlaps is left out."""
    done = 0
    for mark in sorted(marks, key=lambda mark: mark["start"]):
        if mark["start"] >= done:
            yield from [(text[done : mark["start"]], None), (text[mark["start"] : mark["end"]], mark)]
            done = mark["end"]
    yield text[done:], None
