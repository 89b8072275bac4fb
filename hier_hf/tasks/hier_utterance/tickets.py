"""Tickets as items: their scores against labels, and their cells in a table."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...models.common.records import Record, label_list
from ...models.hier_utterance.processing_hier_utterance import is_marked, reason_target
from ...models.hier_utterance.tickets import UPSET
from ...reports.topics import Grouping, Remark, find_topics
from ..conversations import SUMMARY

COLUMNS = {"reason": str, "category": str, "outcome": str, "score": float, "upset": bool, "evidence": str}


def items(record: Record, result: Record) -> list[Item]:
    """The conversation's ticket, if the model gives any."""
    if "outcome" not in result:
        return []
    outcome, scores = result["outcome"], result["outcome_scores"]
    place, entry = {"text": result["reason"]}, result | {"scores": scores}
    return [Item(record, SUMMARY, place, outcome, scores[outcome], record.get("outcome"), entry)]


def labelled_items(records: Sequence[Record], results: Sequence[Record]) -> list[Item]:
    return [item for pair in zip(records, results, strict=True) for item in items(*pair) if item.gold]


def scores(records: Sequence[Record], results: Sequence[Record]) -> dict[str, Score]:
    """The accuracy of each part of a ticket, over the conversations that have an outcome and say what is right."""
    right: dict[str, list[bool]] = {"outcome": [], "reason": [], "upset": []}
    for item in labelled_items(records, results):
        ticket, messages = item.entry, item.record["messages"]
        right["outcome"].append(item.is_right)
        if (reason := reason_target(item.record)) >= 0:
            right["reason"].append(ticket["reason_turn"] == (reason - 1 if reason else None))
        if "upset" in ticket and all("label" in one and is_marked(UPSET, one) for one in messages):
            right["upset"].append(ticket["upset"] == any(UPSET in label_list(one["label"]) for one in messages))
    return {f"{part}_accuracy": Score.share(own) for part, own in right.items() if own}


def cell_maker(pipe: Any, results: Callable[[], Iterable[Record]], options: Record) -> Callable[[Item], Record]:
    """Where the user names no categories, the reasons are grouped when the first ticket's cells are wanted."""

    @cache
    def groups() -> dict[Remark, Grouping]:
        return find_topics(Counter(Remark(one["reason"]) for one in results() if one.get("reason")), pipe.theme_space)

    def cells(item: Item) -> Record:
        ticket = item.entry
        group = groups().get(Remark(ticket["reason"]), Grouping())
        quotes = {one["turn"]: ": ".join(filter(None, [one["speaker"], one["text"]])) for one in ticket["evidence"]}
        return {
            "reason": ticket["reason"] or None,
            "category": ticket["category"] if "categories" in options else group.topic,
            "typicality": group.typicality,
            "outcome": item.label,
            "score": item.score,
            "upset": ticket.get("upset"),
            "evidence": "\n".join(quotes.values()),
        }

    return cells
