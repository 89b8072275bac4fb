"""Questions to tensors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from ..common.classification import NO_TARGET
from ..common.questions import ANSWER_TYPES, Context, Question, answer_type, check_question
from ..common.records import Record
from ..common.tensors import pad_lists
from ..common.terms import text_stems
from .configuration_hier_document import HierDocumentConfig
from .layout import INPUT_NAMES, BaseDocumentProcessor, Layout, LayoutExample
from .retrieval import title_to_read

TITLE = -1
_SHORTEST_STEM = 4


@dataclass
class Sentence:
    """One of the model's sentences: sentence `index` of a `context`, or its title, which comes first."""

    context: int
    index: int
    text: str
    offsets: list[tuple[int, int]]
    places: list[int]


@dataclass
class QuestionExample(LayoutExample):
    """`question_tokens` open every window. `truncated` says how much of the question they hold, if not all."""

    record: Question
    sentences: list[Sentence]
    question_tokens: int
    truncated: Record | None

    def fact(self, sentence: Sentence) -> list[str | int]:
        return [self.record["context"][sentence.context]["title"], sentence.index]


class HierDocumentQuestionProcessor(BaseDocumentProcessor):
    """Turns questions into the inputs of `HierDocumentForQuestionAnswering`.

    Each context is a document of one paragraph. Every window opens with the question, cut to half a window at most.
    """

    config_class = HierDocumentConfig
    model_input_names = [*INPUT_NAMES, "token_type_ids"]

    reader: str

    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(tokenizer, {**(settings or {}), "labels": list(ANSWER_TYPES)})

    def check(self, record: object) -> Question:
        return check_question(record, self.language, self.max_characters)

    def encode(self, records: Sequence[Question]) -> list[QuestionExample]:
        for record in records:
            self._refuse_far_too_many(" ".join(self._texts(record)), record["question"])
        texts = [" " + text for record in records for text in self._texts(record)]
        encodings = iter(self._tokenize(texts))
        return [self._encode_one(record, encodings) for record in records]

    def _encode_one(self, record: Question, encodings: Iterator[Encoding]) -> QuestionExample:
        question, room = next(encodings).ids, self.window_tokens // 2
        opening = self._opening + question[:room] + self._between
        layout, sentences, documents = Layout(), [], []
        for number, context in enumerate(record["context"]):
            texts = self._context_texts(context)
            parts = list(islice(encodings, len(texts)))
            documents.append([[part.ids for part in parts]])
            for index, (text, part) in enumerate(zip(texts, parts, strict=True), TITLE):
                offsets = [(max(0, start - 1), max(0, end - 1)) for start, end in part.offsets]
                sentences.append(Sentence(number, index, text, offsets, []))
        for together in [documents] if self.reader == "joined" else [[document] for document in documents]:
            layout.add_documents(together, opening, self._closing, self.window_tokens)
        for sentence, places in zip(sentences, layout.sentence_places(), strict=True):
            sentence.places = places
        self._check_tokens(sum(len(sentence.places) for sentence in sentences), record["question"])
        truncated = {"tokens": len(question), "tokens_read": room} if len(question) > room else None
        return QuestionExample(record, layout, sentences, len(opening), truncated)

    def collate(self, examples: Sequence[QuestionExample]) -> dict[str, Tensor]:
        types = [
            [
                kind
                for length in example.layout.window_lengths
                for kind in [0] * example.question_tokens + [self._second_type] * (length - example.question_tokens)
            ]
            for example in examples
        ]
        inputs = {**super().collate(examples), "token_type_ids": pad_lists(types, 0)}
        if self.reader == "joined":
            inputs["word_shares"] = pad_sequence(list(map(_word_shares, examples)), batch_first=True)
        return inputs

    def _context_texts(self, context: Context) -> list[str]:
        title = title_to_read(context["title"]) if self.reader == "joined" else context["title"]
        return [text.strip() for text in [title, *context["sentences"]]]

    def _texts(self, record: Question) -> list[str]:
        return [record["question"].strip(), *chain.from_iterable(map(self._context_texts, record["context"]))]

    def collate_targets(self, examples: Sequence[QuestionExample]) -> dict[str, Tensor]:
        records = [example.record for example in examples]
        if not any(record.keys() & {"answer", "supporting_facts"} for record in records):
            return {}
        types = [self._label_id(answer_type(r["answer"])) if r.get("answer") else NO_TARGET for r in records]
        spans = [_answer_places(example) for example in examples]
        answerable = [int(bool(r["answer"])) if "answer" in r else NO_TARGET for r in records]
        return {
            **({"answerable": torch.tensor(answerable)} if self.reader == "joined" else {}),
            "labels": torch.tensor(types),
            "answer_starts": pad_lists([[start for start, _ in row] for row in spans], NO_TARGET),
            "answer_ends": pad_lists([[end for _, end in row] for row in spans], NO_TARGET),
            "support_targets": pad_lists([_support_targets(example) for example in examples], NO_TARGET),
        }


def _word_shares(example: QuestionExample) -> Tensor:
    """(sentences, 2): the share of the question's longer words that a sentence has, and that all of them have."""
    asked = {
        stem for stem in text_stems(example.record["question"]) if len(stem) >= _SHORTEST_STEM or not stem.isascii()
    }
    found = [asked & text_stems(sentence.text) for sentence in example.sentences]
    overall = len(set().union(*found))
    return torch.tensor([[len(stems), overall] for stems in found]) / max(1, len(asked))


def _support_targets(example: QuestionExample) -> list[int]:
    facts = example.record.get("supporting_facts", [] if example.record.get("answer") == "" else None)
    return [
        NO_TARGET if facts is None or sentence.index == TITLE else int(example.fact(sentence) in facts)
        for sentence in example.sentences
    ]


def _answer_places(example: QuestionExample) -> list[tuple[int, int]]:
    """The first and last token of each mention of the answer: those in supporting sentences, if there are any.

    A yes or a no points at its supporting sentences, whole.
    """
    if not (answer := example.record.get("answer")):
        return []
    facts = example.record.get("supporting_facts", [])
    supporting = [sentence for sentence in example.sentences if example.fact(sentence) in facts]
    if answer_type(answer) != "span":
        return [(sentence.places[0], sentence.places[-1]) for sentence in supporting if sentence.places]
    for pattern in (rf"(?<!\w){re.escape(answer)}(?!\w)", rf"(?i){re.escape(answer)}"):
        for sentences in (supporting, example.sentences):
            if mentions := [mention for sentence in sentences for mention in _mentions(pattern, sentence)]:
                return mentions
    return []


def _mentions(pattern: str, sentence: Sentence) -> Iterator[tuple[int, int]]:
    for match in re.finditer(pattern, sentence.text):
        tokens = zip(sentence.places, sentence.offsets, strict=True)
        if inside := [place for place, (start, end) in tokens if start < match.end() and end > match.start()]:
            yield inside[0], inside[-1]
