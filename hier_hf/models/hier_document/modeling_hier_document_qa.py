"""Answering a question from several texts: a span, yes or no, and the sentences that support it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput
from typing_extensions import Self

from ..common.backbones import load_span_head
from ..common.classification import (
    IMPOSSIBLE,
    NO_TARGET,
    binary_cross_entropy,
    label_loss,
    mean_over_targets,
    total_loss,
)
from ..common.errors import InputError
from ..common.forward_options import with_usual_options
from ..common.questions import ANSWER_TYPES
from .configuration_hier_document import HierDocumentConfig
from .hierarchy import HierDocumentPreTrainedModel, group_sizes, of_members
from .pipeline_hier_document_qa import MultihopQuestionAnsweringPipeline
from .processing_hier_document_qa import HierDocumentQuestionProcessor

# About one sentence in sixteen supports the answer, so the mean over sentences is small beside the span's loss.
_SUPPORT_WEIGHT = 10.0
# Brings a share to the size of a span's logit, so that its one weight learns as fast as the others.
_SHARE_SCALE = 10.0
_SURE = 3.0
# The window in which the stock models for SQuAD were trained.
_BASE_WINDOW = 384


@dataclass
class HierDocumentAnswerOutput(ModelOutput):
    """The output of `HierDocumentForQuestionAnswering`.

    Args:
        loss: The whole objective.
        logits: (batch, 3): whether the answer is a span, "yes" or "no".
        loss_terms: The parts of `loss`: "answer_type", "span", "support" and "answerable".
        start_logits: (batch, tokens), for the span's first token.
        end_logits: (batch, tokens), for its last.
        support_logits: (batch, sentences). A context's title counts as its first sentence.
        answerable_logits: (batch,): whether the contexts hold an answer, from a model that `can_abstain`.
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    start_logits: Tensor | None = None
    end_logits: Tensor | None = None
    support_logits: Tensor | None = None
    answerable_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class HierDocumentForQuestionAnswering(HierDocumentPreTrainedModel):
    """An answer and its supporting sentences, from any number of contexts."""

    processor_class = HierDocumentQuestionProcessor
    pipeline_class = MultihopQuestionAnsweringPipeline
    auto_classes = ("AutoModel", "AutoModelForQuestionAnswering")

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        config.problem_type, config.id2label = None, dict(enumerate(ANSWER_TYPES))
        super().__init__(config, backbone)
        self.type_head = nn.Linear(self.width, len(ANSWER_TYPES))
        self.support_head = nn.Linear(2 * self.width, 1)
        # A softmax over tokens takes no notice of a bias.
        self.span_head = nn.Linear(self.width, 2, bias=False)
        self.span_sentence_head = nn.Linear(2 * self.width, 2, bias=False)
        if config.reader == "joined":
            self.support_signals = nn.Linear(2, 1, bias=False)
        elif config.can_abstain:
            raise InputError('can_abstain needs a model with reader="joined". Leave it out.')
        if config.can_abstain:
            self.answerable_head = nn.Linear(4, 1)
        self.has_null_span = config.can_abstain and config.null_span
        if self.has_null_span:
            self.verdict_head = nn.Linear(2 * self.width, len(ANSWER_TYPES) + 1, bias=False)
        self.post_init()

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on the encoder `name`.

        Where the checkpoint answers questions already, the model starts with its span head, and so its answers.
        """
        head = load_span_head(name) if config.get("reader", "joined") == "joined" else None
        model = super().from_backbone(name, **({"window_tokens": _BASE_WINDOW} if head else {}) | config)
        if head:
            with torch.no_grad():
                model.span_head.weight.copy_(head.weight)
                for layer in (model.span_sentence_head, model.type_head, model.support_head):
                    layer.weight.zero_()
                model.type_head.bias[ANSWER_TYPES.index("span")] = _SURE
                model.support_head.bias.fill_(-_SURE)
                if model.has_null_span:
                    model.verdict_head.weight.zero_()
                    model.answerable_head.weight.copy_(torch.eye(4)[:1])
                    model.answerable_head.bias.fill_(_SURE)
        return model

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        window_lengths: Tensor,
        sentence_ids: Tensor,
        paragraph_ids: Tensor,
        document_ids: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        answer_starts: Tensor | None = None,
        answer_ends: Tensor | None = None,
        support_targets: Tensor | None = None,
        word_shares: Tensor | None = None,
        answerable: Tensor | None = None,
    ) -> HierDocumentAnswerOutput:
        """The inputs are described at `HierDocumentPreTrainedModel`. In the targets, -100 stands for none.

        Args:
            token_type_ids: (batch, tokens), which part the question from the context in each window.
            labels: (batch,): the type of the answer.
            answer_starts: (batch, mentions): the first token of each mention of the answer. Any of them is right.
            answer_ends: (batch, mentions): their last tokens.
            support_targets: (batch, sentences): 1 for a supporting fact, else 0.
            word_shares: (batch, sentences, 2): the share of the question's words in each sentence, and in all of them.
            answerable: (batch,): 1 where the contexts hold the answer, else 0.
        """
        means, tokens = self.read_windows(
            input_ids, window_lengths, sentence_ids, paragraph_ids.shape[1], token_type_ids, keep_tokens=True
        )
        assert tokens is not None
        levels = self.read_levels(means, paragraph_ids, document_ids, sentence_ids)
        sentences = self.dropout(torch.cat([levels.sentences, levels.paragraphs], dim=-1))

        # The first token has the question before it, and the question's form tells a yes or no from a span.
        logits = self.type_head(self.dropout(levels.document + tokens[:, 0] * (self.config.reader == "joined")))
        support_logits = self.support_head(sentences).squeeze(-1)
        span_logits = self.span_head(tokens) + of_members(self.span_sentence_head(sentences), sentence_ids)
        if self.has_null_span:
            firsts = of_members(tokens, _first_tokens(window_lengths, input_ids.shape[1]))
            span_logits = span_logits - self.span_head(firsts)
        start_logits, end_logits = span_logits.float().masked_fill(sentence_ids[..., None] < 0, IMPOSSIBLE).unbind(-1)

        answerable_logits = None
        if word_shares is not None:
            starts = group_sizes(sentence_ids, paragraph_ids.shape[1], start_logits.detach().softmax(-1))
            signals = _SHARE_SCALE * torch.stack([word_shares[..., 0], starts], dim=-1).to(self.dtype)
            support_logits = support_logits + self.support_signals(signals).squeeze(-1)
        if word_shares is not None and self.config.can_abstain:
            support = support_logits.masked_fill(paragraph_ids < 0, IMPOSSIBLE)
            answerable_logits = self._answerable(start_logits, end_logits, support, word_shares)
        if self.has_null_span and answerable_logits is not None:
            around = torch.cat([firsts, of_members(means, sentence_ids)], dim=-1)
            pointed_at = torch.einsum("bt,btw->bw", start_logits.detach().softmax(-1).to(around.dtype), around)
            verdict = self.verdict_head(self.dropout(pointed_at))
            logits, answerable_logits = logits + verdict[:, :-1], answerable_logits + verdict[:, -1]

        terms = {}
        if labels is not None:
            terms["answer_type"] = label_loss(logits, labels, self.config)
        if answer_starts is not None and answer_ends is not None:
            terms["span"] = _span_loss(start_logits, end_logits, answer_starts, answer_ends)
        if support_targets is not None:
            terms["support"] = _SUPPORT_WEIGHT * binary_cross_entropy(support_logits, support_targets)
        if answerable is not None and answerable_logits is not None:
            terms["answerable"] = binary_cross_entropy(answerable_logits, answerable)
        return HierDocumentAnswerOutput(
            total_loss(terms), logits, terms or None, start_logits, end_logits, support_logits, answerable_logits
        )

    def _answerable(self, starts: Tensor, ends: Tensor, support: Tensor, word_shares: Tensor) -> Tensor:
        """From how good the best matches are, which does not depend on the topic."""
        best_shares = _SHARE_SCALE * (word_shares.amax(1) - 0.5)
        best = torch.stack([(starts.amax(1) + ends.amax(1)) / 2 - _SURE, support.amax(1).float()], dim=-1)
        return self.answerable_head(torch.cat([best, best_shares], dim=-1).to(self.dtype)).squeeze(-1)

    def needs_labels(self, inputs: Mapping[str, Any]) -> bool:
        return inputs.get("support_targets") is not None

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        targets = {"answer_type": "labels", "support": "support_targets"}
        if self.config.can_abstain:
            targets["answerable"] = "answerable"
        counts = {term: (batch[name] != NO_TARGET).sum() for term, name in targets.items()}
        return {**counts, "span": (batch["answer_starts"][:, 0] != NO_TARGET).sum()}


def _first_tokens(window_lengths: Tensor, num_tokens: int) -> Tensor:
    """(batch, tokens): the place at which each token's window starts."""
    starts = (window_lengths.cumsum(1) - window_lengths).masked_fill(window_lengths == 0, 0)
    return starts.new_zeros(len(starts), num_tokens).scatter(1, starts, starts).cummax(1).values


def _span_loss(start_logits: Tensor, end_logits: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Half the negative log of the probability of all the answer's mentions together."""
    of_starts = start_logits.log_softmax(-1).gather(1, starts.clamp(min=0))
    of_ends = end_logits.log_softmax(-1).gather(1, ends.clamp(min=0))
    mentions = (of_starts + of_ends).masked_fill(starts == NO_TARGET, IMPOSSIBLE)
    return mean_over_targets(-mentions.logsumexp(1) / 2, starts[:, 0])
