"""The conversation record, the messages of chat APIs, and what the processors of conversations share."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from tokenizers import Encoding
from typing_extensions import NotRequired, TypedDict

from .base_processor import HierProcessor
from .errors import EmptyRecord, InputError, check_type, located, quoted
from .records import (
    Identity,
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
from .transcripts import irc_messages, is_irc_log, is_transcript, read_transcript, split_lines

MAX_MESSAGES = 100_000
_PARALLEL_LISTS = {"labels": "label", "speakers": "speaker", "roles": "role", "times": "time"}

# ShareGPT's names for the roles.
CHAT_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "assistant", "bing", "bard", "model", "function_call"], "assistant"),
    **dict.fromkeys(["observation", "tool", "function"], "tool"),
    "system": "system",
}
CONTENT_KEYS = (
    "reasoning",
    "reasoning_content",
    "thinking",
    "content",
    "parts",
    "refusal",
    "function_call",
    "tool_calls",
)
CALL_KEYS = ("toolUse", "functionCall", "function_call")
RESULT_KEYS = ("toolResult", "functionResponse", "function_response")
_MEDIA = ("image", "audio", "video", "file", "document", "inline")
_UNREADABLE = ("redacted", "step", "source")
# What a provider encrypts or signs for its own use. It is long, and holds no words.
_SEALED = ("encrypted_content", "thoughtSignature", "thought_signature", "signature")


class Message(TypedDict):
    """`marks` lists the labels that were looked for in it, where that was not all. The two flags say whether it tells
    why the conversation began, and whether it shows the `outcome`.
    """

    text: str
    speaker: NotRequired[str]
    role: NotRequired[str]
    time: NotRequired[str | float]
    label: NotRequired[str | list[str]]
    marks: NotRequired[list[str]]
    is_reason: NotRequired[bool]
    is_evidence: NotRequired[bool]
    links: NotRequired[list[int]]
    known_links: NotRequired[list[int]]
    dependencies: NotRequired[list[list[int]]]


class Mention(TypedDict):
    message: int
    start: int
    end: int


class Conversation(Identity):
    messages: list[Message]
    label: NotRequired[str | list[str]]
    outcome: NotRequired[str]
    coreference: NotRequired[list[list[Mention]]]


def is_conversation(value: object) -> bool:
    """Whether a list holds the messages of one conversation, as against several conversations."""
    if not isinstance(value, list | tuple) or not value:
        return False
    first = as_plain(value[0])
    return isinstance(first, str) or (isinstance(first, Mapping) and "messages" not in first)


def as_plain(value: Any) -> Any:
    """Dictionaries in place of the objects that the clients of chat APIs give, at any depth."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if isinstance(value, dict) and not value.keys().isdisjoint(CONTENT_KEYS):
        return {key: as_plain(part) for key, part in value.items()}
    return list(map(as_plain, value)) if isinstance(value, list) else value


def check_conversation(value: object, max_messages: int, max_characters: int) -> Conversation:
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
    conversation: Conversation = {**identity(fields), "messages": messages}
    if (label := _label(fields)) is not None:
        conversation["label"] = label
    if outcome := name_text(fields.get("outcome", ""), "outcome"):
        conversation["outcome"] = outcome
    if "coreference" in fields:
        conversation["coreference"] = _clusters(fields, messages)
    return conversation


def is_notice(message: Mapping[str, Any]) -> bool:
    """Whether a message is no one's turn, such as that someone joined. Unlike a system prompt, a notice has a time."""
    return message.get("role") == "system" and message.get("time") is not None


def check_lines(count: int, max_messages: int) -> None:
    """Refuse a text before it is parsed, where it has far more lines than the most messages would."""
    if count > (most := 5 * max(max_messages, 10_000)):
        raise InputError(f"it has more than {most:,} lines. Split it, or raise the model's max_messages.")


def pasted_messages(text: str) -> list[Any]:
    """The messages of a transcript or an IRC log. Any other text is one message, and so is "Note: buy milk" alone."""
    lines = split_lines(text)
    filled = [line for line in lines if line.strip()]
    if len(filled) > 1 and is_irc_log(filled):
        return irc_messages(filled)[0]
    if is_transcript(lines):
        messages, preamble, notes = read_transcript(lines)
        if len(messages) > 1 or (messages[0]["time"] and messages[0]["text"] and not preamble):
            for note, count in notes.items():
                warnings.warn(f"In a transcript that was given as text: {note}: {count:,}", stacklevel=2)
            return ["\n".join(preamble), *map(_one_place_later, messages)] if preamble else messages
    if len(filled) > 2:
        advice = 'Start each message with its speaker, as in "Ann: hi", or give a list of messages.'
        warnings.warn(f"A text of several lines without speakers is read as one message. {advice}", stacklevel=2)
    return [text]


def _one_place_later(message: Record) -> Record:
    return message | {key: [link + 1 for link in message[key]] for key in ("links", "known_links") if key in message}


def check_message(value: object, num_messages: int) -> Message:
    """A `Message`, from a record, a string, or a chat message with `role` and `content`."""
    fields = present_fields({"text": value} if isinstance(value, str) else as_plain(value), "a message")
    if is_chat_message(fields):
        fields = chat_fields(fields)
    message: Message = {"text": text_field(fields, "text")}
    if speaker := name_text(fields.get("speaker", ""), "speaker"):
        message["speaker"] = speaker
    if role := name_text(fields.get("role", ""), "role"):
        message["role"] = role
    if (label := _label(fields)) is not None:
        message["label"] = label
    if "marks" in fields:
        message["marks"] = [name_text(name, "marks") for name in list_field(fields, "marks")]
    for flag in ("is_reason", "is_evidence"):
        if flag in fields:
            check_type(flag, fields[flag], bool)
            message[flag] = fields[flag]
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


def speaker_of(message: Mapping[str, Any]) -> str | None:
    return message.get("speaker", message.get("role"))


def _label(fields: Mapping[str, Any]) -> str | list[str] | None:
    names = chosen_classes(fields.get("label", fields.get("labels")))
    if isinstance(names, list):
        return sorted({name_text(name, "label") for name in names})
    return None if names is None else name_text(names, "label") or None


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


def _clusters(fields: Mapping[str, Any], messages: list[Message]) -> list[list[Mention]]:
    clusters: list[list[Mention]] = []
    for cluster in list_field(fields, "coreference"):
        clusters.append([])
        for item in list_field({"a cluster": cluster}, "a cluster"):
            index, start, end = (
                index_field(present_fields(item, "a mention"), key) for key in ("message", "start", "end")
            )
            mention: Mention = {"message": index, "start": start, "end": end}
            if index >= len(messages) or not start < end <= len(messages[index]["text"]):
                raise InputError(f"the mention {mention} marks no text. Offsets count characters of its message.")
            clusters[-1].append(mention)
    return clusters


def is_chat_message(fields: Mapping[str, Any]) -> bool:
    if "text" in fields:
        return False
    is_item = str(fields.get("type")).endswith(("_call", "_call_output", "reasoning"))
    return is_item or any(key in fields for key in CONTENT_KEYS) or {"from", "value"} <= fields.keys()


def chat_fields(fields: Record) -> Record:
    """`fields` with our `text`, and with `role` and `speaker` where they go by other names."""
    if "value" in fields and "from" in fields:
        role = CHAT_ROLES.get(str(fields["from"]).strip().casefold())
        others = {key: value for key, value in fields.items() if key != "speaker" or value != fields["from"]}
        return {"role" if role else "speaker": role or fields["from"], **others, "text": fields["value"]}
    if "role" not in fields and str(fields.get("type")).endswith(("_call", "_call_output", "reasoning")):
        # OpenAI's Responses API lists calls, their results and reasoning beside the messages.
        role = "tool" if fields["type"].endswith("_output") else "assistant"
        return {**fields, "role": role, "text": _part_text(fields)}
    return {"speaker": fields.get("name", ""), **fields, "text": _message_text(fields)}


def _message_text(fields: Mapping[str, Any]) -> Any:
    """The content, which may be a list of parts, and then any refusal and tool calls."""
    parts: list[Any] = []
    for key in filter(fields.__contains__, CONTENT_KEYS):
        is_list = key == "tool_calls" or isinstance(fields[key], list | tuple) or hasattr(fields[key], "ndim")
        parts += list_field(fields, key) if is_list else [fields[key]]
    if len(parts) == 1 and not isinstance(parts[0], Mapping):
        return parts[0]
    return "\n".join(filter(None, map(_part_text, parts)))


def is_attachment(part: Mapping[str, Any]) -> bool:
    """Whether a part of a message is a picture, a recording or a file. Gemini's parts have no type, but their key."""
    kind = str(part.get("type") or next((key for key, value in part.items() if value is not None), ""))
    return not part.get("text") and any(word in kind for word in _MEDIA) and "tool" not in kind and "call" not in kind


def _part_text(part: Any) -> str:
    """A call reads `name(arguments)`, and a picture is named by its type. A part of an unknown kind is given whole."""
    if isinstance(part, list):
        return "\n".join(filter(None, map(_part_text, part)))
    if not isinstance(part, Mapping):
        return str(part)
    part = {key: value for key, value in part.items() if value is not None and key not in _SEALED}
    for key in ("function", "toolInvocation", *CALL_KEYS, *RESULT_KEYS):
        if isinstance(part.get(key), Mapping):
            return _part_text(part[key])
    kind = str(part.get("type") or next(iter(part), ""))
    if is_attachment(part) or kind.startswith(_UNREADABLE):
        return f"[{kind}]"
    keys = ("text", "content", "thinking", "refusal", "summary", "output", "result", "response", "value")
    given = next((_part_text(part[key]) for key in keys if part.get(key)), "")
    arguments = next((part[key] for key in ("arguments", "input", "args") if part.get(key)), "")
    if (name := part.get("name") or part.get("toolName")) and (arguments or not given):
        return f"{name}({arguments})\n{given}".rstrip()
    if given or "text" in part:
        return f"{arguments}\n{given}".lstrip() if arguments else given
    return f"[{kind}]" if part.keys() <= {"type", "id", *keys} else json.dumps(part, ensure_ascii=False, default=str)


class ConversationProcessor(HierProcessor):
    max_messages: int

    def is_record(self, value: object) -> bool:
        return super().is_record(value) or is_conversation(value)

    def check(self, record: object) -> Conversation:
        return check_conversation(record, self.max_messages, self.max_characters)

    def cuts(self, example: Any) -> list[str]:
        return ["messages that are read in part"] * len(example.truncated)

    def _tokenize_messages(self, records: Sequence[Conversation]) -> list[list[Encoding]]:
        encodings = iter(self._tokenize([message["text"] for record in records for message in record["messages"]]))
        return [list(islice(encodings, len(record["messages"]))) for record in records]


def truncated_messages(sizes: Iterable[tuple[int, int]], first_index: int = 0) -> list[Record]:
    """A result's `truncated`, from each message's tokens and how many of them are read."""
    return [
        {"index": index, "tokens": tokens, "tokens_read": read}
        for index, (tokens, read) in enumerate(sizes, first_index)
        if read < tokens
    ]
