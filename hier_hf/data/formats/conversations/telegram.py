"""Telegram Desktop's JSON export, of one chat or of a whole account."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ....models.common.records import Record
from ...io.json_text import has_pattern, read_listed_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import filled_chats, linked_by_keys

_ONE_CHAT = has_pattern(r'"type"\s*:\s*"(message|service)"', r'"date"\s*:', r'"(from|actor)(_id)?"\s*:')
_ACCOUNT = has_pattern(r'^\s*\{\s*"about"\s*:', r'"(personal_information|contacts|chats)"\s*:\s*\{')
_MEDIA_FOLDERS = {"files", "photos", "chats", "stickers", "video_files", "voice_messages", "round_video_messages"}


def _message(item: Any) -> Record:
    """A text with any formatting is a list of runs. A deleted account has no name, but keeps its id."""
    runs = item.get("text") or ""
    text = runs if isinstance(runs, str) else "".join(run if isinstance(run, str) else run["text"] for run in runs)
    is_notice = item.get("type") == "service"
    media = item.get("media_type") or next((key for key in ("photo", "file", "poll") if key in item), None)
    parent = None if is_notice or "reply_to_peer_id" in item else item.get("reply_to_message_id")
    return {
        "text": text or (item.get("action", "").replace("_", " ") if is_notice else f"[{media}]" * bool(media)),
        "speaker": item.get("from") or item.get("actor") or item.get("from_id") or item.get("actor_id"),
        "role": "system" if is_notice else None,
        "time": item["date"],
        "key": str(item["id"]),
        "parent": parent and str(parent),
    }


def _read_telegram(source: Source, reading: Reading) -> Iterator[WithPlace]:
    def chats(export: Any) -> Iterator[Record]:
        listed = [chat for key in ("chats", "left_chats") for chat in export.get(key, {}).get("list", [])]
        for chat in listed if "about" in export else [export]:
            messages = linked_by_keys(list(map(_message, chat["messages"])), reading)
            yield {"id": chat.get("name") or chat.get("id"), "messages": messages}

    return filled_chats(read_listed_json(source, "a Telegram export", chats), reading)


def _side_files(files: Sequence[Path]) -> set[Path]:
    folders = {file.parent / name for file in files if file.name == "result.json" for name in _MEDIA_FOLDERS}
    return {file for file in files if not folders.isdisjoint(file.parents) and file.name != "result.json"}


FORMAT = Format(
    "telegram", lambda *given: _ONE_CHAT(*given) or _ACCOUNT(*given), _read_telegram, order=-1, side_files=_side_files
)
