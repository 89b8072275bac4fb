"""The digest of a channel: the questions that nobody answered, and the largest threads."""

from pathlib import Path
from typing import Any

from ...evaluation.items import Item
from ...models.common.conversations import speaker_of
from ...models.common.records import Record
from ...reports.page import Entry, ReportSource, TopK
from ..conversations import ChatPage, shown_time

_LISTED_QUESTIONS, _LISTED_THREADS = 30, 15


class DigestPage(ChatPage):
    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._open, self._largest, self._questions = TopK(_LISTED_QUESTIONS), TopK(_LISTED_THREADS), 0

    def add_summary(self, entry: Entry, item: Item, cells: Record) -> None:
        thread = cells | {"conversation": entry.record.get("id", entry.place), "speakers": item.entry["speakers"]}
        self._largest.add(thread["messages"], thread)
        if thread["open_question"]:
            self._questions += 1
            message = entry.record["messages"][thread["asked"]]
            self._open.add(
                self._questions, thread | {"asker": speaker_of(message), "time": shown_time(message.get("time"))}
            )

    def content(self, about: ReportSource) -> Record:
        listed = {"open": self._open.values(), "largest": self._largest.values(), "questions": self._questions}
        return super().content(about) | listed
