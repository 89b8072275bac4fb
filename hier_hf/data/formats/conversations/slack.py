"""Slack's export: a folder for each channel, with a file for each day."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from ....models.common.records import Record
from ...io.json_text import has_keys, read_listed_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import EMPTY_CHATS, linked_by_keys

_SLACK_LISTS = re.compile(r"(users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_conversations)\.json")
_SLACK_NOTICE = re.compile(r"(channel|group|bot_(?!message)|huddle|reminder|pinned|unpinned|tombstone)\w*")
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_CHANGED, _DELETED = "message_changed", "message_deleted"


def _slack_message(item: Any) -> Record:
    """The speaker is the user's id, which is how mentions name them. An event's `key` is that of its message."""
    event = item.get("subtype") if item.get("subtype") in (_CHANGED, _DELETED, "message_replied") else None
    said = item.get("message", item) if event else item
    attached = [one.get("text") or one.get("fallback") for one in said.get("attachments") or []]
    text = said.get("text") or "\n".join(filter(None, attached)) or "[file]" * bool(said.get("files"))
    return {
        "text": html.unescape(text),
        "speaker": said.get("user") or said.get("bot_id") or said.get("username"),
        "role": "system" if _SLACK_NOTICE.fullmatch(said.get("subtype") or "") else None,
        "time": float(item["ts"]),
        "key": str((event and (item.get("deleted_ts") or item.get("original", {}).get("ts"))) or said["ts"]),
        "parent": said.get("thread_ts") and str(said["thread_ts"]),
        "event": event,
    }


def _join_slack(channel: str, items: list[Record], reading: Reading) -> Record | None:
    """A channel's folder has a file for each day, and a thread or an edit can run over several."""
    items.sort(key=lambda item: item["time"])
    messages = [item for item in items if not item["event"]]
    by_key, deleted = {message["key"]: message for message in messages}, set()
    for event in (item for item in items if item["event"]):
        reading.counts["edits and deletions, applied to their messages"] += 1
        if event["event"] == _DELETED:
            deleted.add(event["key"])
        elif event["event"] == _CHANGED and event["key"] in by_key:
            by_key[event["key"]]["text"] = event["text"]
    if not (messages := [message for message in messages if message["key"] not in deleted]):
        reading.counts[EMPTY_CHATS] += 1
        return None
    return {"id": channel, "messages": linked_by_keys(messages, reading)}


def _side_files(files: Sequence[Path]) -> set[Path]:
    """All that is no day of a channel, in a folder that lists its users or channels. Slack keeps adding such files."""
    days = {file for file in files if _DAY.fullmatch(file.name)}
    roots = {file.parent for file in files if _SLACK_LISTS.fullmatch(file.name)} & {day.parent.parent for day in days}
    return {file for file in files if not roots.isdisjoint(file.parents)} - days


def _is_slack_list(source: Source, reading: Reading) -> bool:
    return bool(_SLACK_LISTS.fullmatch(PurePath(source.name).name)) and not has_keys("(text|content)")(source, reading)


def _skip_slack_list(source: Source, reading: Reading) -> Iterator[WithPlace]:
    reading.counts["lists of a Slack export's users and channels, skipped"] += 1
    return iter(())


def _read_day(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """Slack's API wraps the same list in an object."""
    return read_listed_json(source, "a Slack export", lambda item: map(_slack_message, item.get("messages", [item])))


FORMAT = Format("slack", has_keys("ts", "type"), _read_day, order=1, join=_join_slack, side_files=_side_files)
LISTS = Format("slack-lists", _is_slack_list, _skip_slack_list)
