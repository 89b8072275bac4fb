"""Captions in WebVTT and SRT."""

import html
import re
from collections.abc import Iterator

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from ...models.common.errors import InputError
from ...models.common.records import Record
from ...models.common.transcripts import split_speaker
from .source import Source

_TIMING = re.compile(r"\s*\d+:\d\d?(:\d\d?)?[.,]\d+\s*-->")
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,100})?[ \t]([^<>]{1,200})>")
_TAG = re.compile(r"</?(?:[A-Za-z]|\d\d:)[^<>]{0,200}>|\{\\[^{}]{0,100}\}")
_BRACKETED_SPEAKER = re.compile(r"\[([^\[\]]{1,40})\]:")


def is_captions(source: Source) -> bool:
    top = [line for line in source.head_lines[:4] if not line.startswith("```")]
    return any(line.lstrip().startswith("WEBVTT") for line in top[:1]) or any(map(_TIMING.match, top[:2]))


def caption_messages(source: Source) -> list[Record]:
    """A message for each cue, or for each voice in it. Its time is in seconds from the start."""
    lines = [line.rstrip() for _, line in source.record_lines() if not line.startswith("```")]
    del lines[: next((index for index, line in enumerate(lines) if line), 0)]
    timings = sum("-->" in line for line in lines)
    if not lines or not lines[0].startswith("WEBVTT"):
        # With a point in its timings, an SRT file is WebVTT, whose cues may do without their numbers.
        lines = ["WEBVTT", "", *(line.replace(",", ".") if _TIMING.match(line) else line for line in lines)]
    try:
        cues = webvtt.from_buffer(lines).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise InputError(f"the captions are damaged ({error}). Correct that, or export them again.") from None
    if timings > len(cues):
        source.counts["captions whose timing cannot be read, skipped"] += timings - len(cues)

    messages, shown_before = list[Record](), list[str]()
    rolls = any("<c>" in cue.raw_text for cue in cues)  # YouTube shows each line again above the next.
    for cue in cues:
        for voice, text in _voices(cue.raw_text):
            shown = [line.strip() for line in text.split("\n") if line.strip()]
            if new := [line for line in shown if not (rolls and line in shown_before)]:
                time = cue.start_time.in_milliseconds() / 1000
                messages.append({"text": "\n".join(new), "speaker": voice, "time": time})
            shown_before = shown
    return _with_named_speakers(messages)


def _voices(payload: str) -> Iterator[tuple[str | None, str]]:
    parts = _VOICE.split(payload)
    for voice, text in zip([None, *parts[1::2]], parts[0::2], strict=True):
        yield voice and html.unescape(voice).strip(), html.unescape(_TAG.sub("", text))


def _with_named_speakers(messages: list[Record]) -> list[Record]:
    """Zoom writes the name before a colon. In a file with voices, or with a rare colon, that is part of the text."""
    if any(message["speaker"] for message in messages):
        return messages
    texts = (_BRACKETED_SPEAKER.sub(r"\1:", message["text"].removeprefix(">>"), count=1) for message in messages)
    split = list(map(split_speaker, texts))
    names = [name for name, _ in split if name]
    if 4 * len(names) < len(messages) and len(names) < max(4, 2 * len(set(names))):
        return messages
    pairs = zip(messages, split, strict=True)
    return [message | ({"speaker": name, "text": text} if name else {}) for message, (name, text) in pairs]
