"""A line for each thread: a title that is quoted from it, who spoke and when, and any question that nobody answered."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, TypedDict

from ...models.common.conversations import is_notice, speaker_of
from ...models.common.records import Record
from ...models.common.terms import content_stems, rarity

COLUMNS = {"thread": int, "title": str, "first_time": str, "last_time": str, "speakers": str, "messages": int}
COLUMNS |= {"open_question": str}

_TITLE_CHARACTERS, _FEWEST_QUESTION_WORDS = 120, 3
# In a thread of up to this many messages, the first one as a rule says what it is about.
_SHORT_THREAD, _OPENING_WEIGHT = 40, 3.0
# A sentence that opens with a pronoun does not name its subject.
_LEANS_BACK, _LEANING_WEIGHT = re.compile(r"(?i)(it|its|they|that|this|these|those|he|she)\b"), 0.5
_SENTENCE = re.compile(r"\S.*?(?:[.!?\uff1f]+(?=\s|$)|$)", flags=re.MULTILINE)
_NO_PROSE = re.compile(r"(?s)```.*?```|`[^`\n]*`|\w+://\S+")
_QUESTION = re.compile(
    r"(?i)(\?|\uff1f)\W*$|\b(any(one|body)|some(one|body)) (here )?(knows?|have|has|got|seen|tried|able|free|around)\b"
    r"|\bany (ideas?|tips|suggestions|advice|thoughts|help)\b|\bi('m| am| was) (wondering|curious)\b"
    r"|^\W*((so|and|also|but|ok|btw|hey|hi)\W+)*"
    r"((how|where|when|why|what|who)('?s| (do|does|did|can|is|are|should|time))"
    r"|(can|could|do|does|did|is|are|has|have|should|will) (you|we|i|it|there|any\w+|some\w+))\b"
)
_SHRUG = re.compile(
    r"(?i)\W*((sorry|hm+|ha(ha)+|lol|same|me too|\+1|no (idea|clue)|not sure|dunno|(i )?don'?t know|good question)\W*)*"
)
_SETTLED = re.compile(
    r"(?i)\b(nvm|never ?mind|found (it|out|them)|figured|solved|sorted|fixed it|got it|ignore (me|that))\b"
)


class Thread(TypedDict):
    """`thread` is the index of its first message, and `asked` that of the open question's."""

    thread: int
    title: str
    first_time: Any
    last_time: Any
    speakers: list[str]
    messages: int
    open_question: str | None
    asked: int | None


def digest(messages: Sequence[Record], threads: Sequence[int | None]) -> list[Thread]:
    """The threads of one conversation, given that of each message. Notices are in none."""
    members = defaultdict(list)
    for index, (message, thread) in enumerate(zip(messages, threads, strict=True)):
        if thread is not None and not is_notice(message):
            members[thread].append(index)
    stems = {
        thread: Counter(s for at in own for s in content_stems(messages[at]["text"])) for thread, own in members.items()
    }
    holders = Counter(stem for counts in stems.values() for stem in counts)

    lines: list[Thread] = []
    for thread, indices in members.items():
        own = [messages[index] for index in indices]
        weights = {
            stem: math.log1p(count) * rarity(holders[stem], len(members) + 1) for stem, count in stems[thread].items()
        }
        times = [message["time"] for message in own if "time" in message] or [None]
        place, question = open_question(own) or (None, None)
        lines.append(
            {
                "thread": thread,
                "title": _title(own, weights),
                "first_time": times[0],
                "last_time": times[-1],
                "speakers": list(dict.fromkeys(filter(None, map(speaker_of, own)))),
                "messages": len(own),
                "open_question": question,
                "asked": None if place is None else indices[place],
            }
        )
    return lines


def _title(messages: Sequence[Record], weights: dict[str, float]) -> str:
    """The sentence that has most of the words which set this thread apart, cut after a whole word."""

    def worth(place: int, sentence: str) -> float:
        weight = sum(weights.get(stem, 0.0) for stem in content_stems(_NO_PROSE.sub("", sentence)))
        weight *= _LEANING_WEIGHT if _LEANS_BACK.match(sentence) else 1.0
        is_opening = place == 0 and len(messages) <= _SHORT_THREAD
        return weight / math.sqrt(len(sentence.split()) + 6) * (_OPENING_WEIGHT if is_opening else 1.0)

    titles = [
        (place, sentence if len(sentence) <= _TITLE_CHARACTERS else sentence[:_TITLE_CHARACTERS].rsplit(" ", 1)[0])
        for place, message in enumerate(messages)
        for sentence in _SENTENCE.findall(message["text"])
    ]
    return max(titles, key=lambda title: worth(*title), default=(0, ""))[1].strip()


def open_question(messages: Sequence[Record]) -> tuple[int, str] | None:
    """The first question of a thread after which nobody else says anything of substance, with its message's place.

    Asking back or having no idea is no answer. A question that its asker settles is not open.
    """
    found, answerers, settlers = None, set[str | None](), set[str | None]()
    for place, message in reversed(list(enumerate(messages))):
        speaker, sentences = speaker_of(message), _SENTENCE.findall(message["text"])
        questions = list(filter(_is_question, sentences))
        is_answered = bool(answerers if speaker is None else answerers - {speaker})
        if questions and not is_answered and speaker not in settlers:
            found = place, max(questions, key=lambda one: len(content_stems(one))).strip()
        if _SETTLED.search(message["text"]):
            settlers.add(speaker)
        if len(questions) < len(sentences) and not _SHRUG.fullmatch(message["text"]):
            answerers.add(speaker)
    return found


def _is_question(sentence: str) -> bool:
    prose = _NO_PROSE.sub("it", sentence)
    return bool(_QUESTION.search(prose)) and (len(prose.split()) >= _FEWEST_QUESTION_WORDS or not prose.isascii())
