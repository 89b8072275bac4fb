"""The report on support chats: why people came, how that ended, and which chats to read first."""

from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ...evaluation.items import Item
from ...models.common.records import Record
from ...models.hier_utterance.tickets import UPSET
from ...reports.differences import TOLD_DIFFERENCES, find_differences
from ...reports.page import Entry, ReportSource, Share, Tally, TopK
from ..conversations import ChatPage

_UNRESOLVED, _NO_CATEGORY = "unresolved", "(no category)"
_LISTED_REASONS, _COMPARED_REASONS, _QUOTES, _TO_READ = 15, 6, 3, 10


class Reason(NamedTuple):
    """A category of reasons, as something that chats are counted under."""

    category: str

    def __str__(self) -> str:
        return f"about {self.category}"


class TicketPage(ChatPage):
    """Where the model gives no tickets, this is the plain report on conversations."""

    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._by_reason, self._tickets, self._to_read = Tally(), Tally(), TopK(_TO_READ)
        self._quotes: dict[str, TopK] = defaultdict(lambda: TopK(_QUOTES))
        self._stars: dict[str, list[float]] = defaultdict(list)
        config = self._pipe.model.config
        self._columns = sorted(config.outcomes, key=lambda name: name != _UNRESOLVED)
        self._columns[1:1] = [UPSET] if UPSET in config.labels else []

    def add_summary(self, entry: Entry, item: Item, cells: Record) -> None:
        category, marks = cells["category"] or _NO_CATEGORY, [item.label, UPSET] if cells["upset"] else [item.label]
        self._by_reason.add(category, marks)
        self._tickets.add(entry.groups[0], [*marks, Reason(category)])
        ticket: Record = item.entry | {"name": entry.record.get("id", entry.place), "place": entry.place}
        if cells["reason"]:
            self._quotes[category].add(cells["typicality"], ticket)
        if entry.stars is not None:
            self._stars[category].append(entry.stars)
        if cells["upset"] or item.label == _UNRESOLVED:
            self._to_read.add(ticket["outcome_scores"].get(_UNRESOLVED, 0.0) + bool(cells["upset"]) / 2, ticket)

    def content(self, about: ReportSource) -> Record:
        reasons = self._reasons()
        compared = [Reason(one["name"]) for one in reasons if one["name"] != _NO_CATEGORY][:_COMPARED_REASONS]
        watched = [name for name in self._columns if name in (_UNRESOLVED, UPSET)] or self._columns
        differences, comparisons = find_differences(self._tickets, about.by, [*watched, *compared])
        return super().content(about) | {
            "tickets": self._tickets.sizes.total(),
            "overall": {name: self._tickets.pooled(self._tickets.sizes, name) for name in self._columns},
            "reasons": reasons[:_LISTED_REASONS],
            "rarer_reasons": len(reasons[_LISTED_REASONS:]),
            "to_read": self._to_read.values(),
            "differences": differences[:TOLD_DIFFERENCES],
            "comparisons": comparisons,
            "tickets_by_group": self._tickets.comparisons(about.by, [*self._columns, *compared]),
        }

    def summary(self, about: ReportSource) -> list[list[Any]]:
        tallies = [self._tickets.regrouped(itemgetter(at)) for at in range(len(about.by))]
        groups = [
            (by, tally, group)
            for by, tally in zip(about.by, tallies, strict=True)
            for group in by.groups
            if tally.sizes[group]
        ]
        header = ["category", "chats", "percent", *self._columns, "example", "where"]
        header += ["stars"] if about.rating else []
        rows = [[*header, *(f"{by.name}: {group}" for by, _, group in groups)]]
        for one in self._reasons():
            row = [one["name"], one["share"].part, round(100 * one["share"].value, 1)]
            row += [share.part for share in one["shares"]]
            row += itemgetter("reason", "place")(one["quotes"][0]) if one["quotes"] else [None] * 2
            row += [one["stars"] and round(one["stars"], 2)] if about.rating else []
            rows.append(row + [tally.share(group, Reason(one["name"])).part for _, tally, group in groups])
        return [[f"{about.source}: {self._tickets.sizes.total():,} chats, read by the model {about.model}."], [], *rows]

    def _reasons(self) -> list[Record]:
        """The categories, the commonest first, and then the chats that have none."""
        sizes = self._by_reason.sizes
        return [
            {
                "name": name,
                "share": Share(sizes[name], sizes.total()),
                "shares": [self._by_reason.share(name, column) for column in self._columns],
                "quotes": self._quotes[name].values(),
                "stars": fmean(self._stars[name]) if self._stars[name] else None,
            }
            for name in sorted(sizes, key=lambda name: (name == _NO_CATEGORY, -sizes[name], name))
        ]
