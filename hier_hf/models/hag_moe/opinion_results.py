"""From the scores for a review's tokens to the opinions, quotes and kinds of its result."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..common.decisions import likeliest, probabilities
from ..common.records import Record, Span
from .configuration_hag_moe import HAGMoEConfig
from .processing_hag_moe import HAGMoEProcessor
from .quotes import likeliest_quotes
from .review_example import ReviewExample
from .reviews import POLARITIES
from .tagging import likely_spans
from .words import as_quote, clause_around

_LINK_THRESHOLD = 0.4
_SHARE_OF_BEST_LINK = 0.9  # An opinion is about a second aspect too only if that is nearly as likely as the first.
_IMPLICIT_THRESHOLD = 0.5


@dataclass
class _Opinion:
    """`links` holds the probability that it is about each nearby aspect, by that aspect's place in the result."""

    words: Record
    score: float
    polarity: Record
    names_nothing: float
    links: dict[int, float]

    def owners(self, least: float) -> list[int]:
        least = max(least, _SHARE_OF_BEST_LINK * max(self.links.values(), default=0.0))
        return [slot for slot, link in self.links.items() if link > least]


@dataclass
class _Clause:
    quote: Record
    polarity: Record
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

    def result(self, aspects: list[Record]) -> Record:
        """The labelled `aspects` with their opinions, quotes and kinds, and the opinions that name none of them."""
        if not self.config.find_opinions:
            return {"aspects": [self._quoted(aspect) for aspect in aspects]}
        clauses = self._clauses() if self.config.find_quotes else []
        homes = [_clause_at(clauses, aspect) for aspect in aspects]
        for slot, (aspect, home) in enumerate(zip(aspects, homes, strict=True)):
            aspect["opinions"] = []
            if home:
                home.slots.append(slot)

        implicit = []
        for opinion in self._opinions():
            home = _clause_at(clauses, opinion.words)
            opinion.links = {slot: link for slot, link in opinion.links.items() if homes[slot] is home}
            owners = opinion.owners(0.0 if home else max(_LINK_THRESHOLD, opinion.names_nothing))
            for slot in owners:
                if (aspects[slot]["start"], aspects[slot]["end"]) != (opinion.words["start"], opinion.words["end"]):
                    aspects[slot]["opinions"].append(dict(opinion.words))
            if home:
                home.opinions.append(opinion)
            elif not (owners or self.config.find_quotes) and opinion.names_nothing >= _IMPLICIT_THRESHOLD:
                implicit.append(self._quoted(opinion.words | opinion.polarity))
        for clause in clauses:
            if not self._is_spoken_for(clause, aspects):
                surest = max(clause.opinions, key=lambda opinion: opinion.score, default=None)
                implicit.append(self._quoted((surest.words if surest else clause.quote) | clause.polarity, clause))
        return {"aspects": list(map(self._quoted, aspects, homes)), "implicit": implicit}

    def _is_spoken_for(self, clause: _Clause, aspects: Sequence[Record]) -> bool:
        """Whether a clause needs no implicit opinion: an aspect gives its verdict, or the user asked about others."""
        labels = {aspects[slot]["label"] for slot in clause.slots}
        if labels & {"negative", "positive", clause.polarity["label"]}:
            return True
        names_nothing = all(opinion.names_nothing >= _IMPLICIT_THRESHOLD for opinion in clause.opinions)
        return bool(self.example.record.get("aspects")) and (bool(labels) or not names_nothing)

    def _quoted(self, entry: Record, clause: _Clause | None = None) -> Record:
        """An aspect or an implicit opinion, with its `kind` and `quote`."""
        marks = [entry, *entry.get("opinions", []), *([clause.quote] if clause else [])]
        span = min(mark["start"] for mark in marks), max(mark["end"] for mark in marks)
        complaint = "request" if clause and clause.is_request else "problem"
        kind = {"positive": {"kind": "praise"}, "negative": {"kind": complaint}}.get(entry["label"], {})
        return {**entry, **kind, "quote": self._words(span if clause else clause_around(self.text, *span))}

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

    def _words(self, span: Span) -> Record:
        return {"text": self.text[span[0] : span[1]], "start": span[0], "end": span[1]}


def _clause_at(clauses: Sequence[_Clause], marked: Record) -> _Clause | None:
    """The first clause that an aspect or an opinion overlaps."""
    index = bisect_right(clauses, marked["start"], key=lambda clause: clause.quote["end"])
    return clauses[index] if index < len(clauses) and clauses[index].quote["start"] < marked["end"] else None


def _polarity(scores: Sequence[float]) -> Record:
    decided = likeliest(POLARITIES, scores)
    return {"label": decided["label"], "score": decided["score"]}
