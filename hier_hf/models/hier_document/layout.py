"""Sentences into windows, and windows into the tensors that every document model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from torch import Tensor

from ..common.base_processor import HierProcessor
from ..common.documents import Document, paragraph_spans
from ..common.errors import InputError, located, quoted
from ..common.records import Span, check_size
from ..common.sentences import collapse
from ..common.tensors import pad_lists

NO_PART = -1
INPUT_NAMES = ["input_ids", "window_lengths", "sentence_ids", "paragraph_ids", "document_ids"]

# The tokens of each sentence of each paragraph.
Paragraphs = list[list[list[int]]]


@dataclass
class Layout:
    """One row of a batch.

    Args:
        input_ids: The windows end to end, each with its special tokens.
        window_lengths: The tokens of each window.
        sentence_ids: The sentence of each token; -1 for special tokens and the question.
        paragraph_ids: The paragraph of each sentence.
        document_ids: The document of each paragraph.
    """

    input_ids: list[int] = field(default_factory=list)
    window_lengths: list[int] = field(default_factory=list)
    sentence_ids: list[int] = field(default_factory=list)
    paragraph_ids: list[int] = field(default_factory=list)
    document_ids: list[int] = field(default_factory=list)

    def add_documents(
        self,
        documents: Sequence[Paragraphs],
        opening: list[int],
        closing: list[int],
        window_tokens: int,
    ) -> None:
        """Add the tokens of each sentence of each paragraph. Windows run on across all of these documents."""
        first_sentence = len(self.paragraph_ids)
        for paragraphs in documents:
            self.paragraph_ids += [index for index, part in enumerate(paragraphs, len(self.document_ids)) for _ in part]
            self.document_ids += [self.document_ids[-1] + 1 if self.document_ids else 0] * len(paragraphs)
        sentences = [sentence for paragraphs in documents for paragraph in paragraphs for sentence in paragraph]
        for tokens, owners in _windows(sentences, first_sentence, window_tokens - len(opening) - len(closing)):
            self.input_ids += opening + tokens + closing
            self.sentence_ids += [NO_PART] * len(opening) + owners + [NO_PART] * len(closing)
            self.window_lengths.append(len(opening) + len(tokens) + len(closing))

    def sentence_places(self) -> list[list[int]]:
        """For each sentence, the places of its tokens in `input_ids`."""
        places: list[list[int]] = [[] for _ in self.paragraph_ids]
        for place, sentence in enumerate(self.sentence_ids):
            if sentence != NO_PART:
                places[sentence].append(place)
        return places


def collate_layouts(layouts: Sequence[Layout], pad_token_id: int) -> dict[str, Tensor]:
    fills = {"input_ids": pad_token_id, "window_lengths": 0}
    return {
        name: pad_lists([getattr(layout, name) for layout in layouts], fills.get(name, NO_PART)) for name in INPUT_NAMES
    }


def _windows(sentences: Sequence[list[int]], first: int, room: int) -> Iterator[tuple[list[int], list[int]]]:
    """Each window's tokens, and their sentences. Only a sentence that no window could hold is split."""
    tokens: list[int] = []
    owners: list[int] = []
    for index, sentence in enumerate(sentences, first):
        for start in range(0, len(sentence), room):
            piece = sentence[start : start + room]
            if len(tokens) + len(piece) > room:
                yield tokens, owners
                tokens, owners = [], []
            tokens += piece
            owners += [index] * len(piece)
    yield tokens, owners


@dataclass
class LayoutExample:
    record: Any
    layout: Layout

    @property
    def num_tokens(self) -> int:
        return len(self.layout.input_ids)


class BaseDocumentProcessor(HierProcessor):
    model_input_names = INPUT_NAMES

    window_tokens: int
    language: str
    max_tokens: int

    def collate(self, examples: Sequence[Any]) -> dict[str, Tensor]:
        return collate_layouts([example.layout for example in examples], self.tokenizer.pad_token_id or 0)

    def _segment(self, documents: Sequence[Document]) -> list[tuple[list[Span], Paragraphs]]:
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
        layout.add_documents([paragraphs], self._opening, self._closing, self.window_tokens)
        return layout


def count_tokens(paragraphs: Paragraphs) -> int:
    return sum(len(sentence) for paragraph in paragraphs for sentence in paragraph)
