"""The conversation record."""

import warnings
from collections.abc import Mapping
from typing import Any

from typing_extensions import NotRequired, TypedDict

from .chat_parts import chat_fields, is_chat_message
from .errors import EmptyRecord, InputError, located, quoted
from .irc_lines import is_log, log_messages
from .records import (
    Record,
    as_list,
    check_size,
    chosen_classes,
    identity,
    index_field,
    list_field,
    name_text,
    present_fields,
    refuse_keys,
    text_field,
)
from .transcripts import is_transcript, read_transcript, split_lines

MAX_MESSAGES = 100_000
_PARALLEL_LISTS = {"labels": "label", "speakers": "speaker", "roles": "role", "times": "time"}


class Message(TypedDict):
    text: str
    speaker: NotRequired[str]
    role: NotRequired[str]
    time: NotRequired[str | float]
    label: NotRequired[str | list[str]]
    links: NotRequired[list[int]]
    known_links: NotRequired[list[int]]
    dependencies: NotRequired[list[list[int]]]


class Mention(TypedDict):
    message: int
    start: int
    end: int


class Conversation(TypedDict):
    id: NotRequired[str | int]
    messages: list[Message]
    label: NotRequired[str | list[str]]
    coreference: NotRequired[list[list[Mention]]]


def is_conversation(value: object) -> bool:
    """Whether a list holds the messages of one conversation, as against several conversations."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return isinstance(value[0], str) or (isinstance(value[0], Mapping) and "messages" not in value[0])


def check_conversation(value: object, max_messages: int, max_characters: int) -> Record:
    """A `Conversation`, from a record, a list of messages, or a string: a transcript, or a single message."""
    fields = present_fields({"messages": value} if isinstance(value, str | list | tuple) else value, "a conversation")
    refuse_keys(fields, "a conversation", {"text_pair": 'Give both texts as "messages".'})
    if "messages" not in fields and "text" in fields:
        raise InputError(
            '"messages" must be a list, or a transcript as one string, but is missing. '
            "For a table with a row for each message, use hier_hf.predict or hier_hf.read_records."
        )
    if isinstance(fields.get("messages"), str):
        check_size(len(fields["messages"]), max_characters, "characters")
        check_lines(fields["messages"].count("\n"), max_messages)
        fields["messages"] = pasted_messages(fields["messages"])
    items = list_field(fields, "messages")
    if not items:
        raise EmptyRecord("the conversation has no messages. Add one, or remove the record.")
    check_size(len(items), max_messages, "messages")

    messages = []
    for index, item in enumerate(_with_parallel_lists(fields, items)):
        with located(f"message {index}"):
            messages.append(check_message(item, len(items)))
    check_size(sum(len(message["text"]) for message in messages), max_characters, "characters")
    coreference = {"coreference": _clusters(fields, messages)} if "coreference" in fields else {}
    return {**identity(fields), "messages": messages, **_label(fields), **coreference}


def check_lines(count: int, max_messages: int) -> None:
    """Refuse a text before it is parsed, where it has far more lines than the most messages would."""
    if count > (most := 5 * max(max_messages, 10_000)):
        raise InputError(f"it has more than {most:,} lines. Split it, or raise the model's max_messages.")


def pasted_messages(text: str) -> list[Any]:
    """The messages of a transcript or an IRC log. Any other text is one message, and so is "Note: buy milk" alone."""
    lines = split_lines(text)
    filled = [line for line in lines if line.strip()]
    if len(filled) > 1 and is_log(filled):
        return log_messages(filled)[0]
    if is_transcript(lines):
        messages, preamble, notes = read_transcript(lines)
        if len(messages) > 1 or (messages[0]["time"] and messages[0]["text"] and not preamble):
            for note, count in notes.items():
                warnings.warn(f"In a transcript that was given as text: {note}: {count:,}", stacklevel=2)
            return ["\n".join(preamble), *messages] if preamble else messages
    if len(filled) > 2:
        advice = 'Start each message with its speaker, as in "Ann: hi", or give a list of messages.'
        warnings.warn(f"A text of several lines without speakers is read as one message. {advice}", stacklevel=2)
    return [text]


def check_message(value: object, num_messages: int) -> Record:
    """A `Message`, from a record, a string, or a chat message with `role` and `content`."""
    fields = present_fields({"text": value} if isinstance(value, str) else value, "a message")
    if is_chat_message(fields):
        fields = chat_fields(fields)
    message: Record = {"text": text_field(fields, "text"), **_names(fields, "speaker", "role"), **_label(fields)}
    if "time" in fields:
        message["time"] = fields["time"]
    for key in ("links", "known_links"):
        if key in fields:
            message[key] = [index_field({key: link}, key) for link in list_field(fields, key)]
            if any(link >= num_messages for link in message[key]):
                raise InputError(f"{quoted(key)} names message {max(message[key])}, of {num_messages} counted from 0.")
    if "dependencies" in fields:
        message["dependencies"] = [_dependency(pair, message["text"]) for pair in list_field(fields, "dependencies")]
    return message


def _dependency(pair: Any, text: str) -> list[int]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(f"the dependency {quoted(pair)} must be two offsets: where a word starts, and its head.")
    offsets = [index_field({"dependencies": offset}, "dependencies") for offset in pair]
    if max(offsets) >= len(text):
        raise InputError(f"the dependency {offsets} lies past the text. Offsets count characters of its message.")
    return offsets


def speaker_of(message: Record) -> str | None:
    return message.get("speaker", message.get("role"))


def _label(fields: Mapping[str, Any]) -> Record:
    if isinstance(names := chosen_classes(fields.get("label", fields.get("labels"))), list):
        return {"label": sorted({name_text(name, "label") for name in names})}
    return {} if names is None else dict(_names({"label": names}, "label"))


def _names(fields: Mapping[str, Any], *keys: str) -> dict[str, str]:
    return {key: name for key in keys if (name := name_text(fields.get(key, ""), key))}


def _with_parallel_lists(fields: Record, items: list[Any]) -> list[Any]:
    """The messages, each with its entry of any list that stands beside them. Those lists leave `fields`."""
    for key, ours in _PARALLEL_LISTS.items():
        if key in fields and (key != "labels" or "label" in fields or isinstance(as_list(fields[key]), list)):
            if len(values := list_field({key: fields.pop(key)}, key)) != len(items):
                raise InputError(
                    f"it has {len(values)} {key} for {len(items)} messages. Give one for each message. "
                    'The labels of a whole conversation go under "label".'
                )
            messages = (
                {"text": item} if isinstance(item, str) else present_fields(item, "a message") for item in items
            )
            items = [{ours: value, **message} for message, value in zip(messages, values, strict=True)]
    return items


def _clusters(fields: Mapping[str, Any], messages: list[Record]) -> list[list[Record]]:
    clusters = []
    for cluster in list_field(fields, "coreference"):
        mentions = [present_fields(item, "a mention") for item in list_field({"a cluster": cluster}, "a cluster")]
        clusters.append([{key: index_field(item, key) for key in ("message", "start", "end")} for item in mentions])
        for mention in clusters[-1]:
            index, start, end = mention.values()
            if index >= len(messages) or not start < end <= len(messages[index]["text"]):
                raise InputError(f"the mention {mention} marks no text. Offsets count characters of its message.")
    return clusters
