"""What the processors of the three document models share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.base_processor import HierProcessor
from ..common.errors import InputError, located, quoted
from ..common.records import Record, Span, check_size
from ..common.sentences import collapse
from .documents import paragraph_spans
from .layout import INPUT_NAMES, Layout, collate_layouts

# The tokens of each sentence of each paragraph.
Paragraphs = list[list[list[int]]]


@dataclass
class LaidOut:
    record: Record
    layout: Layout

    @property
    def num_tokens(self) -> int:
        return len(self.layout.input_ids)


class BaseDocumentProcessor(HierProcessor):
    model_input_names = INPUT_NAMES

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        window_tokens: int,
        language: str,
        max_tokens: int,
        max_characters: int,
    ) -> None:
        super().__init__(tokenizer, labels)
        self.window_tokens = window_tokens
        self.language = language
        self.max_tokens = max_tokens
        self.max_characters = max_characters

    def collate(self, examples: Sequence[Any]) -> dict[str, Tensor]:
        return collate_layouts([example.layout for example in examples], self.tokenizer.pad_token_id or 0)

    def _segment(self, documents: Sequence[Record]) -> list[tuple[list[Span], Paragraphs]]:
        """For each document, the offsets of its sentences, and their tokens by paragraph."""
        for document in documents:
            self._refuse_far_too_many(document["text"], document["text"])
        found = [paragraph_spans(document, self.language) for document in documents]
        # The space in front gives a sentence's first word the tokens that it has inside running text.
        texts = [
            " " + collapse(document["text"][start:end])
            for document, paragraphs in zip(documents, found, strict=True)
            for paragraph in paragraphs
            for start, end in paragraph
        ]
        encodings, segmented = iter(self._tokenize(texts)), []
        for document, paragraphs in zip(documents, found, strict=True):
            tokens = [[encoding.ids for encoding in islice(encodings, len(paragraph))] for paragraph in paragraphs]
            self._check_tokens(count_tokens(tokens), document["text"])
            segmented.append(([span for paragraph in paragraphs for span in paragraph], tokens))
        return segmented

    def _refuse_far_too_many(self, text: str, start: str) -> None:
        """Before the work of splitting it into sentences, and of holding all its tokens."""
        if self._has_more_tokens(text, self.max_tokens):
            raise InputError(
                f"the record that starts {quoted(start[:100].strip())}: it has more than {self.max_tokens:,} tokens. "
                "Split it, or raise the model's max_tokens."
            )

    def _check_tokens(self, count: int, text: str) -> None:
        with located(f"the record that starts {quoted(text[:100].strip())}"):
            check_size(count, self.max_tokens, "tokens")

    def _lay_out(self, paragraphs: Paragraphs) -> Layout:
        layout = Layout()
        layout.add_document(paragraphs, self._opening, self._closing, self.window_tokens)
        return layout


def count_tokens(paragraphs: Paragraphs) -> int:
    return sum(len(sentence) for paragraph in paragraphs for sentence in paragraph)
