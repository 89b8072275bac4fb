"""The exports of chat programs: ChatGPT, Discord, Messenger and Instagram, Slack, and Telegram."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from ....models.common.errors import InputError, located
from ....models.common.records import Record
from ...io.json_text import has_keys, has_pattern, read_listed_json, read_shaped_json
from ...io.reading import Format, LocatedRecord, ReadContext
from ...io.source import Source
from .text import EMPTY_CHATS, filled_chats, linked_by_keys, of_one_file

_is_chatgpt_export = has_pattern(r'"mapping"\s*:\s*\{', r'"(parent|author)"\s*:')

# The types of what someone wrote, by the exporter's names and the API's numbers. The others are notices.
_WRITTEN = {"Default", "Reply", "0", "19", "20", "23", "ChatInputCommand", "ContextMenuCommand"}
_has_messages = has_keys(r'author"\s*:\s*\{\s*"\w+', "timestamp", "content")
_is_channel = has_keys("guild", "channel", "messages")

_PART = re.compile(r"message_\d+\.json")
_MEDIA = ("photos", "videos", "audio_files", "gifs", "files", "sticker", "share", "media")
_is_messenger_export = has_pattern(r'"(sender_name|senderName)"\s*:', r'"participants"\s*:', r'"timestamp(_ms)?"\s*:')

_SLACK_LISTS = re.compile(r"(users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_conversations)\.json")
_SLACK_NOTICE = re.compile(r"(channel|group|bot_(?!message)|huddle|reminder|pinned|unpinned|tombstone)\w*")
_SLACK_MARKUP = re.compile(r"<([@#!]?)([^\s<>|]{1,2000})(?:\|([^<>]{1,2000})?)?>")
_JOINING = re.compile(r"<@[^<>]+> has (joined|left) the (channel|group)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_CHANGED, _DELETED = "message_changed", "message_deleted"

_ONE_CHAT = has_pattern(r'"type"\s*:\s*"(message|service)"', r'"date"\s*:', r'"(from|actor)(_id)?"\s*:')
_ACCOUNT = has_pattern(r'^\s*\{\s*"(about|chats)"\s*:', r'"(personal_information|contacts|chats)"\s*:\s*\{')
_MEDIA_FOLDERS = {"files", "photos", "chats", "stickers", "video_files", "voice_messages", "round_video_messages"}


def _chatgpt_text(content: Any) -> str:
    parts = content.get("parts") or [content.get("text") or content.get("result") or ""]
    texts = (
        part if isinstance(part, str) else part.get("text") or f"[{part.get('content_type')}]" for part in parts if part
    )
    return "\n".join(texts).strip()


def _chatgpt_chat(chat: Any, reading: ReadContext) -> Record:
    """The branch that the user saw last, from its end back to the root."""
    nodes, shown = chat["mapping"], list[Any]()
    key = chat.get("current_node") or next(reversed(nodes), None)
    while key in nodes:
        if len(shown) == len(nodes):
            raise InputError("its messages are each other's parents. Export the chat again.")
        shown.append(nodes[key].get("message"))
        key = nodes[key].get("parent")
    if others := sum(bool(node.get("message")) for node in nodes.values()) - sum(map(bool, shown)):
        reading.counts["messages that were edited or answered anew, left out"] += others
    messages = [
        {"text": text, "role": message["author"]["role"], "time": message.get("create_time")}
        for message in filter(None, reversed(shown))
        if (text := _chatgpt_text(message["content"]))
        and not (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    ]
    return {"id": chat.get("conversation_id") or chat.get("id") or chat.get("title"), "messages": messages}


def _read_chatgpt(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    return filled_chats(
        read_shaped_json(source, "ChatGPT's export", lambda chat: _chatgpt_chat(chat, reading)), reading
    )


def _chatgpt_side_files(files: Sequence[Path]) -> set[Path]:
    """Claude's export is laid out alike."""
    chats = {file for file in files if re.fullmatch(r"conversations(-\d+)?\.json", file.name)}
    roots = {file.parent for file in files if file.name in ("chat.html", "user.json", "projects.json")}
    roots &= {chat.parent for chat in chats}
    return {file for file in files if not roots.isdisjoint(file.parents)} - chats


CHATGPT = Format("chatgpt", _is_chatgpt_export, _read_chatgpt, order=-1, side_files=_chatgpt_side_files)


def _discord_message(item: Any) -> Record:
    """A notice of a pin, and a forwarded message, refer to another without answering it."""
    author, reference = item["author"], item.get("reference") or item.get("message_reference") or {}
    is_notice = str(item.get("type", 0)) not in _WRITTEN
    is_reply = not is_notice and reference.get("type", 0) in (0, "Default")
    parent = reference.get("messageId") or reference.get("message_id")
    embeds = [embed.get("description") or embed.get("title") for embed in item.get("embeds") or []]
    forwarded = [one["message"] for one in item.get("message_snapshots") or []] or [item.get("forwardedMessage") or {}]
    return {
        "text": "\n".join(filter(None, [item["content"], *(one.get("content") for one in forwarded)]))
        or "\n".join(filter(None, embeds))
        or ("[attachment]" if item.get("attachments") else ""),
        "speaker": author.get("nickname") or author.get("name") or author.get("username"),
        "role": "system" if is_notice else None,
        "time": str(item["timestamp"]),
        "key": str(item["id"]),
        "parent": str(parent) if is_reply and parent else None,
    }


def _read_discord(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    messages = []
    for place, one in read_listed_json(
        source, "a Discord export", lambda item: map(_discord_message, item.get("messages", [item]))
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


DISCORD = Format("discord", lambda *given: _has_messages(*given) or _is_channel(*given), _read_discord, order=2)


def _repaired(text: str) -> str:
    """The export escapes each byte of UTF-8 as if it were a character. That of encrypted chats does not."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _messenger_message(item: Any) -> Record:
    media = next((f"[{key}]" for key in _MEDIA if item.get(key)), "")
    return {
        "text": _repaired(item.get("content") or item.get("text") or media),
        "speaker": _repaired(item.get("sender_name") or item.get("senderName") or ""),
        "role": "system" if item.get("type") in ("Subscribe", "Unsubscribe", "Call") else None,
        "time": item.get("timestamp_ms", item.get("timestamp")) / 1000,
    }


def _messenger_chat(export: Any) -> Record:
    title = _repaired(export.get("title") or export.get("threadName") or "")
    messages = export["messages"][::-1] if "threadName" not in export else export["messages"]
    return {
        "id": title or None,
        "messages": sorted(map(_messenger_message, messages), key=lambda message: message["time"]),
    }


def _read_messenger_chat(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    return filled_chats(read_shaped_json(source, "a Messenger export", _messenger_chat), reading)


def _is_part(source: Source, reading: ReadContext) -> bool:
    is_named_so = bool(_PART.fullmatch(PurePath(source.name).name))
    return is_named_so and has_pattern(r'"participants"\s*:')(source, reading)


def _join_parts(folder: str, parts: list[Record], reading: ReadContext) -> Record:
    """A long chat goes on in message_2.json."""
    messages = [message for part in parts for message in part["messages"]]
    return {"id": parts[0]["id"] or folder, "messages": sorted(messages, key=lambda message: message["time"])}


def _messenger_side_files(files: Sequence[Path]) -> set[Path]:
    """Beside its chats, an export holds settings and what was sent. All of that lies above or below their folders."""
    chats = {file.parent for file in files if _PART.fullmatch(file.name)}
    is_whole_export = any(chat.parent.name == "inbox" for chat in chats)
    others = (file for file in files if not _PART.fullmatch(file.name))
    return {file for file in others if is_whole_export or file.parent.parent in chats}


MESSENGER = Format("messenger", _is_messenger_export, _read_messenger_chat, order=-1)
PARTS = Format(
    "messenger-folder", _is_part, _read_messenger_chat, order=-2, join=_join_parts, side_files=_messenger_side_files
)


@lru_cache(maxsize=1)
def _slack_names(users: Path, written: int) -> dict[str, str]:
    """Each user's name by id. `written` tells a list that has changed from the one that was read."""
    with located(users.name), users.open("rb") as stream:
        listed = read_shaped_json(
            Source(str(users), stream), "Slack's list of users", lambda user: (str(user["id"]), _slack_name(user))
        )
        return dict(pair for _, pair in listed if not isinstance(pair, InputError) and pair[1])


def _slack_name(user: Any) -> str | None:
    profile = user.get("profile") or user
    name = profile.get("real_name") or profile.get("display_name") or user.get("real_name") or user.get("name")
    return str(name) if name else None


def _slack_text(text: str, names: Mapping[str, str]) -> str:
    """As Slack shows it: with names for mentions and channels, and links without their brackets."""

    def shown(match: re.Match[str]) -> str:
        mark, target, label = match.groups()
        if not mark:
            return target if label in (None, target) else f"{label} ({target})"
        return ("#" if mark == "#" else "@") + (names.get(target) or label or target).removeprefix("@")

    return html.unescape(_SLACK_MARKUP.sub(shown, text))


def _slack_message(item: Any, names: Mapping[str, str]) -> Record:
    """An event's `key` is that of its message."""
    event = item.get("subtype") if item.get("subtype") in (_CHANGED, _DELETED, "message_replied") else None
    said = item.get("message", item) if event else item
    attached = [one.get("text") or one.get("fallback") for one in said.get("attachments") or []]
    text = said.get("text") or "\n".join(filter(None, attached)) or ("[file]" if said.get("files") else "")
    name = names.get(said.get("user")) or _slack_name(said.get("user_profile") or {})
    return {
        "text": _slack_text(text, names),
        "speaker": name or said.get("user") or said.get("username") or said.get("bot_id"),
        "role": "system" if _SLACK_NOTICE.fullmatch(said.get("subtype") or "") or _JOINING.fullmatch(text) else None,
        "time": datetime.fromtimestamp(float(item["ts"]), timezone.utc).isoformat(" ", "seconds"),
        "order": float(item["ts"]),
        "key": str((event and (item.get("deleted_ts") or item.get("original", {}).get("ts"))) or said["ts"]),
        "parent": said.get("thread_ts") and str(said["thread_ts"]),
        "event": event,
    }


def _join_slack(channel: str, items: list[Record], reading: ReadContext) -> Record | None:
    """A channel's folder has a file for each day, and a thread or an edit can run over several."""
    items.sort(key=lambda item: item["order"])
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


def _slack_side_files(files: Sequence[Path]) -> set[Path]:
    """All that is no day of a channel, in a folder that lists its users or channels. Slack keeps adding such files."""
    days = {file for file in files if _DAY.fullmatch(file.name)}
    roots = {file.parent for file in files if _SLACK_LISTS.fullmatch(file.name)} & {day.parent.parent for day in days}
    return {file for file in files if not roots.isdisjoint(file.parents)} - days


def _is_slack_list(source: Source, reading: ReadContext) -> bool:
    return bool(_SLACK_LISTS.fullmatch(PurePath(source.name).name)) and not has_keys("(text|content)")(source, reading)


def _skip_slack_list(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    reading.counts["lists of a Slack export's users and channels, skipped"] += 1
    return iter(())


def _read_day(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Slack's API wraps the same list in an object."""
    users = Path(source.name).absolute().parent.parent / "users.json"
    names = _slack_names(users, users.stat().st_mtime_ns) if users.is_file() else {}
    return read_listed_json(
        source, "a Slack export", lambda item: (_slack_message(one, names) for one in item.get("messages", [item]))
    )


SLACK = Format("slack", has_keys("ts", "type"), _read_day, order=1, join=_join_slack, side_files=_slack_side_files)
LISTS = Format("slack-lists", _is_slack_list, _skip_slack_list)


def _telegram_message(item: Any) -> Record:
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


def _read_telegram(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    def chats(export: Any) -> Iterator[Record]:
        listed = [chat for key in ("chats", "left_chats") for chat in export.get(key, {}).get("list", [])]
        for chat in [export] if "messages" in export else listed:
            # In a group with topics, every plain message is given as a reply to its topic's first notice.
            topics = {str(one["id"]) for one in chat["messages"] if one.get("action") == "topic_created"}
            read = map(_telegram_message, chat["messages"])
            messages = linked_by_keys(
                [one | {"parent": None} if one["parent"] in topics else one for one in read], reading
            )
            yield {"id": chat.get("name") or chat.get("id"), "messages": messages}

    return filled_chats(read_listed_json(source, "a Telegram export", chats), reading)


def _telegram_side_files(files: Sequence[Path]) -> set[Path]:
    folders = {file.parent / name for file in files if file.name == "result.json" for name in _MEDIA_FOLDERS}
    return {file for file in files if not folders.isdisjoint(file.parents) and file.name != "result.json"}


TELEGRAM = Format(
    "telegram",
    lambda *given: _ONE_CHAT(*given) or _ACCOUNT(*given),
    _read_telegram,
    order=-1,
    side_files=_telegram_side_files,
)
