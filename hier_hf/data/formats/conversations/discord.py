"""Discord's messages, as its API and DiscordChatExporter give them."""

from collections.abc import Iterator
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import has_keys, read_listed_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .whole_file import EMPTY_CHATS, linked_by_keys, of_one_file

# The types of what someone wrote, by the exporter's names and the API's numbers. The others are notices.
_WRITTEN = {"Default", "Reply", "0", "19", "20", "23", "ChatInputCommand", "ContextMenuCommand"}
_has_messages = has_keys(r'author"\s*:\s*\{\s*"\w+', "timestamp", "content")
_is_channel = has_keys("guild", "channel", "messages")


def _message(item: Any) -> Record:
    """A notice of a pin, and a forwarded message, refer to another without answering it."""
    author, reference = item["author"], item.get("reference") or item.get("message_reference") or {}
    is_notice = str(item.get("type", 0)) not in _WRITTEN
    is_reply = not is_notice and reference.get("type", 0) in (0, "Default")
    parent = reference.get("messageId") or reference.get("message_id")
    embeds = [embed.get("description") or embed.get("title") for embed in item.get("embeds") or []]
    return {
        "text": item["content"] or "\n".join(filter(None, embeds)) or "[attachment]" * bool(item.get("attachments")),
        "speaker": author.get("nickname") or author.get("name") or author.get("username"),
        "role": "system" if is_notice else None,
        "time": str(item["timestamp"]),
        "key": str(item["id"]),
        "parent": str(parent) if is_reply and parent else None,
    }


def _read_discord(source: Source, reading: Reading) -> Iterator[WithPlace]:
    messages = []
    for place, one in read_listed_json(
        source, "a Discord export", lambda item: map(_message, item.get("messages", [item]))
    ):
        if isinstance(one, InputError):
            yield place, one
        else:
            messages.append(one)
    if not messages:
        reading.counts[EMPTY_CHATS] += 1
    elif messages[0]["time"] > messages[-1]["time"]:
        messages.reverse()  # Discord's own interface lists the newest first.
    yield from of_one_file(source, linked_by_keys(messages, reading))


FORMAT = Format("discord", lambda *given: _has_messages(*given) or _is_channel(*given), _read_discord, order=2)
