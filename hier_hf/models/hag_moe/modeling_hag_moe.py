"""HAG-MoE: one encoder pass for a review, and a mixture of experts, grouped by polarity, for each of its aspects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.base_model import HierModel
from ..common.classification import (
    NO_TARGET,
    binary_cross_entropy,
    cross_entropy,
    label_loss,
    log_probability_loss,
    mean_over_targets,
    total_loss,
)
from ..common.forward_options import with_usual_options
from ..common.packing import encode_tokens
from ..common.reviews import POLARITIES
from ..common.tensors import masked_softmax, spread, weighted_sum
from .configuration_hag_moe import HAGMoEConfig
from .experts import NUM_GROUPS, GroupedExperts, GroupExpertRouter, PolarityGroupRouter, balance_loss, expert_overlap
from .fusion import make_fusion
from .heads import CategoryHead, OpinionHead, QuoteHead, SpanTagger, polarity_log_probs
from .pipeline_hag_moe import AspectSentimentPipeline
from .processing_hag_moe import HAGMoEProcessor

# Each aspect takes a copy of its window's states. This many tokens' worth are copied at a time.
_GATHERED_TOKENS = 16_384
# The argument of `forward` that holds the targets of each loss term.
_TARGETS_OF_TERMS = {
    "sentiment": "labels",
    "group": "labels",
    "diversity": "labels",
    "tagging": "aspect_tags",
    "opinion_tagging": "opinion_tags",
    "opinion_implicit": "opinion_implicit",
    "opinion_polarity": "opinion_polarities",
    "opinion_link": "opinion_links",
    "verdict": "verdicts",
    "quote_start": "quote_starts",
    "language": "other_language",
    "category_presence": "category_presence",
    "category_polarity": "category_polarities",
}


@dataclass
class HAGMoEOutput(ModelOutput):
    """The output of `HAGMoEModel`. Rows of padding aspects are zero.

    Args:
        loss: The whole objective.
        logits: (batch, aspects, labels)
        loss_terms: The weighted parts of `loss`, by name.
        tag_logits: (batch, windows, tokens, 3): outside an aspect, at its beginning, inside it.
        opinion_weights: (batch, aspects, tokens), over the aspect's window.
        group_probs: (batch, aspects, 3): negative, neutral, positive.
        expert_probs: (batch, aspects, 3, experts), given the group.
        opinion_tag_logits: (batch, windows, tokens, 3), as `tag_logits`, for opinions.
        implicit_logits: (batch, windows, tokens): that an opinion at this token names no aspect.
        polarity_logits: (batch, windows, tokens, 3): that an opinion at this token is negative, neutral, positive.
        link_logits: (batch, aspects, tokens): that an opinion at this token of the aspect's window is about it.
        verdict_logits: (batch, windows, tokens, 5): that the token's clause gives each of `heads.VERDICTS`.
        quote_start_logits: (batch, windows, tokens): that a quote which holds this token begins with it.
        other_language_logits: (batch,): that the review is not in the model's `language`.
        presence_logits: (batch, categories): that the review speaks of each of `category_names`.
        category_logits: (batch, categories, labels)
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    tag_logits: Tensor | None = None
    opinion_weights: Tensor | None = None
    group_probs: Tensor | None = None
    expert_probs: Tensor | None = None
    opinion_tag_logits: Tensor | None = None
    implicit_logits: Tensor | None = None
    polarity_logits: Tensor | None = None
    link_logits: Tensor | None = None
    verdict_logits: Tensor | None = None
    quote_start_logits: Tensor | None = None
    other_language_logits: Tensor | None = None
    presence_logits: Tensor | None = None
    category_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class HAGMoEModel(HierModel):
    """Sentiment towards each aspect of a review."""

    config: HAGMoEConfig
    config_class = HAGMoEConfig
    processor_class = HAGMoEProcessor
    pipeline_class = AspectSentimentPipeline

    def __init__(self, config: HAGMoEConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        width = config.head_width or config.text_config.hidden_size
        self.projection = nn.Linear(config.text_config.hidden_size, width) if config.head_width else nn.Identity()
        self.opinion_query = nn.Linear(width, width, bias=False)
        self.fusion = make_fusion(config.fusion, width, config.fusion_rank, config.selector_fusions)
        if config.mode == "moe":
            inner_width = config.expert_rank if config.expert_type == "low_rank" else config.expert_width or width // 2
            self.group_router = PolarityGroupRouter(width)
            self.expert_router = GroupExpertRouter(width, config.experts_per_group, config.router_temperature)
            self.experts = GroupedExperts(config.expert_type, NUM_GROUPS, config.experts_per_group, width, inner_width)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(width, config.num_labels)
        self.tagger = SpanTagger(width, config.dropout) if config.find_aspects else None
        self.opinion_head = OpinionHead(width, config.dropout) if config.find_opinions else None
        self.quote_head = QuoteHead(width, config.dropout) if config.find_quotes else None
        self.language_head = nn.Linear(width, 1) if config.language else None
        names = config.category_names
        self.category_head = CategoryHead(width, len(names), config.num_labels, config.dropout) if names else None
        self.post_init()

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        text_mask: Tensor,
        aspect_spans: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        aspect_tags: Tensor | None = None,
        encoder_states: Tensor | None = None,
        output_tags: bool = True,
        opinion_tags: Tensor | None = None,
        opinion_implicit: Tensor | None = None,
        opinion_polarities: Tensor | None = None,
        opinion_links: Tensor | None = None,
        category_presence: Tensor | None = None,
        category_polarities: Tensor | None = None,
        verdicts: Tensor | None = None,
        quote_starts: Tensor | None = None,
        other_language: Tensor | None = None,
    ) -> HAGMoEOutput:
        """
        Args:
            input_ids, attention_mask, token_type_ids: (batch, windows, tokens)
            text_mask: The same shape; 1 on the review's own tokens, 0 on special ones, padding and a second segment.
            aspect_spans: (batch, aspects, 3): the window, first token and end token. -1 pads.
            labels: (batch, aspects), with -100 for none.
            aspect_tags: (batch, windows, tokens), the tagging head's targets, with -100 for none.
            encoder_states: The result of `encode`, where the caller already has it.
            output_tags: Whether the tagging head runs even without `aspect_tags`.
            opinion_tags, opinion_implicit, opinion_polarities, opinion_links: The targets of the four logits of the
                opinion head, in the order of `HAGMoEOutput`, with -100 for none.
            category_presence, category_polarities: (batch, categories), the category head's targets, or -100.
            verdicts, quote_starts, other_language: The targets of the logits of those names, or -100.
        """
        states = self.encode(input_ids, attention_mask, token_type_ids) if encoder_states is None else encoder_states
        is_aspect = aspect_spans[..., 0] >= 0
        h_sentence, h_aspect, h_opinion, opinion_weights, *links = self._read_aspects(states, text_mask, aspect_spans)
        h_final = h_fused = self.dropout(self.build_fusion(h_sentence, h_aspect, h_opinion))

        routing, aux_losses = dict[str, Any](), {}
        if self.config.mode == "moe":
            group_probs = self.route_group(h_fused)
            expert_probs = self.route_expert(self.expert_router.condition(torch.cat([h_fused, h_aspect], dim=-1)))
            h_moe, expert_outputs = self.apply_experts(h_fused, group_probs, expert_probs)
            h_final = self.merge(h_fused, h_moe)
            routing = {"group_probs": spread(group_probs, is_aspect), "expert_probs": spread(expert_probs, is_aspect)}
            if labels is not None:
                aux_losses = self.compute_aux_losses(group_probs, expert_probs, expert_outputs, labels[is_aspect])
        logits = spread(self.classifier(h_final), is_aspect)
        quotes: dict[str, Any] = self.quote_head(states) if self.quote_head else {}
        if quotes:
            logits = logits + self._verdicts_on_aspects(quotes["verdict_logits"], aspect_spans).to(logits.dtype)
        language: Any = None
        if self.language_head:
            shares = text_mask.flatten(1) / text_mask.sum((1, 2)).clamp(min=1)[:, None]
            language = self.language_head(weighted_sum(states.flatten(1, 2), shares)).squeeze(-1)
        tag_logits = self.tagger(states) if self.tagger and (output_tags or aspect_tags is not None) else None
        opinions: dict[str, Any] = (
            {**self.opinion_head(states), "link_logits": spread(links[0], is_aspect)} if self.opinion_head else {}
        )
        presence: Any = None
        by_category: Any = None
        if self.category_head:
            presence, by_category = self.category_head(states.flatten(1, 2), text_mask.flatten(1))

        terms = {}
        if labels is not None:
            gamma = self.config.focal_gamma if self.config.loss == "focal" else 0.0
            terms = {"sentiment": label_loss(logits, labels, self.config, gamma), **aux_losses}
            if tag_logits is not None and aspect_tags is not None:
                terms["tagging"] = self.config.tagging_loss_weight * cross_entropy(tag_logits, aspect_tags)
            if opinions and opinion_tags is not None:
                terms |= self._opinion_losses(
                    opinions, opinion_tags, opinion_implicit, opinion_polarities, opinion_links
                )
        if quotes and verdicts is not None and quote_starts is not None:
            terms["verdict"] = self.config.tagging_loss_weight * cross_entropy(quotes["verdict_logits"], verdicts)
            terms["quote_start"] = self.config.tagging_loss_weight * binary_cross_entropy(
                quotes["quote_start_logits"], quote_starts
            )
        if self.language_head and other_language is not None:
            terms["language"] = binary_cross_entropy(language, other_language)
        if self.category_head and category_presence is not None and category_polarities is not None:
            terms["category_presence"] = binary_cross_entropy(presence, category_presence)
            terms["category_polarity"] = label_loss(by_category, category_polarities, self.config)
        return HAGMoEOutput(
            loss=total_loss(terms),
            logits=logits,
            loss_terms=terms or None,
            tag_logits=tag_logits,
            opinion_weights=spread(opinion_weights, is_aspect),
            presence_logits=presence,
            category_logits=by_category,
            other_language_logits=language,
            **routing,
            **quotes,
            **opinions,
        )

    def encode(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        """The backbone's last layer at the head's width, (batch, windows, tokens, width). Padding is zeros."""
        real = attention_mask.bool()
        lengths = real.sum(-1)
        type_ids = None if token_type_ids is None else token_type_ids[real]
        states = encode_tokens(
            self.backbone, input_ids[real], lengths[lengths > 0], self.config.tokens_per_pass, type_ids
        )
        return spread(self.projection(states), real)

    def _read_aspects(self, states: Tensor, text_mask: Tensor, aspect_spans: Tensor) -> list[Tensor]:
        """The sentence, aspect and opinion vectors of every real aspect, its opinion weights, and any link logits."""
        reviews, slots = (aspect_spans[..., 0] >= 0).nonzero(as_tuple=True)
        places = torch.cat([reviews[:, None], aspect_spans[reviews, slots]], dim=1)
        positions = torch.arange(states.shape[2], device=states.device)
        parts = []
        for chunk in places.split(max(1, _GATHERED_TOKENS // len(positions))):
            review, window, start, end = chunk.unbind(1)
            H = states[review, window]
            aspect_mask = (positions >= start[:, None]) & (positions < end[:, None])
            h_aspect = weighted_sum(H, aspect_mask / (end - start)[:, None])
            opinion = self.compute_opinion(H, aspect_mask, h_aspect, text_mask[review, window])
            links = [self.opinion_head.link(H, h_aspect, start, end)] if self.opinion_head else []
            parts.append((states[review, window, 0], h_aspect, *opinion, *links))
        return [torch.cat(part) for part in zip(*parts, strict=True)]

    def _verdicts_on_aspects(self, verdict_logits: Tensor, aspect_spans: Tensor) -> Tensor:
        """(batch, aspects, labels): the log-probabilities that the quote head gives at each aspect's first token.

        They are added to the classifier's logits, so that an aspect and the clause around it learn from each other.
        """
        window, start, _ = aspect_spans.unbind(-1)
        reviews = torch.arange(len(window), device=window.device)[:, None]
        log_probs = polarity_log_probs(verdict_logits[reviews, window, start]) * (window >= 0)[..., None]
        return log_probs[..., [POLARITIES.index(label) for label in self.config.labels]]

    def compute_opinion(
        self, H: Tensor, aspect_mask: Tensor, h_aspect: Tensor, text_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The opinion vector (aspects, width) and its weights (aspects, tokens) over `H` (aspects, tokens, width).

        Tokens of the aspect, and those outside `text_mask`, get no weight. Where that leaves none, the vector is zero.
        """
        # (W_q H_k) . a is H_k . (W_q^T a). The layer holds W_q^T, and runs once an aspect, not once a token.
        scores = torch.einsum("ntd,nd->nt", H, self.opinion_query(h_aspect)) / H.shape[-1] ** 0.5
        candidates = ~aspect_mask.bool() if text_mask is None else text_mask.bool() & ~aspect_mask.bool()
        weights = masked_softmax(scores, candidates)
        return weighted_sum(H, weights), weights

    def build_fusion(self, h_sentence: Tensor, h_aspect: Tensor, h_opinion: Tensor) -> Tensor:
        """One vector (aspects, width) from three."""
        return self.fusion(h_sentence, h_aspect, h_opinion)

    def route_group(self, h_fused: Tensor) -> Tensor:
        """The probability of each polarity's group, (aspects, 3)."""
        return self.group_router(h_fused)

    def route_expert(self, h_cond: Tensor, group_id: int | None = None) -> Tensor:
        """Each expert's probability given its group: (aspects, 3, experts), or (aspects, experts) for one group."""
        expert_probs = self.expert_router(h_cond)
        return expert_probs if group_id is None else expert_probs[:, group_id]

    def apply_experts(self, h_fused: Tensor, group_probs: Tensor, expert_probs: Tensor) -> tuple[Tensor, Tensor]:
        """The mixture (aspects, width), and each expert's own output (aspects, 3, experts, width)."""
        outputs = self.experts(h_fused)
        return weighted_sum(outputs.flatten(1, 2), (group_probs.unsqueeze(-1) * expert_probs).flatten(1)), outputs

    def merge(self, h_fused: Tensor, h_moe: Tensor) -> Tensor:
        return h_fused + h_moe if self.config.merge == "residual" else h_moe

    def compute_aux_losses(
        self, group_probs: Tensor, expert_probs: Tensor, expert_outputs: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        """The weighted group, balance and diversity terms, for `labels` (aspects,). One of weight 0 is left out."""
        config, terms = self.config, {}
        if config.group_loss_weight:
            by_label = group_probs[:, [POLARITIES.index(label) for label in config.labels]]
            terms["group"] = config.group_loss_weight * log_probability_loss(
                by_label.clamp(min=1e-30).log(), labels, config
            )
        if config.balance_loss_weight:
            terms["balance"] = config.balance_loss_weight * balance_loss(group_probs, expert_probs)
        if config.diversity_loss_weight:
            terms["diversity"] = config.diversity_loss_weight * mean_over_targets(
                expert_overlap(expert_outputs), labels
            )
        return terms

    def _opinion_losses(self, logits: Mapping[str, Tensor], *targets: Any) -> dict[str, Tensor]:
        tags, implicit, polarities, links = targets
        weight = self.config.opinion_loss_weight
        return {
            "opinion_tagging": self.config.tagging_loss_weight * cross_entropy(logits["opinion_tag_logits"], tags),
            "opinion_implicit": weight * binary_cross_entropy(logits["implicit_logits"], implicit),
            "opinion_polarity": weight * cross_entropy(logits["polarity_logits"], polarities),
            "opinion_link": weight * binary_cross_entropy(logits["link_logits"], links),
        }

    def inherited_weights(self, start: Any) -> dict[str, Tensor]:
        stale = () if start.config.category_names == self.config.category_names else ("category_head.",)
        return {key: value for key, value in start.state_dict().items() if not key.startswith(stale)}

    def needs_labels(self, inputs: Mapping[str, Any]) -> bool:
        return inputs.get("aspect_tags") is not None

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {term: (batch[name] != NO_TARGET).sum() for term, name in _TARGETS_OF_TERMS.items() if name in batch}
