"""Sentences into windows, and windows into the tensors that every document model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from ..common.padding import pad_lists

NO_PART = -1
INPUT_NAMES = ["input_ids", "window_lengths", "sentence_ids", "paragraph_ids", "document_ids"]
# The tokens of each sentence of each paragraph.
Document = Sequence[Sequence[list[int]]]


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

    def add_document(self, paragraphs: Document, opening: list[int], closing: list[int], window_tokens: int) -> None:
        """Add the tokens of each sentence of each paragraph. Windows run on across paragraphs, but not documents."""
        self.add_documents([paragraphs], opening, closing, window_tokens)

    def add_documents(
        self,
        documents: Sequence[Document],
        opening: list[int],
        closing: list[int],
        window_tokens: int,
    ) -> None:
        """As `add_document`, for documents that share their windows."""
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
