"""The hierarchical utterance transformer: an encoder over each utterance, and a sequence model over their vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.base_model import HierModel
from ..common.classification import Classifier, cross_entropy, has_target, label_loss, label_set_loss, total_loss
from ..common.forward_options import with_usual_options
from ..common.packing import encode_texts
from ..common.tensors import AttentionPooling, mask_of_lengths, spread
from .configuration_hier_utterance import HierUtteranceConfig
from .pipeline_hier_utterance import ConversationClassificationPipeline
from .processing_hier_utterance import HierUtteranceProcessor
from .sequence_models import SEQUENCE_MODELS
from .tickets import TurnChoice, count_tickets, outcome_loss, with_no_reason


@dataclass
class HierUtteranceOutput(ModelOutput):
    """The output of `HierUtteranceModel`. Rows of padding are zero. The windows are those of `config.windows`.

    Args:
        loss: The whole objective.
        logits: By layout, (batch, labels), (batch, turns, labels) or (batch, windows, labels).
        loss_terms: The weighted parts of `loss`: "label", and for tickets "outcome" and "reason".
        pooling_weights: (batch, turns), or (batch, windows, turns of a window); none in the utterance layout.
        attentions: (batch, windows, turns of a window, turns of a window), the mean over layers and heads.
        outcome_logits: (batch, turns, outcomes): that the conversation ended so, and that this turn shows it.
        reason_logits: (batch, 1 + turns): that no turn says why they came, and that each one does.
        hidden_states, encoder_attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    pooling_weights: Tensor | None = None
    attentions: Tensor | None = None
    outcome_logits: Tensor | None = None
    reason_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    encoder_attentions: tuple[Tensor, ...] | None = None


class HierUtteranceModel(HierModel):
    """A class for a conversation, for each of its utterances, or for each sliding window."""

    config: HierUtteranceConfig
    config_class = HierUtteranceConfig
    processor_class = HierUtteranceProcessor
    pipeline_class = ConversationClassificationPipeline

    def __init__(self, config: HierUtteranceConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        width, backbone_width = config.sequence_width, config.text_config.hidden_size
        self.projection = nn.Identity() if width == backbone_width else nn.Linear(backbone_width, width)
        self.utterance_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.sequence_model = SEQUENCE_MODELS[config.sequence_model](config)
        if config.layout != "utterance":
            self.attention_pooling = AttentionPooling(width)
        self.pre_classifier = nn.Linear(width, width)
        self.classifier = Classifier(width, config)
        if config.outcomes:
            self.outcome_head = TurnChoice(width, len(config.outcomes), config.dropout)
            self.reason_head = TurnChoice(width, 1, config.dropout)
        self.post_init()

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        utterance_lengths: Tensor,
        speaker_ids: Tensor,
        labels: Tensor | None = None,
        outcomes: Tensor | None = None,
        evidence: Tensor | None = None,
        reasons: Tensor | None = None,
    ) -> HierUtteranceOutput:
        """
        Args:
            input_ids: (batch, tokens): each conversation's utterances end to end, each with its special tokens.
            utterance_lengths: (batch, turns), in tokens. 0 pads.
            speaker_ids: (batch, turns). Any numbers that are equal for the same speaker.
            labels: The shape of the logits without their last dimension, with -100 for none. For several labels,
                ones and zeros in the shape of the logits, with NaN for none.
            outcomes, reasons: (batch,), with -100 for none. A reason is a column of `reason_logits`.
            evidence: (batch, turns): the turns that show the outcome, where those are known.
        """
        is_turn = utterance_lengths > 0
        vectors = self.encode_utterances(input_ids, utterance_lengths)
        members, is_member, is_own, is_window = self._lay_out_windows(is_turn)
        states, attentions = self.read_windows(vectors[members], speaker_ids[is_turn][members], is_member)

        if self.config.layout == "utterance":
            logits, weights = spread(self.classify(states[is_own]), is_turn), None
        elif self.config.layout == "conversation":
            pooled, weights = self.attention_pooling(spread(states[is_own], is_turn), is_turn)
            logits = self.classify(pooled)
        else:
            pooled, weights = self.attention_pooling(states, is_member)
            logits, weights = spread(self.classify(pooled), is_window), spread(weights, is_window)

        loss_of = label_set_loss if self.config.is_multi_label else label_loss
        terms = {} if labels is None else {"label": loss_of(logits, labels, self.config)}
        outcome_logits = reason_logits = None
        if self.config.outcomes:
            outcome_logits, reason_logits = self.choose_turns(spread(states[is_own], is_turn), is_turn)
            if outcomes is not None:
                terms["outcome"] = self.config.ticket_loss_weight * outcome_loss(outcome_logits, outcomes, evidence)
            if reasons is not None:
                terms["reason"] = self.config.ticket_loss_weight * cross_entropy(reason_logits, reasons)
        return HierUtteranceOutput(
            loss=total_loss(terms),
            logits=logits,
            loss_terms=terms or None,
            outcome_logits=outcome_logits,
            reason_logits=reason_logits,
            pooling_weights=weights,
            attentions=None if attentions is None else spread(attentions, is_window),
        )

    def encode_utterances(self, input_ids: Tensor, utterance_lengths: Tensor) -> Tensor:
        """One vector for each real utterance of the batch, (utterances, width). Each is encoded once, unpadded."""
        token_ids = input_ids[mask_of_lengths(utterance_lengths.sum(1), input_ids.shape[1])]
        lengths = utterance_lengths[utterance_lengths > 0]
        vectors = encode_texts(self.backbone, token_ids, lengths, self.config.tokens_per_pass, self.config.pooling)
        return self.dropout(self.utterance_norm(self.projection(vectors)))

    def read_windows(self, vectors: Tensor, speaker_ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        """The sequence model over `vectors` (windows, turns, width), a bounded number of windows at a time."""
        count = max(1, self.config.tokens_per_pass // mask.shape[1])
        parts = map(self.sequence_model, vectors.split(count), speaker_ids.split(count), mask.split(count))
        states, attentions = zip(*parts, strict=True)
        return torch.cat(states), None if attentions[0] is None else torch.cat(attentions)

    def classify(self, states: Tensor) -> Tensor:
        return self.classifier(self.dropout(nn.functional.gelu(self.pre_classifier(states))))

    def choose_turns(self, states: Tensor, is_turn: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the outcome, which knows how near the end each turn is, and those of the reason."""
        before = is_turn.cumsum(1) - 1
        outcome_logits = self.outcome_head(states, before[:, -1:] - before, is_turn)
        return outcome_logits, with_no_reason(self.reason_head(states, before, is_turn))

    def _lay_out_windows(self, is_turn: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For all windows of the batch, as (windows, turns of a window): the index of each member among the real
        utterances, whether it is real, and whether the window answers for it. Last, (batch, windows): which exist.
        """
        turns = is_turn.sum(1)
        plans = [self.config.windows(count) for count in turns.tolist()]
        counts = turns.new_tensor([len(plan) for plan in plans])
        start, end, own_start, own_end = turns.new_tensor([window for plan in plans for window in plan]).T[..., None]
        size = max(window.end - window.start for plan in plans for window in plan)

        places = start + torch.arange(size, device=turns.device)
        members = places.minimum(end - 1) + (turns.cumsum(0) - turns).repeat_interleave(counts)[:, None]
        is_window = mask_of_lengths(counts, len(self.config.windows(is_turn.shape[1])))
        return members, places < end, (places >= own_start) & (places < own_end), is_window

    @property
    def reads_first_token(self) -> bool:
        return self.config.pooling == "cls"

    def inner_states(self, inputs: Mapping[str, Any], with_attentions: bool) -> dict[str, Any]:
        """The name `attentions` is taken by the attention between turns."""
        states = super().inner_states(inputs, with_attentions)
        return {"hidden_states": states["hidden_states"], "encoder_attentions": states["attentions"]}

    def inherited_weights(self, start: Any) -> dict[str, Tensor]:
        """An outcome that both models have keeps its weights. A new one starts from the mean of the old ones."""
        weights, old = super().inherited_weights(start), start.config.outcomes
        for key in weights.keys() & {"outcome_head.classes.weight", "outcome_head.classes.bias"}:
            rows = torch.cat([weights[key], weights[key].mean(0, keepdim=True)])
            weights[key] = rows[[old.index(name) if name in old else -1 for name in self.config.outcomes]]
        return weights

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"label": has_target(batch["labels"]).sum(), **(count_tickets(batch) if self.config.outcomes else {})}
