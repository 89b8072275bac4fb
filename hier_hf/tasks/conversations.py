"""What the tasks on conversations share, with their report: threads to read, and labels over time and by speaker."""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..data.formats.class_labels import map_label
from ..data.formats.column_names import columns_of
from ..data.io.locations import Location
from ..data.io.reading import LocatedRecord, ReadContext, Row
from ..data.io.times import times_fall
from ..evaluation.items import Item
from ..models.common.conversations import check_conversation, is_notice, speaker_of
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.times import read_time
from ..reports.page import Entry, Page, ReportSource, Tally, periods_of
from .base import Config, Task, label_cell

_SHEET_COLUMNS = {"conversation": "conversation_label", "turn": "label", "link": "reply_to"}

_SHOWN_MESSAGES = 3000
_COMPARED_SPEAKERS = 20
_STAGES = ("First fifth", "Second fifth", "Middle", "Fourth fifth", "Last fifth")
_EPOCH, _EARLIEST_DATE = datetime(1970, 1, 1), 10**8  # A smaller number of seconds counts from a recording's start.


class ChatPage(Page):
    template = Path(__file__).with_name("conversations.html")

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
        for turn, message in zip(turns[: max(0, _SHOWN_MESSAGES - self._messages)], messages, strict=False):
            if not is_notice(message):
                threads[turn.get("thread")].append(turn)
        self._conversations += 1
        if threads:
            name = entry.record.get("id", self._conversations)
            self._shown.append({"name": name, "label": whole, "size": len(turns), "threads": threads})
        self._messages += len(messages)
        self._threads += len({turn["thread"] for turn in turns if "thread" in turn})

    def _count(self, labels: list[str], group: tuple[str, ...], message: Record) -> None:
        self._by_group.add(group, labels)
        with suppress(InputError, OverflowError):
            seconds, is_dateless = read_time(message.get("time"))
            if not is_dateless and seconds > _EARLIEST_DATE:
                self._by_hour.add(_EPOCH + timedelta(hours=seconds // 3600), labels)

    def content(self, about: ReportSource) -> Record:
        by_period = self._by_hour.regrouped(periods_of(self._by_hour.sizes).get)
        speakers = [name for name, _ in self._by_speaker.sizes.most_common(_COMPARED_SPEAKERS) if name]
        return {
            "conversations": self._conversations,
            "messages": self._messages,
            "threads": self._threads,
            "labels": {} if self._threads else self._by_group.overall(),
            "by_group": self._by_group.comparisons(about.by),
            "by_period": by_period.comparison(sorted(by_period.sizes)),
            "by_stage": self._by_stage.comparison(_STAGES),
            "by_speaker": self._by_speaker.comparison(speakers),
            "shown": self._shown,
            "shown_messages": min(self._messages, _SHOWN_MESSAGES),
        }


class ConversationTask(Task[Config]):
    record_kind = "conversations"
    page_class = ChatPage

    def read_with_places(
        self, location: Location, reading: ReadContext, config: Config, split: str
    ) -> Iterator[LocatedRecord]:
        reading.max_messages = config.max_messages
        return super().read_with_places(location, reading, config, split)

    def check(self, raw: Any, reading: ReadContext, config: Config) -> Record:
        conversation: Record = dict(check_conversation(raw, config.max_messages, config.max_characters))
        for part in [conversation, *conversation["messages"]]:
            if (label := map_label(part.pop("label", None), reading, config.problem_type)) is not None:
                part["label"] = sorted(set(label)) if isinstance(label, list) else label
        if times_fall([one["time"] for one in conversation["messages"] if "time" in one], reading.options.time_format):
            reading.counts["conversations whose times go backwards, kept in the order given"] += 1
        return conversation

    def shown_rows(
        self, record: Record, rows: Sequence[Row], config: Config, columns: Mapping[str, str]
    ) -> Sequence[Row]:
        """A conversation that was not given a row for each message is unfolded into such rows."""
        if rows[0].turn is not None or not self.decides_on_turns(config):
            return rows
        [row], folded = (
            rows,
            columns_of(self.record_kind, ReadContext(usual_columns=dict(columns))).names_in(rows[0].cells),
        )
        shared = {name: value for name, value in row.cells.items() if name != folded.get("messages")}
        unfolded = []
        for turn, message in enumerate(record["messages"]):
            own = {"turn": turn, "time": message.get("time"), "speaker": speaker_of(message), "text": message["text"]}
            own = {
                f"message_{name}" if name in shared else name: value for name, value in own.items() if value is not None
            }
            unfolded.append(Row(row.number, shared | own, turn))
        return unfolded

    def sheet_rows(self, record: Record, result: Record, config: Config) -> list[Record]:
        """A row for each message. Two files may have chats of the same name, so the id ends in a mark of the text."""
        name = f"{record.get('id', 'chat')} #{zlib.crc32(str(self.group_of(record)).encode()):08x}"
        rows = [
            {"conversation_id": name, "turn": turn}
            | {key: message[key] for key in ("time", "speaker", "role", "text") if key in message}
            for turn, message in enumerate(record["messages"])
        ]
        for item in self.items(record, result):
            if column := _SHEET_COLUMNS.get(item.kind):
                rows[item.turn or 0] |= {column: label_cell(item.label), "score": item.score}
        return rows

    def table_items(self, record: Record, result: Record) -> list[Item]:
        """A notice keeps its line, and gets no label and no thread."""
        items = self.turn_items(record, result)
        return [item for item in items if item.turn is None or not is_notice(record["messages"][item.turn])]

    def turn_items(self, record: Record, result: Record) -> list[Item]:
        return self.items(record, result)

    def decides_on_turns(self, config: Config) -> bool:
        return True

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
