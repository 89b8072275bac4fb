"""Long conversations with marked topics or evidence: QMSum's, LoCoMo's and model-written ones."""

import gzip
import json
import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from prepare_reviews import rows
from prepare_threads import DATA, PACES, interleaved

from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record

LOCOMO_PARTS = {"validation": slice(0, 3), "test": slice(3, None)}
_UNANSWERABLE = 5


class Chat(NamedTuple):
    """`questions` are each a text and the indices of the messages that answer it."""

    messages: list[Record]
    questions: list[tuple[str, set[int]]]


def _turns_in(spans: list[list[str]]) -> list[int]:
    return [at for start, end in spans for at in range(int(start), int(end) + 1)]


def meetings(split: str) -> Iterator[tuple[list[Record], dict[int, int]]]:
    """Each QMSum meeting's turns, and the topic of those that have one."""
    for meeting in rows(f"history/qmsum/{split}.jsonl.gz"):
        turns, topics = meeting["meeting_transcripts"], enumerate(meeting["topic_list"])
        messages = [{"speaker": turn["speaker"], "text": re.sub(r"\{\w+\}", "", turn["content"])} for turn in turns]
        yield messages, {at: number for number, topic in topics for at in _turns_in(topic["relevant_text_span"])}


def written(split: str, count: int) -> Iterator[Chat]:
    """Channels of four to six model-written threads, each with the later questions about those."""
    threads, generator = rows(DATA / "threads" / f"{split}.jsonl"), Random(0)
    for _ in range(count):
        drawn = generator.sample(threads, generator.randint(4, 6))
        messages = interleaved(drawn, generator, generator.choice(PACES), generator.random() < 0.5)["messages"]
        places = {tuple(message["source"]): index for index, message in enumerate(messages)}
        asked = [(number, thread["question"]) for number, thread in enumerate(drawn) if thread["question"]]
        plain = [{key: one[key] for key in ("speaker", "text", "time") if key in one} for one in messages]
        yield Chat(plain, [(one["text"], {places[number, one["answer"]]}) for number, one in asked])


def locomo(part: str) -> Iterator[Chat]:
    """Questions that are not meant to have an answer are left out, and so are those whose evidence names no turn."""
    with gzip.open(locate("history/locomo/locomo10.json.gz")) as file:
        samples = json.load(file)
    for sample in samples[LOCOMO_PARTS[part]]:
        sessions = {int(key[8:]): turns for key, turns in sample["conversation"].items() if key[8:].isdigit()}
        turns = [turn for number in sorted(sessions) for turn in sessions[number]]
        places = {turn["dia_id"]: index for index, turn in enumerate(turns)}
        questions = [
            (one["question"], {places[name] for name in one["evidence"]})
            for one in sample["qa"]
            if one["category"] != _UNANSWERABLE and one["evidence"] and places.keys() >= set(one["evidence"])
        ]
        yield Chat([{"speaker": turn["speaker"], "text": turn["text"]} for turn in turns], questions)
