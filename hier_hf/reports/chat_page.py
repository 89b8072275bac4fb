"""The report on conversations: their threads as text to read, and their labels over time and by speaker."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from ..models.common.conversations import speaker_of
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.conversation_gnn.clock import read_time
from .counting import periods_of
from .page import About, Entry, Page, Tally

_SHOWN_MESSAGES = 3000
_COMPARED_SPEAKERS = 20
_STAGES = ("First fifth", "Second fifth", "Middle", "Fourth fifth", "Last fifth")
_EPOCH, _EARLIEST_DATE = datetime(1970, 1, 1), 10**8  # A smaller number of seconds counts from a recording's start.


class ChatPage(Page):
    template = "chats.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._by_group, self._by_speaker, self._by_stage, self._by_hour = Tally(), Tally(), Tally(), Tally()
        self._shown: list[Record] = []
        self._conversations = self._messages = self._threads = 0

    def add(self, entry: Entry) -> None:
        messages, whole = entry.record["messages"], None
        turns = [{"speaker": speaker_of(one), "text": one["text"], "time": one.get("time")} for one in messages]
        for item, cells in zip(entry.items, entry.cells, strict=True):
            labels = item.label if isinstance(item.label, list) else [item.label]
            if item.turn is None:
                whole = cells["label"]
                self._count(labels, entry.groups[0], messages[0])
                continue
            turns[item.turn] |= cells
            group = entry.groups[min(item.turn, len(entry.groups) - 1)]
            if "thread" in cells:
                self._by_group.add(group, ["starts a thread" if cells["thread"] == item.turn else "replies"])
            elif "label" in cells:
                self._count(labels, group, messages[item.turn])
                self._by_speaker.add(turns[item.turn]["speaker"], labels)
                self._by_stage.add(_STAGES[len(_STAGES) * item.turn // len(messages)], labels)

        threads = defaultdict(list)
        for turn in turns[: max(0, _SHOWN_MESSAGES - self._messages)]:
            threads[turn.get("thread")].append(turn)
        self._conversations += 1
        if threads:
            name = entry.record.get("id", self._conversations)
            self._shown.append({"name": name, "label": whole, "size": len(turns), "threads": threads})
        self._messages += len(messages)
        self._threads += len({turn["thread"] for turn in turns if "thread" in turn})

    def _count(self, labels: list[str], group: str | None, message: Record) -> None:
        self._by_group.add(group, labels)
        with suppress(InputError, OverflowError):
            seconds, is_dateless = read_time(message.get("time"))
            if not is_dateless and seconds > _EARLIEST_DATE:
                self._by_hour.add(_EPOCH + timedelta(hours=seconds // 3600), labels)

    def content(self, about: About) -> Record:
        by_period = self._by_hour.regrouped(periods_of(self._by_hour.sizes).get)
        speakers = [name for name, _ in self._by_speaker.sizes.most_common(_COMPARED_SPEAKERS) if name]
        return {
            "conversations": self._conversations,
            "messages": self._messages,
            "threads": self._threads,
            "labels": {} if self._threads else self._by_group.overall(),
            "by_group": self._by_group.comparison(about.groups),
            "by_period": by_period.comparison(sorted(by_period.sizes)),
            "by_stage": self._by_stage.comparison(_STAGES),
            "by_speaker": self._by_speaker.comparison(speakers),
            "shown": self._shown,
            "shown_messages": min(self._messages, _SHOWN_MESSAGES),
        }
