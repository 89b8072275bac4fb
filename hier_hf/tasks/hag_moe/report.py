"""The report on reviews: what is wrong most often, what is asked for and what is liked, each with its quotes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from ...evaluation.items import Item
from ...models.common.named_categories import read_categories
from ...models.common.records import Record
from ...models.common.reviews import KINDS
from ...reports.differences import TOLD_DIFFERENCES, Difference, find_differences
from ...reports.page import Entry, Page, ReportSource, Share, Tally, TopK, percent, pieces
from ...reports.tables import beginning

# The words for each kind: in a lead sentence, as a heading, and as what a review does.
_WORDS = {
    "problem": ("Wrong most often", "Problems", "complain of"),
    "request": ("Asked for most", "Requests", "ask about"),
    "praise": ("Liked most", "Praise", "praise"),
}
_LEADING = {"problem": 3, "request": 1, "praise": 1}
_KIND_OF_LABEL = {"negative": "problem", "positive": "praise"}
_LISTED_TOPICS, _LISTED_ISSUES, _QUOTES = 15, 8, 20
_COMPARED_TOPICS, _COMPARED_ISSUES, _CROSSED_GROUPS = 6, 2, 6
_LOW_RATING = 0.4


class Subject(NamedTuple):
    """What reviews are counted under: a kind, a topic within that, or an issue within that.

    "" stands for the opinions that have no topic, or no issue.
    """

    kind: str
    topic: str | None = None
    issue: str | None = None

    @property
    def name(self) -> str:
        return f"“{self.issue}”" if self.issue else self.topic or "something"


class ReviewPage(Page):
    """A review counts once under a subject, however often it repeats itself."""

    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._reviews, self._by_stars = Tally(), Tally()
        self._quotes: dict[Subject, TopK] = defaultdict(lambda: TopK(_QUOTES))

    def add(self, entry: Entry) -> None:
        best: dict[Subject, tuple[float, Item]] = {}
        for item, cells in zip(entry.items, entry.cells, strict=True):
            if kind := cells.get("kind") or _KIND_OF_LABEL.get(item.label):
                subject = Subject(kind, cells.get("category") or "", cells.get("issue") or "")
                rank = cells.get("typicality", 0.0) + (item.score or 0.0) / 2
                best[subject] = max(best.get(subject, (rank, item)), (rank, item), key=itemgetter(0))
        subjects = {one for issue in best for one in (Subject(issue.kind), issue._replace(issue=None), issue)}
        self._reviews.add(entry.groups[0], subjects)
        if entry.stars is not None:
            self._by_stars.add(entry.stars, subjects)
        source = ", ".join(
            [*([f"id {entry.record['id']}"] if entry.record.get("id", entry.place) != entry.place else []), entry.place]
        )
        for subject, (rank, item) in best.items():
            self._quotes[subject].add(rank, {"source": source, "pieces": _quote(item)})

    def content(self, about: ReportSource) -> Record:
        counted = self._counted()
        topics = {kind: [self._described(one, counted) for one in counted[Subject(kind)]] for kind in KINDS}
        named = {kind: [topic for topic in own if topic["name"]] for kind, own in topics.items()}
        compared = self._compared(counted)
        differences, comparisons = find_differences(self._reviews, about.by, compared)
        return {
            "reviews": self._reviews.sizes.total(),
            "kinds": [
                {
                    **{"name": kind, "tone": KINDS[kind], "lead": lead, "heading": heading},
                    "share": self._share(Subject(kind)),
                    "leading": [topic for topic in named[kind] if topic["share"].part][: _LEADING[kind]],
                    "topics": named[kind] if self._named_topics() else named[kind][:_LISTED_TOPICS],
                    "count": len(named[kind]),
                    "rest": next((topic for topic in topics[kind] if not topic["name"]), None),
                    "scale": max((topic["share"].interval[1] for topic in named[kind]), default=1.0),
                }
                for kind, (lead, heading, _) in _WORDS.items()
            ],
            "missed": self._missed(about),
            "differences": list(map(_told, differences[:TOLD_DIFFERENCES])),
            "comparisons": comparisons,
            "tables": list(self._tables(about, compared)),
        }

    def summary(self, about: ReportSource) -> list[list[Any]]:
        content, counted = self.content(about), self._counted()
        sentences = [f"{about.source}: {content['reviews']:,} reviews, read by the model {about.model}."]
        for kind in content["kinds"]:
            said = [f"{one['name']} ({one['share'].part:,}, {percent(one['share'].value)})" for one in kind["leading"]]
            sentences += [f"{kind['lead']}: {', '.join(said)}."] if said else []
        sentences += filter(None, [content["missed"], *content["differences"]])

        groups = [(table, group) for table in self._reviews.comparisons(about.by, []) for group in table["rows"]]
        tallies = {one.name: self._reviews.regrouped(itemgetter(at)) for at, one in enumerate(about.by)}
        header = ["kind", "category", "issue", "reviews", "percent", "example", "where"]
        header += ["stars with", "stars without"] if about.rating else []
        rows: list[list[Any]] = [[*header, *(f"{table['by'].name}: {group}" for table, group in groups)]]
        for subject in (one for kind in _WORDS for topic in counted[Subject(kind)] for one in [topic, *counted[topic]]):
            if subject.issue != "":
                share, quotes = self._share(subject), self._described(subject, counted)["quotes"]
                row = [
                    subject.kind,
                    subject.topic or "(no topic)",
                    subject.issue,
                    share.part,
                    round(100 * share.value, 1),
                ]
                row += ["".join(text for text, _ in quotes[0]["pieces"]), quotes[0]["source"]] if quotes else [None] * 2
                row += [stars and round(stars, 2) for stars in self._stars(subject)] if about.rating else []
                rows.append(row + [tallies[table["by"].name].share(group, subject).part for table, group in groups])
        return [*([sentence] for sentence in sentences), [], *rows]

    def _named_topics(self) -> list[str]:
        if "categories" in self._options:
            return list(read_categories(self._options["categories"]))
        return self._pipe.model.config.own_categories or self._pipe.model.config.category_names or []

    def _counted(self) -> dict[Subject, list[Subject]]:
        """The topics of each kind, and the issues of each topic, the commonest first. Those without a name are last."""
        counts = Counter({Subject(kind, name): 0 for kind in KINDS for name in self._named_topics()})
        counts.update({subject: share.part for subject, share in self._reviews.overall().items()})
        below = defaultdict(list)
        for subject in sorted(counts, key=lambda one: (-counts[one], str(one))):
            if path := [part for part in subject[1:] if part is not None]:
                below[Subject(subject.kind, *path[:-1])].append((not path[-1], subject))
        return defaultdict(
            list, {key: [one for _, one in sorted(own, key=itemgetter(0))] for key, own in below.items()}
        )

    def _described(self, subject: Subject, counted: dict[Subject, list[Subject]]) -> Record:
        issues = [self._described(one, counted) for one in counted[subject] if one.issue][:_LISTED_ISSUES]
        others = self._quotes[subject._replace(issue="")].values() if subject.issue is None else []
        return {
            "name": subject.topic if subject.issue is None else subject.issue,
            "share": self._share(subject),
            "stars": self._stars(subject),
            "issues": issues,
            "more_issues": sum(bool(one.issue) for one in counted[subject]) - len(issues),
            "others": others,
            "quotes": self._quotes[subject].values() if subject.issue else issues[0]["quotes"] if issues else others,
        }

    def _share(self, subject: Subject) -> Share:
        return self._reviews.pooled(self._reviews.sizes, subject)

    def _stars(self, subject: Subject) -> list[float | None]:
        """The mean rating of the reviews under a subject, and of the others."""
        shares = {stars: self._by_stars.share(stars, subject) for stars in self._by_stars.sizes}
        sides = [{s: one.part for s, one in shares.items()}, {s: one.whole - one.part for s, one in shares.items()}]
        return [
            sum(s * n for s, n in side.items()) / sum(side.values()) if any(side.values()) else None for side in sides
        ]

    def _missed(self, about: ReportSource) -> str | None:
        if not about.rating:
            return None
        most = _LOW_RATING * about.rating.top
        low = self._by_stars.pooled([stars for stars in self._by_stars.sizes if stars <= most], Subject("problem"))
        if not low.whole:
            return f"No review has {most:g} or less under “{about.rating.name}”."
        return (
            f"Of the {low.whole:,} reviews with {most:g} or less under “{about.rating.name}”, {low.whole - low.part:,} "
            f"({percent(1 - low.value)}) got no complaint from the model. That is a measure of how much it missed."
        )

    def _compared(self, counted: dict[Subject, list[Subject]]) -> list[Subject]:
        """All problems together; and the commonest topics of problems and of requests, each with its main issues."""
        topics = counted[Subject("problem")][:_COMPARED_TOPICS] + counted[Subject("request")][:1]
        return [
            Subject("problem"),
            *(
                one
                for topic in topics
                for one in [topic, *counted[topic][:_COMPARED_ISSUES]]
                if "" not in one and self._share(one).part
            ),
        ]

    def _tables(self, about: ReportSource, subjects: list[Subject]) -> Iterator[Record]:
        """One for each column of `--by`; and over time, one for each of the largest groups of another."""

        def table(title: str, tally: Tally, at: int) -> Record:
            own = tally.regrouped(itemgetter(at))
            groups = {group: own.sizes[group] for group in about.by[at].groups if own.sizes[group]}
            rows = {subject: [own.share(group, subject) for group in groups] for subject in subjects}
            return {"title": title, "groups": groups, "rows": rows}

        for at, column in enumerate(about.by):
            parts = []
            for other_at, other in enumerate(about.by if column.is_trend else ()):
                largest = self._reviews.regrouped(itemgetter(other_at)).sizes.most_common(_CROSSED_GROUPS)
                for group, _ in () if other.is_trend else largest:
                    parts.append(table(f"{other.name}: {group}", self._reviews.within(other_at, group), at))
            yield table(f"By {column.name}", self._reviews, at) | {"parts": parts}


def _told(difference: Difference) -> str:
    subject = difference.label
    assert isinstance(subject, Subject)
    return difference.sentence("reviews", f"{_WORDS[subject.kind][2]} {subject.name}")


def _quote(item: Item) -> list[tuple[str, Record | None]]:
    """An item's quote in pieces, with its aspect and opinions marked. A category has the start of its review."""
    if "quote" not in item.entry:
        return [(beginning(item.record["text"]), None)]
    quote = item.entry["quote"]
    opinions = item.entry.get("opinions", []) if item.kind == "aspect" else [item.entry]
    marks = [(one, "opinion") for one in opinions if one["text"] != quote["text"]]
    if item.kind == "aspect":
        marks.append((item.entry, "aspect"))
    moved = [
        {"start": mark["start"] - quote["start"], "end": mark["end"] - quote["start"], "kind": kind}
        for mark, kind in marks
    ]
    return list(pieces(quote["text"], moved))
