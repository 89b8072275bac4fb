"""From the scores for a review's tokens to its result, and from the results of a long review's parts to one."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor
from typing_extensions import NotRequired, TypedDict

from ..common.classification import likeliest, probabilities
from ..common.records import Record, Span
from ..common.reviews import POLARITIES, Aspect, Opinion, Quote
from .configuration_hag_moe import HAGMoEConfig
from .heads import likeliest_quotes, likely_spans
from .processing_hag_moe import HAGMoEProcessor
from .words import ReviewExample, as_quote, clause_around

_LINK_THRESHOLD = 0.4
_SHARE_OF_BEST_LINK = 0.9  # An opinion is about a second aspect too only if that is nearly as likely as the first.
_IMPLICIT_THRESHOLD = 0.5

PART_CHARACTERS = 10_000
# A part is read with this much of its neighbours, which is more than a window of the usual size takes.
_MARGIN = 1000
_SPACE = re.compile(r"\s")


class AspectResult(Aspect, total=False):
    """The last three keys come with `explain=True`."""

    score: float
    scores: dict[str, float]
    span_score: float
    opinion_words: list[Record]
    groups: dict[str, float]
    experts: dict[str, list[float]]


class OpinionResult(Opinion, total=False):
    score: float


class ReviewResult(TypedDict):
    aspects: list[AspectResult]
    implicit: NotRequired[list[OpinionResult]]
    categories: NotRequired[list[Record]]
    notice: NotRequired[str]


class _Polarity(TypedDict):
    label: str
    score: float


Marked = TypeVar("Marked", AspectResult, OpinionResult)


@dataclass
class _Opinion:
    """`links` holds the probability that it is about each nearby aspect, by that aspect's place in the result."""

    words: Quote
    score: float
    polarity: _Polarity
    names_nothing: float
    links: dict[int, float]

    def owners(self, least: float) -> list[int]:
        least = max(least, _SHARE_OF_BEST_LINK * max(self.links.values(), default=0.0))
        return [slot for slot, link in self.links.items() if link > least]


@dataclass
class _Clause:
    quote: Quote
    polarity: _Polarity
    is_request: bool
    slots: list[int] = field(default_factory=list)
    opinions: list[_Opinion] = field(default_factory=list)


class OpinionReader:
    """Reads the model's outputs for the example in `row` of a batch."""

    def __init__(
        self, example: ReviewExample, outputs: Any, row: int, processor: HAGMoEProcessor, config: HAGMoEConfig
    ) -> None:
        self.example, self.outputs, self.row, self.processor, self.config = example, outputs, row, processor, config
        self.text: str = example.record["text"]

    def result(self, aspects: list[AspectResult]) -> ReviewResult:
        """The labelled `aspects` with their opinions, quotes and kinds, and the opinions that name none of them."""
        if not self.config.find_opinions:
            return {"aspects": list(filter(self._is_shown, [self._quoted(aspect) for aspect in aspects]))}
        clauses = self._clauses() if self.config.find_quotes else []
        homes = [_clause_at(clauses, aspect) for aspect in aspects]
        for slot, (aspect, home) in enumerate(zip(aspects, homes, strict=True)):
            aspect["opinions"] = []
            if home:
                home.slots.append(slot)

        implicit: list[OpinionResult] = []
        for opinion in self._opinions():
            home = _clause_at(clauses, opinion.words)
            opinion.links = {slot: link for slot, link in opinion.links.items() if homes[slot] is home}
            owners = opinion.owners(0.0 if home else max(_LINK_THRESHOLD, opinion.names_nothing))
            for slot in owners:
                if (aspects[slot]["start"], aspects[slot]["end"]) != (opinion.words["start"], opinion.words["end"]):
                    aspects[slot]["opinions"].append({**opinion.words})
            if home:
                home.opinions.append(opinion)
            elif not (owners or self.config.find_quotes) and opinion.names_nothing >= _IMPLICIT_THRESHOLD:
                implicit.append(self._quoted(OpinionResult({**opinion.words, **opinion.polarity})))
        for clause in clauses:
            if not self._is_spoken_for(clause, aspects):
                surest = max(clause.opinions, key=lambda opinion: opinion.score, default=None)
                words = surest.words if surest else clause.quote
                implicit.append(self._quoted(OpinionResult({**words, **clause.polarity}), clause))
        quoted = [self._quoted(*pair) for pair in zip(aspects, homes, strict=True)]
        return {"aspects": list(filter(self._is_shown, quoted)), "implicit": list(filter(self._is_shown, implicit))}

    def _is_shown(self, entry: AspectResult | OpinionResult) -> bool:
        """Whether it is no doubtful problem. An aspect that the user gave is always shown."""
        is_given = "term" in entry and bool(self.example.record.get("aspects"))
        return is_given or entry.get("kind") != "problem" or entry["score"] >= self.config.problem_threshold

    def _is_spoken_for(self, clause: _Clause, aspects: Sequence[AspectResult]) -> bool:
        """Whether a clause needs no implicit opinion: an aspect gives its verdict, or the user asked about others."""
        labels = {aspects[slot]["label"] for slot in clause.slots}
        if labels & {"negative", "positive", clause.polarity["label"]}:
            return True
        names_nothing = all(opinion.names_nothing >= _IMPLICIT_THRESHOLD for opinion in clause.opinions)
        return bool(self.example.record.get("aspects")) and (bool(labels) or not names_nothing)

    def _quoted(self, entry: Marked, clause: _Clause | None = None) -> Marked:
        """Give an aspect or an implicit opinion its `kind` and `quote`."""
        marks: list[Any] = [entry, *cast(Aspect, entry).get("opinions", []), *([clause.quote] if clause else [])]
        span = min(mark["start"] for mark in marks), max(mark["end"] for mark in marks)
        if entry["label"] == "positive":
            entry["kind"] = "praise"
        elif entry["label"] == "negative":
            entry["kind"] = "request" if clause and clause.is_request else "problem"
        entry["quote"] = self._words(span if clause else clause_around(self.text, *span))
        return entry

    def _clauses(self) -> list[_Clause]:
        words = self.example.words
        firsts = [first for first, _ in words]
        verdicts = probabilities(self._by_token("verdict_logits")[firsts])
        starts = probabilities(self._by_token("quote_start_logits")[firsts], independent=True)
        clauses, done = [], 0
        for first, end in likeliest_quotes(verdicts.tolist(), starts.tolist(), self.config.quote_threshold):
            span = as_quote(self.text, *self.example.character_span((words[first][0], words[end - 1][1])))
            if span[0] >= done and self.example.is_prose(*span):
                _, problem, request, neutral, praise = verdicts[first:end].mean(0).tolist()
                polarity = _polarity([problem + request, neutral, praise])
                clauses.append(_Clause(self._words(span), polarity, is_request=request > problem))
                done = span[1]
        return clauses

    def _opinions(self) -> list[_Opinion]:
        example = self.example
        tags = example.for_unspaced_scripts(probabilities(self._by_token("opinion_tag_logits")).tolist())
        implicit_logits, polarity_logits = self._by_token("implicit_logits"), self._by_token("polarity_logits")
        link_logits = self.outputs.link_logits[self.row].float().cpu()
        slots_by_window: dict[int, list[int]] = {}
        for slot, index in enumerate(example.aspect_windows):
            slots_by_window.setdefault(index, []).append(slot)

        opinions = []
        spans = likely_spans(example.words, tags, self.config.opinion_threshold, example.is_phrase)
        for (first, end), score in spans.items():
            links: dict[int, float] = {}
            for index, slots in slots_by_window.items():
                window = example.windows[index]
                if window.start <= first and end <= window.end:
                    shift = self.processor.column_shift(window)
                    logits = link_logits[slots, first + shift : end + shift].mean(-1)
                    links.update(zip(slots, probabilities(logits, independent=True).tolist(), strict=True))
            polarity = _polarity(probabilities(polarity_logits[first:end].mean(0)).tolist())
            names_nothing = probabilities(implicit_logits[first:end].mean(), independent=True).item()
            words = self._words(example.character_span((first, end)))
            opinions.append(_Opinion(words, score, polarity, names_nothing, links))
        return opinions

    def _by_token(self, name: str) -> Tensor:
        rows = zip(self.outputs[name][self.row].float().cpu(), self.example.windows, strict=False)
        return torch.cat([row[self.processor.own_columns(window)] for row, window in rows])

    def _words(self, span: Span) -> Quote:
        return {"text": self.text[span[0] : span[1]], "start": span[0], "end": span[1]}


def _clause_at(clauses: Sequence[_Clause], marked: Quote | Aspect) -> _Clause | None:
    """The first clause that an aspect or an opinion overlaps."""
    index = bisect_right(clauses, marked["start"], key=lambda clause: clause.quote["end"])
    return clauses[index] if index < len(clauses) and clauses[index].quote["start"] < marked["end"] else None


def _polarity(scores: Sequence[float]) -> _Polarity:
    decided = likeliest(POLARITIES, scores)
    return {"label": decided["label"], "score": decided["score"]}


class Part(NamedTuple):
    """`review` begins at the character `start`. It answers for the characters `own`, and the given aspects `slots`."""

    review: Record
    start: int
    own: range
    slots: list[int]


def split_review(review: Record) -> Iterator[Part]:
    """A review that is short enough has no parts."""
    text, given = review["text"], review.get("aspects") or []
    if len(text) <= 2 * PART_CHARACTERS:
        return
    slots_by_part: dict[int, list[int]] = {}
    for slot, aspect in enumerate(given):
        slots_by_part.setdefault(aspect["start"] // PART_CHARACTERS, []).append(slot)
    for number, first in enumerate(range(0, len(text), PART_CHARACTERS)):
        own, slots = range(first, first + PART_CHARACTERS), slots_by_part.get(number, [])
        start = _at_space(text, first - _MARGIN)
        end = _at_space(text, max([own.stop, *(given[slot]["end"] for slot in slots)]) + _MARGIN)
        if text[start:end].strip():
            aspects = {"aspects": _moved([given[slot] for slot in slots], -start)} if "aspects" in review else {}
            yield Part({"text": text[start:end], **aspects}, start, own, slots)


def join_results(review: Record, results: Iterable[Record]) -> Record:
    """Each part answers for what starts in it. A trained category is taken from the part that is surest of it."""
    given = review.get("aspects") or []
    merged: Record = {"aspects": list(given)}
    for (_, start, own, slots), found in zip(split_review(review), results, strict=True):
        result = _moved(found, start)
        for slot, aspect in zip(slots, result["aspects"], strict=False):
            merged["aspects"][slot] = aspect
        for key in result.keys() & ({"implicit"} if given else {"aspects", "implicit"}):
            merged.setdefault(key, []).extend(entry for entry in result[key] if entry["start"] in own)
        if "notice" in result:
            merged["notice"] = result["notice"]
        if "categories" in result:
            merged["categories"] = list(_surest([*merged.get("categories", []), *result["categories"]]))
    return merged


def _at_space(text: str, place: int) -> int:
    """The next space, if one is near, so that no word is cut."""
    space = _SPACE.search(text, place, place + _MARGIN // 10) if place > 0 else None
    return space.start() if space else max(0, place)


def _moved(value: Any, shift: int) -> Any:
    if isinstance(value, list):
        return [_moved(item, shift) for item in value]
    if isinstance(value, dict):
        return {key: item + shift if key in ("start", "end") else _moved(item, shift) for key, item in value.items()}
    return value


def _surest(categories: list[Record]) -> Iterator[Record]:
    for name in dict.fromkeys(entry["category"] for entry in categories):
        yield max((one for one in categories if one["category"] == name), key=lambda one: one["presence_score"])
