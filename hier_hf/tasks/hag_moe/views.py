"""The report on reviews, and the Aspects tab of the demo."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...evaluation.items import Item
from ...models.common.records import Record
from ...reports.page import Entry, Page, ReportSource, Share, Tally, TopK, pieces
from ...reports.tables import beginning
from ..tab import SAMPLES, Control, Job, Plan, Request, Tab, TabModel, TypedInput

_SIDES = ("negative", "positive")
_RANKED_TOPICS = 12
_LISTED_TOPICS = 150
_LISTED_MEMBERS = 12
_QUOTES = 25


# An opinion without a topic is counted under one of these. They are tuples, so that no name of the user's equals one.
_UNNAMED, _OTHER = ("In general, naming nothing",), ("Other things",)

_REVIEW = (
    "The sound is rich and the battery lasts all week, but the ear pads get sweaty and the app is confusing. "
    "Delivery was slow. Still, I would buy them again!"
)


class ReviewPage(Page):
    """A review counts once for a topic and a polarity, however often it repeats itself."""

    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._topics, self._moods = Tally(), Tally()
        self._members: dict[object, Counter[str]] = defaultdict(Counter)
        self._quotes: dict[object, TopK] = defaultdict(lambda: TopK(_QUOTES))

    def add(self, entry: Entry) -> None:
        surest: dict[tuple[object, str], Item] = {}
        for item, cells in sorted(zip(entry.items, entry.cells, strict=True), key=lambda pair: _certainty(pair[0])):
            topic = cells.get("category") or (_UNNAMED if item.kind == "implicit" else _OTHER)
            surest[topic, item.label] = item
            if item.kind == "aspect":
                self._members[topic][" ".join(item.entry["term"].lower().split())] += 1
        self._topics.add(entry.groups[0], list(surest))
        self._moods.add(entry.groups[0], {label for _, label in surest})
        for key, item in surest.items():
            self._quotes[key].add(_certainty(item), {"row": entry.rows[0], "pieces": _quote(item)})

    def content(self, about: ReportSource) -> Record:
        shares, reviews = self._topics.overall(), self._topics.sizes.total()
        mentions = Counter[object]()
        for (topic, _), share in shares.items():
            mentions[topic] += share.part

        def described(topic: object) -> Record:
            members = self._members[topic]
            return {
                "name": topic[0] if isinstance(topic, tuple) else topic,
                "is_named": isinstance(topic, str),
                "members": [term for term, _ in members.most_common(_LISTED_MEMBERS)],
                "more_members": max(0, len(members) - _LISTED_MEMBERS),
                "shares": {side: shares.get((topic, side), Share(0, reviews)) for side in (*_SIDES, "neutral")},
            }

        sides = {}
        for side in _SIDES:
            named = [topic for topic, label in shares if label == side and isinstance(topic, str)][:_RANKED_TOPICS]
            topics = named + [topic for topic in (_OTHER, _UNNAMED) if (topic, side) in shares]
            sides[side] = {
                "topics": [described(topic) | {"quotes": self._quotes[topic, side].values()} for topic in topics],
                "scale": max((shares[topic, side].interval[1] for topic in named), default=1.0),
                "comparison": self._topics.comparison(about.groups, [(topic, side) for topic in named[:6]])
                | {"labels": named[:6]},
            }
        return {
            "reviews": reviews,
            "moods": {side: self._moods.overall().get(side, Share(0, reviews)) for side in _SIDES},
            "moods_by_group": self._moods.comparison(about.groups, _SIDES),
            "sides": sides,
            "topics": [described(topic) for topic, _ in mentions.most_common(_LISTED_TOPICS)],
            "more_topics": max(0, len(mentions) - _LISTED_TOPICS),
        }


def _certainty(item: Item) -> float:
    """A quote in which the opinion's words can be marked comes first."""
    return (item.score or 0.0) * item.entry.get("span_score", 1.0) + bool(item.entry.get("opinions"))


def _quote(item: Item) -> list[tuple[str, Record | None]]:
    """An item's quote in pieces, with its aspect and opinions marked. A category has the start of its review."""
    if "quote" not in item.entry:
        return [(beginning(item.record["text"]), None)]
    quote = item.entry["quote"]
    marks = [(one, "opinion") for one in (item.entry.get("opinions", []) if item.kind == "aspect" else [item.entry])]
    if item.kind == "aspect":
        marks.append((item.entry, "aspect"))
    moved = [
        {"start": mark["start"] - quote["start"], "end": mark["end"] - quote["start"], "kind": kind}
        for mark, kind in marks
    ]
    return list(pieces(quote["text"], moved))


def _names(request: Request) -> list[str]:
    return [name.strip() for name in request.typed("aspects").split(",") if name.strip()]


def _plan(models: Sequence[TabModel], request: Request) -> Plan:
    if not (request.files and _names(request)):
        return Plan([Job("aspects", models[0])])
    notice = "The model found the aspects of each review, and put them under the names that you typed."
    return Plan([Job("aspects", models[0], {"categories": _names(request)})], [notice])


def _view(pipe: Any, review: Record, result: Record, request: Request) -> Record:
    opinions = [{**one, "label": aspect["label"]} for aspect in result["aspects"] for one in aspect.get("opinions", [])]
    return {"pieces": list(pieces(review["text"], [*result["aspects"], *opinions, *result.get("implicit", [])]))}


TAB = Tab(
    title="Aspects",
    position=0,
    folder=Path(__file__).parent,
    pipeline_tasks=("aspect-sentiment",),
    hint="Type or paste one review.",
    file_hint="Or upload a sheet of reviews",
    examples={
        "A review": Request(_REVIEW),
        "A sheet of reviews": Request(files=[str(SAMPLES / "shop_reviews.csv")]),
    },
    plan=_plan,
    typed=lambda request: TypedInput(
        "review.json", json.dumps({"text": request.text, "aspects": _names(request) or None})
    ),
    view=_view,
    controls=[Control("aspects", "Aspects", "With commas between them. Left empty, the model finds them.")],
    columns=["text"],
    shown_records=0,
)
