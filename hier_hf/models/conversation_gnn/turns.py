"""What can be seen of each message, given only those before it."""

import math
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from tokenizers import Encoding

from ..common.conversations import Message, speaker_of
from ..common.records import Span
from ..common.times import SECONDS_IN_DAY, SECONDS_IN_HOUR, read_time

_NAME = re.compile(r"[\w\[\]{}\\^`|-]+(?:\.\w+)*")
_WORD = re.compile(r"\w+")
_VOCATIVE = re.compile(r"\s*@?[^\s:,]+\s?[:,](?!//)")
_RARE_AT_MOST = 3
_COMMON = frozenset(
    "about after also been could does doesn from have here into just know like more need only should some than thanks "  # noqa: SIM905
    "that them then there they think this want well were what when where which will with would yeah your".split()
)

_TERM = re.compile(r"#?\w+(?:[./_-]\w+)*")
_CODE = re.compile(r"#\d|[^\W\d_]\d|\d[^\W\d_]{3}|\w[./_]\w\w")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n])\W*$")
_LOOK_BACK = 8


class Clock:
    """Follows one conversation. Messages stay in the order given, so time never runs backwards."""

    def __init__(self, resolution: int) -> None:
        self._resolution = resolution
        self._last: float | None = None
        self._elapsed = math.nan

    def elapsed(self, time: object) -> float:
        """The seconds since the first time. A message without one keeps the last; before any, they are NaN."""
        if time is None:
            return self._elapsed
        seconds, dateless = read_time(time)
        seconds -= seconds % self._resolution
        if self._last is None:
            self._elapsed = 0.0
        else:
            self._elapsed += (
                _time_of_day_gap(self._last % SECONDS_IN_DAY, seconds) if dateless else max(0, seconds - self._last)
            )
        self._last = seconds
        return self._elapsed


def _time_of_day_gap(before: float, after: float) -> float:
    if before // SECONDS_IN_HOUR == 12 and after // SECONDS_IN_HOUR == 1:
        return after + 12 * SECONDS_IN_HOUR - before  # A twelve-hour clock.
    gap = (after - before) % SECONDS_IN_DAY
    return gap if gap < SECONDS_IN_DAY - SECONDS_IN_HOUR else 0  # A little out of order, not almost a day later.


class Kind(IntEnum):
    """What a token is. Those from `PIECE` on are content, and those from `WORD` on start a word."""

    SPECIAL = 0
    PUNCTUATION = 1
    PIECE = 2
    WORD = 3
    CAPITAL = 4
    NAME = 5
    PRONOUN = 6


class Vocabulary(NamedTuple):
    """What `TurnReader` needs of the processor. `name_id` is the token that stands for any speaker's name.

    With `capitalised_names`, a speaker's name that is also a word counts wherever it starts with a capital.
    """

    opening: list[int]
    closing: list[int]
    name_id: int
    words: Collection[str]
    pronouns: Collection[str]
    roles: Sequence[str]
    capitalised_names: bool


@dataclass
class Turn:
    """One message. Speakers are numbered, and -1 is nobody. A distance is `memory + 1` where there was none that near.

    Args:
        offsets: The characters of each token; special ones have none.
        tokens: How many tokens the whole text has, and `tokens_read` how many of them were read.
        named: The speakers that the text names; the first is its addressee.
        entities: The other things that it names; see `find_entities`.
        since_own: The distance to the speaker's previous message, and `own_gap` the seconds since.
        last_addressee: Whom this speaker named last.
        since_named: The distance to the last message that named this speaker, and `last_namer` whose that was.
    """

    ids: list[int]
    kinds: list[int]
    offsets: list[Span]
    tokens: int
    tokens_read: int
    role: int
    speaker: int
    named: list[int]
    time: float
    words: frozenset[str]
    rare_words: frozenset[str]
    entities: frozenset[str]
    is_system: bool
    is_question: bool
    is_command: bool
    has_vocative: bool
    has_link: bool
    since_own: int
    own_gap: float
    last_addressee: int
    since_named: int
    last_namer: int

    def pronouns(self) -> Iterator[tuple[int, int]]:
        """The first and the last token of each pronoun."""
        for first, kind in enumerate(self.kinds):
            if kind == Kind.PRONOUN:
                pieces = takewhile(Kind.PIECE.__eq__, self.kinds[first + 1 :])
                yield first, first + len(list(pieces))


class TurnReader:
    """Reads one conversation in order. It remembers the last `memory` messages, so a log's length changes nothing."""

    def __init__(self, vocabulary: Vocabulary, message_tokens: int, memory: int, time_resolution: int) -> None:
        self._vocabulary, self._memory = vocabulary, memory
        self._room = message_tokens - len(vocabulary.opening) - len(vocabulary.closing)
        self._clock = Clock(time_resolution)
        self._index = 0
        self._numbers: dict[str | None, int] = {}
        self._names: dict[str, tuple[int, int]] = {}
        self._spoke: dict[int, tuple[int, float]] = {}
        self._addressed: dict[int, tuple[int, int]] = {}
        self._was_named: dict[int, tuple[int, int]] = {}
        self._recent_words: deque[frozenset[str]] = deque()
        self._word_counts: Counter[str] = Counter()

    def fork(self) -> "TurnReader":
        """A reader that goes on from here, and leaves this one as it is."""
        other = copy(self)
        vars(other).update({name: copy(part) for name, part in vars(self).items()})
        return other

    def read(self, message: Message, encoding: Encoding) -> Turn:
        text, roles, role = message["text"], self._vocabulary.roles, message.get("role")
        time = self._clock.elapsed(message.get("time"))
        speaker = self._numbers.setdefault(speaker_of(message), len(self._numbers))
        if name := message.get("speaker", "").casefold():
            # People shorten "bob_123" to "bob", and "Ann Lee" to "ann".
            for form in (name.split()[0], re.sub(r"^[\W_]+|[\W\d_]+$", "", name), name):
                self._names[form] = (self._index, speaker)

        names = self._find_names(text)
        named = [number for number in dict.fromkeys(names.values()) if number != speaker]
        words = frozenset(
            word[0].casefold() for word in _WORD.finditer(text) if not any(s <= word.start() < e for s, e in names)
        )
        since_own, spoke_at = self._recall(self._spoke, speaker, time)
        since_named, last_namer = self._recall(self._was_named, speaker, -1)
        turn = Turn(
            *self._tokens(text, encoding, names),
            role=roles.index(role) if role in roles else 0,
            speaker=speaker,
            named=named,
            time=time,
            words=words,
            rare_words=frozenset(w for w in words - _COMMON if len(w) > 3 and self._word_counts[w] <= _RARE_AT_MOST),
            entities=find_entities(text, names),
            is_system=role == "system",
            is_question="?" in text or "\N{FULLWIDTH QUESTION MARK}" in text,
            is_command=text.startswith(("!", "/")),
            has_vocative=bool(_VOCATIVE.match(text)) and not named,
            has_link="://" in text,
            since_own=since_own,
            own_gap=time - spoke_at,
            last_addressee=int(self._recall(self._addressed, speaker, -1)[1]),
            since_named=since_named,
            last_namer=int(last_namer),
        )
        self._remember(turn)
        return turn

    def _recall(self, events: Mapping[int, tuple[int, float]], speaker: int, default: float) -> tuple[int, float]:
        index, value = events.get(speaker, (None, default))
        if index is None or self._index - index > self._memory:
            return self._memory + 1, default
        return self._index - index, value

    def _remember(self, turn: Turn) -> None:
        if not turn.is_system:
            self._spoke[turn.speaker] = (self._index, turn.time)
        if turn.named:
            self._addressed[turn.speaker] = (self._index, turn.named[0])
        self._was_named |= dict.fromkeys(turn.named, (self._index, turn.speaker))
        self._recent_words.append(turn.words)
        self._word_counts.update(turn.words)
        if len(self._recent_words) > self._memory:
            self._word_counts.subtract(self._recent_words.popleft())
        self._index += 1

    def _find_names(self, text: str) -> dict[Span, int]:
        """Where the text names a recent speaker. A name that is also a word counts only where names usually stand."""
        names = {}
        for match in _NAME.finditer(text):
            form, (start, end) = match[0].casefold(), match.span()
            index, speaker = self._names.get(form, (None, -1))
            if index is None or self._index - index > self._memory:
                continue
            marked = text[start - 1 : start] == "@" or (start == 0 and text[end : end + 1] in (":", ","))
            at_an_end = len(form) > 2 and (start == 0 or not text[end:].strip(" .!?"))
            capitalised = self._vocabulary.capitalised_names and match[0].istitle()
            if marked or at_an_end or (len(form) > 2 and (capitalised or form not in self._vocabulary.words)):
                names[start, end] = speaker
        return names

    def _tokens(
        self, text: str, encoding: Encoding, names: Collection[Span]
    ) -> tuple[list[int], list[int], list[Span], int, int]:
        """A name becomes one token, the same for all, so that nothing is learned of who is called what."""
        vocabulary, tokens = self._vocabulary, list[tuple[int, int, Span]]()
        last_word, read = None, 0
        for token, (start, end), word in zip(encoding.ids, encoding.offsets, encoding.word_ids, strict=True):
            if len(tokens) == self._room:
                break
            read += 1
            piece = text[start:end].lstrip()
            start = end - len(piece)
            if name := next((span for span in names if span[0] < end and start < span[1]), None):
                if not tokens or tokens[-1][2] != name:
                    tokens.append((vocabulary.name_id, Kind.NAME, name))
                continue
            if not piece[:1].isalnum():
                kind = Kind.PUNCTUATION
            elif word == last_word and text[start - 1].isalnum():
                kind = Kind.PIECE
            elif (whole := _WORD.match(text, start)) and whole[0].casefold() in vocabulary.pronouns:
                kind = Kind.PRONOUN
            else:
                kind = Kind.CAPITAL if piece[0].isupper() else Kind.WORD
            tokens.append((token, kind, (start, end)))
            last_word = word
        opening, closing = ([(token, Kind.SPECIAL, (0, 0)) for token in ids] for ids in vocabulary[:2])
        ids, kinds, offsets = map(list, zip(*opening, *tokens, *closing, strict=True))
        return ids, kinds, offsets, len(encoding), read


def find_entities(text: str, speakers: Collection[Span]) -> frozenset[str]:
    """The things that a text names, in lower case: capitalised words within a sentence, and codes such as v2.

    `speakers` are the places where the text names a speaker, which are left out.
    """
    found = set()
    for match in _TERM.finditer(text):
        term, start = match[0], match.start()
        if len(term) < 2 or (term.islower() and term.isalpha()) or any(left <= start < end for left, end in speakers):
            continue
        has_capital = term[0].isupper() and not _OPENS_SENTENCE.search(text, max(0, start - _LOOK_BACK), start)
        if has_capital or term[1:] != term[1:].lower() or _CODE.search(term):
            found.add(term.casefold())
    return frozenset(found)


def connected_threads(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """For each of `count` messages, the first message of its connected component."""
    first = list(range(count))

    def root(index: int) -> int:
        while first[index] != index:
            first[index] = first[first[index]]
            index = first[index]
        return index

    for pair in links:
        older, newer = sorted(map(root, pair))
        first[newer] = older
    return [root(index) for index in range(count)]


def true_threads(messages: Sequence[Message]) -> list[int]:
    links = [(index, link) for index, message in enumerate(messages) for link in message.get("links", [])]
    return connected_threads(len(messages), links)
