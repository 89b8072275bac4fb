"""The conversation GNN: a graph over each message's tokens, attention across messages, and a graph over messages.

A batch is read as one run of messages, a bounded block at a time, and each block leaves the state that the next one
needs. A long log, a batch of short ones and a live conversation so take the same path.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput
from typing_extensions import Self

from ..common.backbones import load_backbone, load_backbone_config
from ..common.base_model import HierModel
from ..common.losses import NO_TARGET, total_loss
from ..common.padding import mask_of_lengths, runs_within, spread
from .configuration_conversation_gnn import ConversationGNNConfig
from .cross_attention import CrossMessageAttention
from .graph_layers import GraphAttentionLayer, MessagePooling, TokenEncoder
from .heads import HEADS, ReferenceHead, RelevanceScorer
from .objectives import contrastive_loss, draw_examples, ranking_loss, reference_loss, relevance_loss, triplet_loss
from .pipeline_conversation_gnn import ContextRankingPipeline
from .processing_conversation_gnn import NUM_POSITIONS, ConversationGNNProcessor
from .schedule import scheduled
from .turns import Kind


@dataclass
class GraphState:
    """What the last `window` messages leave for the next ones, by name: rows for each message, or for each token."""

    messages: dict[str, Tensor] = field(default_factory=dict)
    tokens: dict[str, Tensor] = field(default_factory=dict)

    def with_messages(self, name: str, rows: Tensor) -> Tensor:
        """Add the new messages' rows, and give them after the remembered ones."""
        self.messages[name] = torch.cat([self.messages.get(name, rows[:0]), rows])
        return self.messages[name]

    def with_tokens(self, name: str, rows: Tensor) -> Tensor:
        self.tokens[name] = torch.cat([self.tokens.get(name, rows[:0]), rows])
        return self.tokens[name]

    def last(self, count: int) -> "GraphState":
        messages = {name: rows[-count:] for name, rows in self.messages.items()}
        num_tokens = int(messages["lengths"].sum())
        return GraphState(messages, {name: rows[-num_tokens:] for name, rows in self.tokens.items()})


class _Messages(NamedTuple):
    """What gives the graphs their shape is held on the CPU, so that no block waits for the device to tell a size."""

    lengths: Tensor
    candidates: Tensor
    edges: Tensor
    known_links: Tensor
    role_ids: Tensor
    position_ids: Tensor
    pair_features: Tensor


@dataclass
class ConversationGNNOutput(ModelOutput):
    """Rows of padding are zero.

    Args:
        loss: The whole objective.
        logits: (batch, messages, window + 1): column `d` scores the message `d` earlier as a parent, and 0 itself.
        loss_terms: The weighted parts of `loss`, by name.
        embeddings: (batch, messages, width), of unit length. A message lies near those it answers.
        token_weights: (batch, tokens): each token's weight in its message's vector.
        reference_logits: (batch, pronouns, classes), where the reference head is trained or has targets.
        state: With `use_cache`, what to pass along with the conversation's next messages.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    embeddings: Tensor | None = None
    token_weights: Tensor | None = None
    reference_logits: Tensor | None = None
    state: GraphState | None = None


class ConversationGNNModel(HierModel):
    """For each message, how relevant each earlier one is, and what its pronouns point to."""

    config: ConversationGNNConfig
    config_class = ConversationGNNConfig
    processor_class = ConversationGNNProcessor
    pipeline_class = ContextRankingPipeline
    auto_classes = ("AutoModel",)

    def __init__(self, config: ConversationGNNConfig, backbone: TokenEncoder | None = None) -> None:
        super().__init__(config, backbone or TokenEncoder(config))
        tokens, width, edge_width = config.token_width, config.message_width, len(config.edge_types) + 2
        if config.cross_attention:
            self.cross_attention = CrossMessageAttention(tokens, config.token_heads, config.dropout)
        self.pooling = MessagePooling(tokens, width)
        self.role_embeddings = nn.Embedding(len(config.roles), width)
        self.position_embeddings = nn.Embedding(NUM_POSITIONS, width)
        self.message_norm = nn.LayerNorm(width)
        self.message_layers = nn.ModuleList(
            GraphAttentionLayer(config, widths, config.message_heads, edge_width)
            for widths in [(width, 2 * width), (2 * width, width)]
        )
        self.scorer = RelevanceScorer(config)
        self.contrastive_head = nn.Linear(width, width)
        self.ranking_head = nn.Linear(width, width)
        self.reference_head = ReferenceHead(config)
        self.register_buffer("head_was_trained", torch.zeros(len(HEADS), dtype=torch.bool))
        self.post_init()

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on the vocabulary of `name`, and with `pretrained_tokens=True` on its token table too."""
        model = cls(cls.config_class.from_settings(text_config=load_backbone_config(name), **config))
        model.scorer.initialize_layers()
        if model.config.pretrained_tokens:
            with torch.no_grad():
                table = load_backbone(name).get_input_embeddings().weight
                table = table - table.mean(0)
                components = (
                    table @ torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, : model.config.token_width]
                )
                model.backbone.token_embeddings.weight[:, : components.shape[1]] = 0.05 * components / components.std()
        return model

    @property
    def trained_heads(self) -> list[str]:
        """Those of "links" and "references" that have seen a target in training."""
        return [head for head, trained in zip(HEADS, self.head_was_trained.tolist(), strict=True) if trained]

    def forward(
        self,
        input_ids: Tensor,
        token_kinds: Tensor,
        message_lengths: Tensor,
        role_ids: Tensor,
        position_ids: Tensor,
        pair_features: Tensor,
        edges: Tensor,
        known_links: Tensor,
        labels: Tensor | None = None,
        threads: Tensor | None = None,
        antecedents: Tensor | None = None,
        temperature: float = 1.0,
        relevance_weight: float = 1.0,
        state: GraphState | None = None,
        use_cache: bool = False,
    ) -> ConversationGNNOutput:
        """
        Args:
            input_ids, token_kinds: (batch, tokens): each conversation's messages end to end.
            message_lengths, role_ids, position_ids: (batch, messages). A length of 0 pads.
            pair_features, edges: (batch, messages, window + 1, features or types), by distance.
            known_links, labels: (batch, messages, window + 1): the links that are given, and those that are targets.
            threads: (batch, messages): the true threads, for drawing negatives.
            antecedents: (batch, pronouns, most): the classes of each pronoun's true antecedents, with -100 for none.
            state: For a batch of one, the `state` that its earlier messages left.
        """
        is_message, is_token = message_lengths > 0, mask_of_lengths(message_lengths.sum(1), input_ids.shape[1])
        state = state or GraphState()
        places = torch.arange(is_message.shape[1], device=is_message.device) + len(state.messages.get("lengths", ()))
        candidates = (torch.arange(edges.shape[2], device=places.device) <= places[:, None]).expand_as(known_links)
        messages = _Messages(
            *(tensor[is_message].cpu() for tensor in (message_lengths, candidates, edges, known_links)),
            *(tensor[is_message] for tensor in (role_ids, position_ids, pair_features)),
        )
        token_ids, kinds = input_ids[is_token], token_kinds[is_token].cpu()
        resolves = self.config.reads_text and (antecedents is not None or "references" in self.trained_heads)

        sizes, blocks = messages.lengths.tolist(), []
        starts = [0, *accumulate(sizes)]
        for first, end in runs_within(sizes, self.config.tokens_per_pass):
            state, span = GraphState(dict(state.messages), dict(state.tokens)), slice(starts[first], starts[end])
            block = _Messages(*(tensor[first:end] for tensor in messages))
            blocks.append(self._read_block(token_ids[span], kinds[span], block, state, resolves))
            state = state.last(self.config.window)
        read = {name: torch.cat([block[name] for block in blocks]) for name in blocks[0]}
        logits = read["logits"] / temperature

        outputs: dict[str, Any] = {"logits": spread(logits, is_message), "state": state if use_cache else None}
        if self.config.reads_text:
            read["embeddings"] = functional.normalize(self.contrastive_head(read["vectors"]).float(), dim=-1)
            outputs["embeddings"] = spread(read["embeddings"], is_message)
            outputs["token_weights"] = spread(read["token_weights"], is_token)
        terms = {}
        if labels is not None:
            links = (labels & ~known_links.any(-1, keepdim=True))[is_message]
            terms["relevance"] = relevance_weight * relevance_loss(logits, links)
            self._note_training("links", links.any())
            if self.config.reads_text and threads is not None:
                terms |= self._message_losses(read, links, threads[is_message], candidates[is_message])
        if resolves:
            counts = ((token_kinds == Kind.PRONOUN) & is_token).sum(1)
            is_pronoun = mask_of_lengths(counts, int(counts.max()) if antecedents is None else antecedents.shape[1])
            outputs["reference_logits"] = spread(read["references"], is_pronoun)
            if antecedents is not None:
                unweighted = reference_loss(read["references"], antecedents[is_pronoun])
                terms["reference"] = self.config.reference_weight * unweighted
                self._note_training("references", (antecedents != NO_TARGET).any())
        return ConversationGNNOutput(loss=total_loss(terms), loss_terms=terms or None, **outputs)

    def _read_block(
        self, token_ids: Tensor, kinds: Tensor, block: _Messages, state: GraphState, resolves: bool
    ) -> dict[str, Tensor]:
        """One step for each stage of the model. `state` gains the block's rows."""
        lengths = state.with_messages("lengths", block.lengths)
        if not self.config.reads_text:
            return {"logits": self.scorer(None, block.pair_features, block.candidates)}

        tokens = self.backbone(token_ids, kinds, block.lengths, block.role_ids)
        if self.config.cross_attention:
            keys_values = state.with_tokens("keys_values", self.cross_attention.key_value(tokens))
            tokens = self.cross_attention(tokens, keys_values, lengths, block.candidates, block.known_links)
        vectors, token_weights = self.pooling(tokens, block.lengths)
        vectors = self.message_norm(
            vectors + self.role_embeddings(block.role_ids) + self.position_embeddings(block.position_ids)
        )

        past = len(lengths) - len(block.lengths)
        edge_index, edge_features = (part.to(vectors.device) for part in _message_graph(block, past))
        for depth, layer in enumerate(self.message_layers):
            nodes = state.with_messages(f"layer {depth}", vectors)
            vectors = layer(nodes, edge_index, edge_features.to(nodes.dtype), past)
        logits = self.scorer(state.with_messages("vectors", vectors), block.pair_features, block.candidates)

        read = {"logits": logits, "vectors": vectors, "token_weights": token_weights}
        if resolves:
            tokens, kinds = state.with_tokens("tokens", tokens), state.with_tokens("kinds", kinds)
            read["references"] = self.reference_head(tokens, kinds, lengths, block.candidates.sum(1) - 1)
        return read

    def _message_losses(
        self, read: dict[str, Tensor], links: Tensor, threads: Tensor, candidates: Tensor
    ) -> dict[str, Tensor]:
        config = self.config
        generator = None if self.training else torch.Generator().manual_seed(0)
        anchors, parents, negatives, holds = draw_examples(links, threads, candidates, config.negatives, generator)

        def against_others(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            left, right = left[anchors].float(), right.float()
            return (left * right[parents]).sum(-1), (left[:, None] * right[negatives]).sum(-1), holds

        cosines = against_others(read["embeddings"], read["embeddings"])
        ranks = against_others(self.ranking_head(read["vectors"]) / config.message_width**0.5, read["vectors"])
        return {
            "contrastive": config.contrastive_weight * contrastive_loss(*cosines),
            "ranking": config.ranking_weight * ranking_loss(*ranks),
            "triplet": config.triplet_weight * triplet_loss(*cosines),
        }

    def _note_training(self, head: str, has_targets: Tensor) -> None:
        if self.training:
            self.head_was_trained[HEADS.index(head)] |= has_targets

    def schedule_batch(self, batch: Mapping[str, Any], progress: float) -> Mapping[str, Any]:
        return scheduled(batch, self.config, progress)

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        linked = batch["labels"].any(-1).sum()
        pronouns = (batch["antecedents"] != NO_TARGET).any(-1).sum() if "antecedents" in batch else linked * 0
        return {"relevance": linked, "reference": pronouns}


def _message_graph(block: _Messages, past: int) -> tuple[Tensor, Tensor]:
    """The edges into the new messages, self-loops included; and for each, its types, if it is known, and its length."""
    types = torch.cat([block.edges, block.known_links[..., None]], dim=-1)
    joined = functional.pad(types[:, 1:].any(-1), (1, 0), value=True) & block.candidates
    targets, distances = joined.nonzero(as_tuple=True)
    features = torch.cat([types[joined].float(), distances[:, None].float().log1p()], dim=-1)
    return torch.stack([targets + past - distances, targets]), features
