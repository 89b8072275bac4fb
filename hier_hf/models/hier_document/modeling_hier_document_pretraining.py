"""Pretraining the hierarchy on unlabelled documents, as the counterpart of the zero-shot model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput
from typing_extensions import Self

from ..common.backbones import load_masked_word_head
from ..common.classification import NO_TARGET, binary_cross_entropy, cross_entropy, total_loss
from ..common.forward_options import with_usual_options
from .configuration_hier_document import HierDocumentConfig
from .hierarchy import HierDocumentPreTrainedModel
from .processing_hier_document_pretraining import HierDocumentPreTrainingProcessor


@dataclass
class HierDocumentPreTrainingOutput(ModelOutput):
    """The output of `HierDocumentForPreTraining`.

    Args:
        loss: The sum of the four objectives.
        logits: (batch, sentences, 5): opens, continues or closes a paragraph; starts a section; and comes late.
        loss_terms: The objectives: "masked_tokens", "structure", "boundary" and "ordering".
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class HierDocumentForPreTraining(HierDocumentPreTrainedModel):
    """The hierarchy under four objectives that need no labels. What it saves has `hierarchy_pretrained` set."""

    processor_class = HierDocumentPreTrainingProcessor
    auto_classes = ("AutoModel", "AutoModelForPreTraining")

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        config.hierarchy_pretrained = True
        super().__init__(config, backbone)
        vocabulary, table_width = self.get_input_embeddings().weight.shape
        self.token_head = nn.Sequential(nn.Linear(4 * self.width, table_width), nn.GELU(), nn.LayerNorm(table_width))
        self.token_bias = nn.Embedding(vocabulary, 1)
        self.sentence_head = nn.Linear(self.width, 5)
        self.post_init()

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on the encoder `name`.

        Where the checkpoint has a masked-word head, `token_head` starts as that, and ignores the levels at first.
        """
        model = super().from_backbone(name, **config)
        if head := load_masked_word_head(name):
            with torch.no_grad():
                project, norm = cast(nn.Linear, model.token_head[0]), cast(nn.LayerNorm, model.token_head[2])
                project.weight.zero_()[:, : model.width] = head.project.weight
                project.bias[:] = 0 if head.project.bias is None else head.project.bias
                norm.weight[:], norm.bias[:] = head.norm.weight, 0 if head.norm.bias is None else head.norm.bias
                model.token_bias.weight[:, 0] = 0 if head.word_bias is None else head.word_bias
        return model

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        window_lengths: Tensor,
        sentence_ids: Tensor,
        paragraph_ids: Tensor,
        document_ids: Tensor,
        labels: Tensor,
        structure_targets: Tensor,
        order_targets: Tensor,
        boundary_targets: Tensor,
    ) -> HierDocumentPreTrainingOutput:
        """The inputs are described at `HierDocumentPreTrainedModel`. In the targets, -100 stands for none.

        Args:
            labels: (batch, tokens): what each masked token was.
            structure_targets: (batch, sentences): 0 opens a paragraph, 1 continues it, 2 closes it.
            order_targets: (batch, sentences): each sentence's place before the shuffle.
            boundary_targets: (batch, sentences): 1 where a section starts, else 0.
        """
        means, tokens = self.read_windows(
            input_ids, window_lengths, sentence_ids, paragraph_ids.shape[1], keep_tokens=True
        )
        assert tokens is not None
        levels = self.read_levels(means, paragraph_ids, document_ids, sentence_ids)
        logits = self.sentence_head(self.dropout(levels.sentences))

        rows, places = (labels != NO_TARGET).nonzero(as_tuple=True)
        owners = rows, sentence_ids[rows, places]
        seen = [tokens[rows, places], levels.sentences[owners], levels.paragraphs[owners], levels.document[rows]]
        token_logits = nn.functional.linear(
            self.token_head(torch.cat(seen, dim=-1)), self.get_input_embeddings().weight, self.token_bias.weight[:, 0]
        )

        terms = {
            "masked_tokens": cross_entropy(token_logits, labels[rows, places]),
            "structure": cross_entropy(logits[..., :3], structure_targets),
            "boundary": binary_cross_entropy(logits[..., 3], boundary_targets),
            "ordering": binary_cross_entropy(logits[:, :, None, 4] - logits[:, None, :, 4], _pairs(order_targets)),
        }
        return HierDocumentPreTrainingOutput(total_loss(terms), logits, terms)

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        targets = {
            "masked_tokens": batch["labels"],
            "structure": batch["structure_targets"],
            "boundary": batch["boundary_targets"],
            "ordering": _pairs(batch["order_targets"]),
        }
        return {term: (values != NO_TARGET).sum() for term, values in targets.items()}


def _pairs(order: Tensor) -> Tensor:
    """(batch, sentences, sentences): 1 where the first of two shuffled sentences stood after the second."""
    first, second = order[:, :, None], order[:, None, :]
    return (first > second).long().masked_fill((first == second) | (first.minimum(second) < 0), NO_TARGET)
