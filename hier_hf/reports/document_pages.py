"""The reports on documents: their classes and the least sure cases, or the answers and summaries to read."""

from collections import Counter
from typing import Any

from ..models.common.records import Record
from .counting import Best
from .page import About, Entry, Page, Tally

_UNSURE_CASES = 20
_KEY_SENTENCES = 3
_LISTED_RESULTS = 300


class ClassPage(Page):
    """A model of amounts has no classes and no certainty. Its amounts are rounded, and the highest are shown."""

    template = "documents.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._classes, self._cases, self._amounts = Tally(), Best(_UNSURE_CASES), False

    def add(self, entry: Entry) -> None:
        [item] = entry.items
        if isinstance(item.label, float):
            self._amounts, labels, rank = True, [f"about {float(f'{item.label:.1g}'):g}"], item.label
        elif isinstance(item.label, list):
            labels, rank = item.label or ["(none)"], -min(abs(score - 0.5) for score in item.entry["scores"].values())
        else:
            labels, rank = [item.label], -item.entry["score"]
        self._classes.add(entry.groups[0], labels)
        self._cases.add(rank, (entry.rows[0], item))

    def content(self, about: About) -> Record:
        cases = self._cases.values()
        explained = self._explain([item.record for _, item in cases])
        return {
            "documents": self._classes.sizes.total(),
            "amounts": self._amounts,
            "labels": self._classes.overall(),
            "by_group": self._classes.comparison(about.groups),
            "cases": [
                {
                    "row": row,
                    "name": item.record.get("id"),
                    "label": item.label,
                    "scores": Counter(item.entry.get("scores", {})).most_common(3),
                    "sentences": result["sentences"][:_KEY_SENTENCES],
                }
                for (row, item), result in zip(cases, explained, strict=True)
            ],
        }


class TextPage(Page):
    """For models that answer in words. The first results are listed, under their groups if there are any."""

    template = "texts.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._listed: list[Record] = []
        self._count = 0

    def add(self, entry: Entry) -> None:
        self._count += 1
        if self._count <= _LISTED_RESULTS:
            [item], [cells] = entry.items, entry.cells
            heading = next(iter(item.place.values()), entry.record.get("id", f"Row {entry.rows[0]}"))
            shown = {"heading": heading, "text": item.label, "score": item.score, "evidence": cells.get("evidence")}
            self._listed.append({"row": entry.rows[0], "group": entry.groups[0], **shown})

    def content(self, about: About) -> Record:
        groups = {group: [one for one in self._listed if one["group"] == group] for group in [*about.groups, None]}
        return {"count": self._count, "listed": len(self._listed), "groups": groups}
