"""Long conversations with questions whose evidence is marked: QMSum's meetings and LoCoMo's chats."""

import gzip
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hier_hf.models.common.records import Record

LOCOMO_PARTS = {"validation": slice(0, 3), "test": slice(3, None)}
_UNANSWERABLE = 5


class Chat(NamedTuple):
    """`questions` are each a text and the indices of the messages that answer it."""

    messages: list[Record]
    questions: list[tuple[str, set[int]]]


def _text_of(name: str) -> bytes:
    return gzip.decompress(Path(os.environ["HIER_HF_DATA"], "history", name).read_bytes())


def qmsum(split: str) -> Iterator[Chat]:
    for meeting in map(json.loads, _text_of(f"qmsum/{split}.jsonl.gz").splitlines()):
        turns = meeting["meeting_transcripts"]
        questions = [
            (
                query["query"],
                {at for start, end in query["relevant_text_span"] for at in range(int(start), int(end) + 1)},
            )
            for query in meeting["specific_query_list"]
        ]
        yield Chat(
            [{"speaker": turn["speaker"], "text": re.sub(r"\{\w+\}", "", turn["content"])} for turn in turns], questions
        )


def locomo(part: str) -> Iterator[Chat]:
    """Questions that are not meant to have an answer are left out, and so are those whose evidence names no turn."""
    for sample in json.loads(_text_of("locomo/locomo10.json.gz"))[LOCOMO_PARTS[part]]:
        sessions = {int(key[8:]): turns for key, turns in sample["conversation"].items() if key[8:].isdigit()}
        turns = [turn for number in sorted(sessions) for turn in sessions[number]]
        places = {turn["dia_id"]: index for index, turn in enumerate(turns)}
        questions = [
            (one["question"], {places[name] for name in one["evidence"]})
            for one in sample["qa"]
            if one["category"] != _UNANSWERABLE and one["evidence"] and places.keys() >= set(one["evidence"])
        ]
        yield Chat([{"speaker": turn["speaker"], "text": turn["text"]} for turn in turns], questions)
