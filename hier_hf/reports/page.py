"""What every report page has. A page takes results one at a time, and keeps only counts and a bounded few of them."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jinja2
from scipy.stats import binomtest

from ..evaluation.items import Item
from ..models.common.records import Record

TEMPLATE_FOLDER = Path(__file__).parent / "templates"
NO_DATE = "(no date)"
_MOST_PERIODS = 16
# From the finest to the coarsest. Each names a moment's period, so that the names sort by time.
_PERIODS: list[Callable[[datetime], str]] = [
    lambda moment: f"{moment:%Y-%m-%d %H}:00",
    lambda moment: f"{moment:%Y-%m-%d}",
    lambda moment: f"Week of {moment - timedelta(moment.weekday()):%Y-%m-%d}",
    lambda moment: f"{moment:%Y-%m}",
    lambda moment: f"{moment.year} Q{(moment.month + 2) // 3}",
    lambda moment: f"{moment.year}",
]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_COMPARED_LABELS = 12
_LISTED_RESULTS = 300


def percent(share: float) -> str:
    return f"{100 * share:.{0 if share == 0 or share >= 0.095 else 1}f}%"


_TEMPLATES.filters.update(percent=percent, number="{:,}".format)


class Share(NamedTuple):
    """`part` out of `whole`, with its 95% Wilson interval."""

    part: int
    whole: int

    @property
    def value(self) -> float:
        return self.part / max(1, self.whole)

    @property
    def interval(self) -> tuple[float, float]:
        return binomtest(self.part, self.whole).proportion_ci(method="wilson") if self.whole else (0.0, 1.0)


def periods_of(moments: Collection[datetime]) -> dict[datetime, str]:
    """Each moment's period, in the finest kind of period that gives few enough for one chart."""
    has_hours = any(moment.hour for moment in moments)
    kinds = _PERIODS if has_hours else _PERIODS[1:]
    period = next((kind for kind in kinds if len(set(map(kind, moments))) <= _MOST_PERIODS), kinds[-1])
    return {moment: period(moment) for moment in moments}


class TopK:
    """Keeps the `size` values of the highest rank. Of equal ones, the earlier stays."""

    def __init__(self, size: int) -> None:
        self._size, self._arrivals = size, count()
        self._heap: list[tuple[float, int, Any]] = []

    def add(self, rank: float, value: Any) -> None:
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (rank, -next(self._arrivals), value))

    def values(self) -> list[Any]:
        return [value for _, _, value in sorted(self._heap, reverse=True)]


class Entry(NamedTuple):
    """One record with what the model made of it.

    Args:
        cells: The table's cells for each of `items`.
        place: Where it stands in the input, as the user's spreadsheet or editor counts: "row 14".
        groups: For each of its rows, the group under each `--by`. A conversation may have a row for each turn.
        stars: Its rating, if it has one.
    """

    record: Record
    items: Sequence[Item]
    cells: Sequence[Record]
    place: str
    groups: Sequence[tuple[str, ...]]
    stars: float | None = None


class Breakdown(NamedTuple):
    """A column that `--by` names, with its groups in order. With `is_trend`, those are periods."""

    name: str
    groups: Sequence[str]
    is_trend: bool = False


class RatingScale(NamedTuple):
    """The column of the stars, and the most that one can give."""

    name: str
    top: float


@dataclass
class ReportSource:
    """Where a page's results come from.

    Args:
        rows: How many rows the input has.
        left_out: How many of them have no result, by cause.
        errors: The messages of the first few bad rows.
        notes: What else was counted while reading and predicting.
    """

    model: str
    source: str
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    by: Sequence[Breakdown] = ()
    rating: RatingScale | None = None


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

    def pooled(self, groups: Iterable[Any], label: Any) -> Share:
        shares = [self.share(group, label) for group in groups]
        return Share(sum(share.part for share in shares), sum(share.whole for share in shares))

    def within(self, at: int, group: str) -> "Tally":
        """Of the things that are in `group` under the column `at` of `--by`."""
        part = Tally()
        for groups in (groups for groups in self.sizes if groups[at] == group):
            part.sizes[groups], part._counts[groups] = self.sizes[groups], self._counts[groups]
        return part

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

    def comparisons(self, by: Sequence[Breakdown], labels: Sequence[Any] | None = None) -> list[Record]:
        """A `comparison` for each column, where the groups are those of an `Entry`."""
        return [
            self.regrouped(itemgetter(at)).comparison(one.groups, labels) | {"by": one} for at, one in enumerate(by)
        ]


class Page(ABC):
    """A report. Its `template` extends "base.html".

    Args:
        pipe, options: The pipeline that gave the results, and the options that it was given.
    """

    template: ClassVar[Path]

    def __init__(self, pipe: Any, options: Record) -> None:
        self._pipe, self._options = pipe, options

    @abstractmethod
    def add(self, entry: Entry) -> None: ...

    @abstractmethod
    def content(self, about: ReportSource) -> Record:
        """What the template needs."""

    def summary(self, about: ReportSource) -> list[list[Any]]:
        """The rows of a workbook's further sheet, for a task that `has_summary`."""
        raise NotImplementedError

    def render(self, about: ReportSource) -> str:
        template = _TEMPLATES.from_string(self.template.read_text(encoding="utf-8"))
        return template.render(about=about, **self.content(about))


def pieces(text: str, marks: Sequence[Record]) -> Iterator[tuple[str, Record | None]]:
    """`text` in runs, each with the mark whose `start` and `end` it has, or None. One that overlaps is left out."""
    done = 0
    for mark in sorted(marks, key=lambda mark: mark["start"]):
        if mark["start"] >= done:
            yield from [(text[done : mark["start"]], None), (text[mark["start"] : mark["end"]], mark)]
            done = mark["end"]
    yield text[done:], None


class TextPage(Page):
    """For models that answer in words. The first results are listed, under their groups if there are any."""

    template = TEMPLATE_FOLDER / "texts.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._listed: list[tuple[tuple[str, ...], Record]] = []
        self._count = 0

    def add(self, entry: Entry) -> None:
        self._count += 1
        if self._count <= _LISTED_RESULTS:
            self._listed.append((entry.groups[0], {"place": entry.place, **self.shown(entry)}))

    def shown(self, entry: Entry) -> Record:
        """What the template is given of one result."""
        [item], [cells] = entry.items, entry.cells
        heading = next(iter(item.place.values()), entry.record.get("id", entry.place))
        quotes = {key: cells.get(key) for key in ("evidence", "nearest")}
        return {"heading": heading, "text": item.label, "score": item.score, **quotes}

    def content(self, about: ReportSource) -> Record:
        return {"count": self._count, "listed": len(self._listed), "groups": under_headings(self._listed, about.by)}


def under_headings(
    listed: Sequence[tuple[tuple[str, ...], Record]], by: Sequence[Breakdown]
) -> dict[str, list[Record]]:
    """Things that each come after their groups, under a heading such as "year: 2024", in the order of the groups."""

    def order(groups: tuple[str, ...]) -> list[int]:
        return [own.groups.index(group) for own, group in zip(by, groups, strict=True)]

    headed = defaultdict(list)
    for groups, one in sorted(listed, key=lambda pair: order(pair[0])):
        headed[", ".join(f"{own.name}: {group}" for own, group in zip(by, groups, strict=True))].append(one)
    return headed
