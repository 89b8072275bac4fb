"""Unlabelled documents to the inputs and targets of pretraining.

Each row is one of three views of its document, drawn at random, and has tokens masked. The objectives whose targets the
paragraphs would give away get views in which everything is one paragraph. Windows are cut after the view is made, by
length alone, so their edges tell nothing either.

    intact    the real paragraphs                   masked tokens
    shuffled  the sentences in a random order       masked tokens, ordering
    joined    sections, or documents, end to end    masked tokens, structure, boundaries
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.classification import NO_TARGET
from ..common.documents import check_document
from ..common.errors import InputError
from ..common.records import Record, identity, list_field, present_fields
from ..common.tensors import pad_lists
from .configuration_hier_document import HierDocumentConfig
from .layout import NO_PART, BaseDocumentProcessor, LayoutExample, Paragraphs

VIEWS = ("intact", "shuffled", "joined")
OPENS, CONTINUES, CLOSES = range(3)
SENTENCE_TARGETS = ("structure_targets", "order_targets", "boundary_targets")


@dataclass
class PreTrainingExample(LayoutExample):
    """`targets` holds `labels`, one for each token, and those of `SENTENCE_TARGETS` that its view has."""

    targets: dict[str, list[int]] = field(default_factory=dict)


class HierDocumentPreTrainingProcessor(BaseDocumentProcessor):
    """Turns documents, or papers, into batches for `HierDocumentForPreTraining`. It draws on torch's random state."""

    config_class = HierDocumentConfig

    mask_share: float

    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: Mapping[str, Any] | None = None) -> None:
        if tokenizer.mask_token_id is None:
            raise InputError("pretraining needs a tokenizer with a mask token. Choose another backbone.")
        super().__init__(tokenizer, settings)

    def check(self, record: object) -> Record:
        """A document becomes a paper of one section."""
        fields = present_fields(record, "a document") if isinstance(record, Mapping) else {"text": record}
        parts = list_field(fields, "sections") if "sections" in fields else [fields]
        if not parts:
            raise InputError("it has no sections. Give it text, or leave it out.")
        return {**identity(fields), "sections": [check_document(part, None, self.max_characters) for part in parts]}

    def encode(self, records: Sequence[Record], view: str | None = None) -> list[PreTrainingExample]:
        """A document of one section is joined to the opening of the next one of `records`."""
        chance = random.Random(int(torch.randint(2**62, ())))
        segmented = (tokens for _, tokens in self._segment([part for record in records for part in record["sections"]]))
        documents = [list(islice(segmented, len(record["sections"]))) for record in records]
        examples = []
        for index, (record, sections) in enumerate(zip(records, documents, strict=True)):
            paragraphs = [paragraph for section in sections for paragraph in section]
            targets: dict[str, list[int]] = {}
            match view or chance.choice(VIEWS):
                case "shuffled":
                    paragraphs, targets = _shuffled(paragraphs, chance)
                case "joined":
                    following = documents[(index + 1) % len(documents)][0] if len(documents) > 1 else []
                    paragraphs, targets = _joined(sections, following if len(sections) == 1 else [], chance)
            example = PreTrainingExample(record, self._lay_out(paragraphs), targets)
            self._mask(example, chance)
            examples.append(example)
        return examples

    def _mask(self, example: PreTrainingExample, chance: random.Random) -> None:
        """As in BERT, a chosen token becomes the mask 8 times in 10, a random token once, and stays once."""
        ids = example.layout.input_ids
        labels = example.targets["labels"] = [NO_TARGET] * len(ids)
        for place, sentence in enumerate(example.layout.sentence_ids):
            if sentence != NO_PART and chance.random() < self.mask_share:
                labels[place] = ids[place]
                choices = [self.tokenizer.mask_token_id, chance.randrange(self.tokenizer.vocab_size), ids[place]]
                [ids[place]] = chance.choices(choices, [8, 1, 1])

    def collate_targets(self, examples: Sequence[PreTrainingExample]) -> dict[str, Tensor]:
        targets = {"labels": [example.targets["labels"] for example in examples]}
        for name in SENTENCE_TARGETS:
            targets[name] = [e.targets.get(name, [NO_TARGET] * len(e.layout.paragraph_ids)) for e in examples]
        return {name: pad_lists(rows, NO_TARGET) for name, rows in targets.items()}


def _shuffled(paragraphs: Paragraphs, chance: random.Random) -> tuple[Paragraphs, dict[str, list[int]]]:
    sentences = [sentence for paragraph in paragraphs for sentence in paragraph]
    order = chance.sample(range(len(sentences)), len(sentences))
    return [[sentences[index] for index in order]], {"order_targets": order}


def _joined(
    sections: list[Paragraphs], following: Paragraphs, chance: random.Random
) -> tuple[Paragraphs, dict[str, list[int]]]:
    """The first and last sentence get no targets, since their places would tell them."""
    sentences, structure, boundaries = [], [], []
    for section in [*sections, following]:
        for number, paragraph in enumerate(section):
            sentences += paragraph
            structure += [OPENS, *[CONTINUES] * (len(paragraph) - 2), CLOSES][: len(paragraph)]
            boundaries += [int(number == 0), *[0] * (len(paragraph) - 1)]
    # The next document is cut at a random length, so that the boundary is no fixed distance from the end.
    spare = sum(map(len, following))
    count = len(sentences) - spare + (chance.randint(min(2, spare), spare) if spare else 0)

    def inner(targets: list[int]) -> list[int]:
        return [target if 0 < place < count - 1 else NO_TARGET for place, target in enumerate(targets[:count])]

    return [sentences[:count]], {"structure_targets": inner(structure), "boundary_targets": inner(boundaries)}
