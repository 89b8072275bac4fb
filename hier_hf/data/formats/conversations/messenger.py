"""Meta's JSON export of Messenger and Instagram: a folder for each chat, with its newest messages first."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from ....models.common.records import Record
from ...io.json_text import has_pattern, read_shaped_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import filled_chats

_PART = re.compile(r"message_\d+\.json")
_MEDIA = ("photos", "videos", "audio_files", "gifs", "files", "sticker", "share", "media")
_is_export = has_pattern(r'"(sender_name|senderName)"\s*:', r'"participants"\s*:', r'"timestamp(_ms)?"\s*:')


def _repaired(text: str) -> str:
    """The export escapes each byte of UTF-8 as if it were a character. That of encrypted chats does not."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _message(item: Any) -> Record:
    media = next((f"[{key}]" for key in _MEDIA if item.get(key)), "")
    return {
        "text": _repaired(item.get("content") or item.get("text") or media),
        "speaker": _repaired(item.get("sender_name") or item.get("senderName") or ""),
        "role": "system" if item.get("type") in ("Subscribe", "Unsubscribe", "Call") else None,
        "time": item.get("timestamp_ms", item.get("timestamp")) / 1000,
    }


def _chat(export: Any) -> Record:
    title = _repaired(export.get("title") or export.get("threadName") or "")
    messages = export["messages"][::-1] if "threadName" not in export else export["messages"]
    return {"id": title or None, "messages": sorted(map(_message, messages), key=lambda message: message["time"])}


def _read_chat(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return filled_chats(read_shaped_json(source, "a Messenger export", _chat), reading)


def _is_part(source: Source, reading: Reading) -> bool:
    is_named_so = bool(_PART.fullmatch(PurePath(source.name).name))
    return is_named_so and has_pattern(r'"participants"\s*:')(source, reading)


def _join_parts(folder: str, parts: list[Record], reading: Reading) -> Record:
    """A long chat goes on in message_2.json."""
    messages = [message for part in parts for message in part["messages"]]
    return {"id": parts[0]["id"] or folder, "messages": sorted(messages, key=lambda message: message["time"])}


def _side_files(files: Sequence[Path]) -> set[Path]:
    """Beside its chats, an export holds settings and what was sent. All of that lies above or below their folders."""
    chats = {file.parent for file in files if _PART.fullmatch(file.name)}
    is_whole_export = any(chat.parent.name == "inbox" for chat in chats)
    others = (file for file in files if not _PART.fullmatch(file.name))
    return {file for file in others if is_whole_export or file.parent.parent in chats}


FORMAT = Format("messenger", _is_export, _read_chat, order=-1)
PARTS = Format("messenger-folder", _is_part, _read_chat, order=-2, join=_join_parts, side_files=_side_files)
