"""Documents to tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from ..common.documents import Document, check_document
from ..common.errors import InputError
from ..common.records import REGRESSION, Record, Span
from .configuration_hier_document import HierDocumentConfig
from .layout import NO_PART, BaseDocumentProcessor, Layout, LayoutExample, Paragraphs, count_tokens


@dataclass
class DocumentExample(LayoutExample):
    """`spans` are the offsets of the sentences that were read, and `truncated` says how much that was, if not all."""

    record: Document
    spans: list[Span]
    truncated: Record | None


class HierDocumentProcessor(BaseDocumentProcessor):
    """Turns documents into the inputs of `HierDocumentModel`. The settings are those of `HierDocumentConfig`."""

    config_class = HierDocumentConfig

    problem_type: str | None
    aggregation: str
    first_tokens: int | None
    contrastive: bool

    def check(self, record: object) -> Document:
        return check_document(record, self.problem_type, self.max_characters)

    def encode(self, records: Sequence[Document]) -> list[DocumentExample]:
        examples = []
        for record, (spans, paragraphs) in zip(records, self._segment(records), strict=True):
            tokens, truncated = count_tokens(paragraphs), None
            if self.first_tokens and tokens > self.first_tokens:
                paragraphs = _first_tokens(paragraphs, self.first_tokens)
                truncated = {"tokens": tokens, "tokens_read": self.first_tokens}
            layout = self._lay_out(paragraphs)
            if self.aggregation == "windows":
                layout, spans = _windows_as_sentences(layout, spans)
            examples.append(DocumentExample(record, layout, spans[: len(layout.paragraph_ids)], truncated))
        return examples

    def collate_targets(self, examples: Sequence[DocumentExample]) -> dict[str, Tensor]:
        if self.contrastive:
            return self._queries([example.record.get("query") for example in examples])
        labels: list[Any] = [example.record.get("label") for example in examples]
        if all(label is None for label in labels):
            return {}
        if self.problem_type == REGRESSION:
            return {"labels": torch.tensor([[math.nan if label is None else label] for label in labels])}
        return {"labels": self._class_targets([labels], self.problem_type)[0]}

    def _queries(self, queries: Sequence[str | None]) -> dict[str, Tensor]:
        if not any(queries):
            return {}
        if not all(queries):
            raise InputError('some documents have a "query" and some have none. Give each one, or leave them out.')
        inputs = self.collate(self.encode([{"text": query} for query in queries if query]))
        layout = {f"query_{name}": inputs[name] for name in ("window_lengths", "sentence_ids")}
        return {"query_ids": inputs["input_ids"], **layout}


def _first_tokens(paragraphs: Paragraphs, count: int) -> Paragraphs:
    kept: Paragraphs = []
    for paragraph in paragraphs:
        kept.append([])
        for sentence in paragraph:
            kept[-1].append(sentence[:count])
            if (count := count - len(sentence)) <= 0:
                return kept
    return kept


def _windows_as_sentences(layout: Layout, spans: list[Span]) -> tuple[Layout, list[Span]]:
    """The layout of the baseline, which knows no structure but its windows, and the offsets that each covers."""
    window_ids, covered = [], []
    for index, (start, end) in enumerate(pairwise([0, *accumulate(layout.window_lengths)])):
        owners = layout.sentence_ids[start:end]
        window_ids += [NO_PART if owner == NO_PART else index for owner in owners]
        inside = [owner for owner in owners if owner != NO_PART] or [0]
        covered.append((spans[inside[0]][0], spans[inside[-1]][1]))
    return Layout(layout.input_ids, layout.window_lengths, window_ids, [0] * len(covered), [0]), covered
