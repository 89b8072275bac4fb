"""JSON with a shape of its own: STAC, MuDoCo, and the exports of Slack and Discord."""

import html
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import PurePath
from typing import Any

from ..models.common.errors import InputError
from ..models.common.records import Record, index_field
from .conversation_formats import of_one_file
from .json_text import is_json, read_json
from .reading import Format, Placed, Reading, converted
from .source import Source

_SLACK_LISTS = re.compile(r"(users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_conversations)\.json")
_SLACK_NOTICE = re.compile(r"(channel|group)_\w+")
_MUDOCO_ROLES = {"user": "user", "system": "assistant"}


def _has_keys(*keys: str) -> Callable[[Source, Reading], bool]:
    patterns = [re.compile(rf'(?<!\\)"{key}"\s*:') for key in keys]
    return lambda source, reading: is_json(source) and all(pattern.search(source.head) for pattern in patterns)


def _each(source: Source, layout: str, convert: Callable[[Any], Any]) -> Iterator[Placed]:
    """`convert` of each JSON item. An item of another shape is the user's mistake, and is reported as one."""

    def shaped(item: Any) -> Any:
        try:
            return convert(item)
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"it does not have the shape of {layout} ({error!r}). Set data.format to another."
            ) from None

    return converted(read_json(source), shaped)


def _stac(dialogue: Any) -> Record:
    """A unit that nothing links to starts a thread."""
    parents: list[list[int]] = [[] for _ in dialogue["edus"]]
    for relation in dialogue.get("relations", []):
        parent, child = index_field(relation, "x"), index_field(relation, "y")
        if max(parent, child) >= len(parents):
            raise InputError(
                f"the relation {relation} names a unit that is not among its {len(parents)}, counted from 0."
            )
        parents[child].append(parent)
    messages = [{"text": unit["text"], "speaker": unit.get("speaker")} for unit in dialogue["edus"]]
    if "relations" in dialogue:
        for index, message in enumerate(messages):
            message["links"] = sorted(set(parents[index])) or [index]
    return {"id": dialogue.get("id"), "messages": messages}


def _mudoco(dialogue: Any) -> Record:
    """Mentions count tokens across the dialogue, with the end included."""
    messages, tokens = [], []
    for index, (words, speakers) in enumerate(zip(dialogue["sentences"], dialogue["speakers"], strict=True)):
        speaker = speakers[0] if speakers else ""
        who = {"role": role} if (role := _MUDOCO_ROLES.get(speaker.strip().casefold())) else {"speaker": speaker}
        messages.append({"text": " ".join(words), **who})
        ends = accumulate(len(word) + 1 for word in words)
        tokens += [(index, end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]

    def mention(first: int, last: int) -> Record:
        if not first <= last < len(tokens) or tokens[first][0] != tokens[last][0]:
            raise InputError(f"the mention [{first}, {last}] does not lie within one turn. Its end is inclusive.")
        return {"message": tokens[first][0], "start": tokens[first][1], "end": tokens[last][2]}

    def spans(cluster: Any) -> list[tuple[int, ...]]:
        return sorted({tuple(index_field({"an offset": end}, "an offset") for end in span) for span in cluster})

    clusters = [[mention(*span) for span in spans(cluster)] for cluster in dialogue["clusters"]]
    return {"id": dialogue.get("doc_key"), "messages": messages, "coreference": clusters}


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
    return {"id": channel, "messages": _linked(sorted(messages, key=lambda message: message["time"]), reading)}


def _discord_messages(item: Any) -> list[Record]:
    return [
        {
            "text": message["content"],
            "speaker": message["author"].get("nickname")
            or message["author"].get("name")
            or message["author"].get("username"),
            "time": str(message["timestamp"]),
            "key": str(message["id"]),
            "parent": reference and str(reference.get("messageId") or reference.get("message_id")),
        }
        for message in item.get("messages", [item])
        for reference in [message.get("reference") or message.get("message_reference")]
    ]


def _read_discord(source: Source, reading: Reading) -> Iterator[Placed]:
    messages = []
    for place, part in _each(source, "a Discord export", _discord_messages):
        if isinstance(part, InputError):
            yield place, part
        else:
            messages += part
    if messages and messages[0]["time"] > messages[-1]["time"]:
        messages.reverse()  # Discord's own interface lists the newest first.
    yield from of_one_file(source, _linked(messages, reading))


def _linked(messages: list[Record], reading: Reading) -> list[Record]:
    """A message that used no reply button stays unannotated: it may well answer something all the same."""
    indices = {message["key"]: index for index, message in enumerate(messages)}
    for message in messages:
        if message["parent"] and message["parent"] in indices:
            message["links"] = [indices[message["parent"]]]
        elif message["parent"]:
            reading.counts["replies to a message that the export lacks, left without a link"] += 1
    return messages


def _is_slack_list(source: Source, reading: Reading) -> bool:
    return bool(_SLACK_LISTS.fullmatch(PurePath(source.name).name)) and not _has_keys("(text|content)")(source, reading)


def _skip_slack_list(source: Source, reading: Reading) -> Iterator[Placed]:
    reading.counts["lists of a Slack export's users and channels, skipped"] += 1
    return iter(())


EXPORT_FORMATS = (
    Format("stac", _has_keys("edus"), lambda source, reading: _each(source, "STAC", _stac)),
    Format("mudoco", _has_keys("sentences", "clusters"), lambda source, reading: _each(source, "MuDoCo", _mudoco)),
    Format("slack-lists", _is_slack_list, _skip_slack_list),
    Format(
        "slack",
        _has_keys("ts", "type"),
        lambda source, reading: _each(source, "a Slack export", _slack_message),
        _join_slack,
    ),
    Format("discord", _has_keys(r'author"\s*:\s*\{\s*"\w+', "timestamp", "content"), _read_discord),
)
