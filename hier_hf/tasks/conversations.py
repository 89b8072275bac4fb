"""What the tasks on conversations share, with their report: threads to read, and labels over time and by speaker."""

import zlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime, timedelta
from typing import Any

from typing_extensions import Self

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
from ..reports.page import TEMPLATE_FOLDER, Entry, Page, ReportSource, Tally, periods_of
from ..reports.tables import cell_text
from .base import Config, Task, label_cell

_SHEET_COLUMNS = {"conversation": "conversation_label", "turn": "label", "link": "reply_to"}
_OF_A_MESSAGE = ("id", "turn", "speaker", "role", "text", "messages", "label", "reply_to")

# The kind of an item that sums up a conversation or a thread.
SUMMARY = "summary"
_SHOWN_MESSAGES = 3000
_COMPARED_SPEAKERS = 20
_STAGES = ("First fifth", "Second fifth", "Middle", "Fourth fifth", "Last fifth")
_EPOCH, _EARLIEST_DATE = datetime(1970, 1, 1), 10**8  # A smaller number of seconds counts from a recording's start.


class ChatPage(Page):
    template = TEMPLATE_FOLDER / "conversations.html"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._by_group, self._by_speaker, self._by_stage, self._by_hour = Tally(), Tally(), Tally(), Tally()
        self._shown: list[Record] = []
        self._conversations = self._messages = self._threads = 0

    def add(self, entry: Entry) -> None:
        messages, whole = entry.record["messages"], None
        turns = [
            {"speaker": speaker_of(one), "text": one["text"], "time": shown_time(one.get("time"))} for one in messages
        ]
        for item, cells in zip(entry.items, entry.cells, strict=True):
            if item.kind == SUMMARY:
                self.add_summary(entry, item, cells)
                continue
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

    def add_summary(self, entry: Entry, item: Item, cells: Record) -> None:
        raise NotImplementedError

    def _count(self, labels: list[str], group: tuple[str, ...], message: Record) -> None:
        self._by_group.add(group, labels)
        if moment := _moment_of(message.get("time")):
            self._by_hour.add(moment.replace(minute=0, second=0, microsecond=0), labels)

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
    """`unit` is what a line of the table sums up, where that is no single message."""

    record_kind = "conversations"
    unit: str | None = None

    def with_unit(self, unit: str) -> Self:
        task = copy(self)
        task.unit = unit
        return task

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
        if not self.unit and (rows[0].turn is not None or not self.decides_on_turns(config)):
            return rows
        row = rows[0]
        names = columns_of(self.record_kind, ReadContext(usual_columns=dict(columns))).names_in(row.cells)
        if self.unit:
            return [_conversation_row(record, rows, names, with_time=self.unit == "conversation")]
        shared = {name: value for name, value in row.cells.items() if name != names.get("messages")}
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
        if self.unit:  # The first row of each chat takes its outcome.
            [ticket] = self.summary_items(record, result)
            rows[0] |= {"outcome": ticket.label, "score": ticket.score}
        for item in [] if self.unit else self.items(record, result):
            if column := _SHEET_COLUMNS.get(item.kind):
                rows[item.turn or 0] |= {column: label_cell(item.label), "score": item.score}
        return rows

    def table_items(self, record: Record, result: Record) -> list[Item]:
        return self.summary_items(record, result) if self.unit else self._spoken_items(record, result)

    def report_items(self, record: Record, result: Record) -> list[Item]:
        return self.summary_items(record, result) + self._spoken_items(record, result)

    @abstractmethod
    def summary_items(self, record: Record, result: Record) -> list[Item]:
        """The conversation's ticket, or its threads."""

    def _spoken_items(self, record: Record, result: Record) -> list[Item]:
        """A notice keeps its line, and gets no label and no thread."""
        items = self.turn_items(record, result)
        return [item for item in items if item.turn is None or not is_notice(record["messages"][item.turn])]

    def turn_items(self, record: Record, result: Record) -> list[Item]:
        return self.items(record, result)

    def decides_on_turns(self, config: Config) -> bool:
        return True

    def group_of(self, record: Record) -> Hashable:
        return tuple(message["text"] for message in record["messages"])


def _conversation_row(record: Record, rows: Sequence[Row], names: Mapping[str, str], with_time: bool) -> Row:
    """One row for a conversation. It has the columns whose filled cells agree, and its first date and time."""
    is_whole, cells = rows[0].turn is None, {}
    clock = {names.get("time"), names.get("date")}
    left_out = {names.get(ours) for ours in _OF_A_MESSAGE if not (is_whole and ours in ("id", "label"))}
    for name in rows[0].cells:
        filled = [row.cells[name] for row in rows if cell_text(row.cells.get(name))]
        if name not in left_out and (with_time or name not in clock):
            cells[name] = filled[0] if filled and (name in clock or filled.count(filled[0]) == len(filled)) else None
    if with_time and is_whole and not any(clock) and "time" in record["messages"][0]:
        cells["time"] = record["messages"][0]["time"]
    return Row(min(row.number for row in rows), cells)


def _moment_of(time: object) -> datetime | None:
    """The date and time, where `time` tells both."""
    with suppress(InputError, OverflowError):
        seconds, is_dateless = read_time(time)
        if not is_dateless and seconds > _EARLIEST_DATE:
            return _EPOCH + timedelta(seconds=seconds)
    return None


def shown_time(time: object) -> str | None:
    """A time as it was given, but for Unix time, which becomes a date."""
    if isinstance(time, int | float) and (moment := _moment_of(time)):
        return f"{moment:%Y-%m-%d %H:%M:%S}"
    return None if time is None else str(time)


def truncation_warnings(results: Sequence[Record], tokens: int) -> list[str]:
    cut = sum(len(result.get("truncated", [])) for result in results)
    return [f"Messages cut at {tokens} tokens: {cut:,}."] if cut else []
