"""Slack's export: a folder for each channel, with a file for each day."""

import html
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ....models.common.records import Record
from ...io.json_text import has_keys, read_shaped_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import linked_by_keys

_SLACK_LISTS = re.compile(r"(users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_conversations)\.json")
_SLACK_NOTICE = re.compile(r"(channel|group)_\w+")


def _slack_message(item: Any) -> Record:
    """The speaker is the user's id, which is how mentions name them."""
    return {
        "text": html.unescape(item.get("text") or ""),
        "speaker": item.get("user") or item.get("bot_id") or item.get("username"),
        "role": "system" if _SLACK_NOTICE.fullmatch(item.get("subtype", "")) else None,
        "time": float(item["ts"]),
        "key": str(item["ts"]),
        "parent": item.get("thread_ts") and str(item["thread_ts"]),
    }


def _join_slack(channel: str, messages: list[Record], reading: Reading) -> Record:
    """A channel's folder has a file for each day, and a thread can run over several."""
    return {"id": channel, "messages": linked_by_keys(sorted(messages, key=lambda message: message["time"]), reading)}


def _is_slack_list(source: Source, reading: Reading) -> bool:
    return bool(_SLACK_LISTS.fullmatch(PurePath(source.name).name)) and not has_keys("(text|content)")(source, reading)


def _skip_slack_list(source: Source, reading: Reading) -> Iterator[WithPlace]:
    reading.counts["lists of a Slack export's users and channels, skipped"] += 1
    return iter(())


def _read_day(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return read_shaped_json(source, "a Slack export", _slack_message)


FORMAT = Format("slack", has_keys("ts", "type"), _read_day, order=1, join=_join_slack)
LISTS = Format("slack-lists", _is_slack_list, _skip_slack_list)
