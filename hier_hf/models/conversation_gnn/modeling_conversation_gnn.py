"""The conversation GNN: a graph over each message's tokens, attention across messages, and a graph over messages.

A batch is read as one run of messages, a bounded block at a time, and each block leaves the state that the next one
needs. A long log, a batch of short ones and a live conversation so take the same path.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput
from typing_extensions import Self

from ..common.backbones import load_backbone, load_backbone_config
from ..common.base_model import HierModel
from ..common.classification import NO_TARGET, total_loss
from ..common.errors import InputError
from ..common.forward_options import with_usual_options
from ..common.tensors import mask_of_lengths, runs_within, spread
from .configuration_conversation_gnn import ConversationGNNConfig
from .graph import (
    CrossMessageAttention,
    GraphAttentionLayer,
    GraphState,
    MessagePooling,
    PretrainedTokens,
    TokenEncoder,
    message_graph,
)
from .objectives import message_losses, reference_loss, relevance_loss, scheduled, thread_loss
from .pipeline_conversation_gnn import ContextRankingPipeline
from .processing_conversation_gnn import NUM_POSITIONS, ConversationGNNProcessor
from .scorers import HEADS, GatedScorer, MessageText, ReferenceHead, RelevanceScorer
from .turns import Kind

_BY_MESSAGE = ("embeddings", "relevance", "ranking", "meanings")
# The earlier stages learn to stand alone too: threads are drawn from the second, and a message may stop at the first.
_STAGE_WEIGHTS = {"feature_logits": 0.25, "draft_logits": 0.5}


class _Messages(NamedTuple):
    """What gives the graphs their shape is held on the CPU, so that no block waits for the device to tell a size."""

    lengths: Tensor
    candidates: Tensor
    edges: Tensor
    known_links: Tensor
    role_ids: Tensor
    position_ids: Tensor
    pair_features: Tensor


class _Tokens(NamedTuple):
    ids: Tensor
    kinds: Tensor
    head_offsets: Tensor


@dataclass
class ConversationGNNOutput(ModelOutput):
    """The output of `ConversationGNNModel`. Rows of padding are zero.

    Args:
        loss: The whole objective.
        logits: (batch, messages, window + 1): column `d` scores the message `d` earlier as a parent, and 0 itself.
        loss_terms: The weighted parts of `loss`, by name.
        embeddings: (batch, messages, width), of unit length. A message lies near those it answers.
        token_weights: (batch, tokens): each token's weight in its message's vector.
        reference_logits: (batch, pronouns, classes), where the reference head is trained or has targets.
        state: With `use_cache`, what to pass along with the conversation's next messages.
        relevance: As `logits`, from 0 to 1: the sigmoid of the log-odds that the two messages share a thread.
        ranking: As `logits`: the columns in order, the best parent first.
        meanings: (batch, messages, backbone's width), of unit length: each message alone, by a pretrained encoder.
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    embeddings: Tensor | None = None
    token_weights: Tensor | None = None
    reference_logits: Tensor | None = None
    state: GraphState | None = None
    relevance: Tensor | None = None
    ranking: Tensor | None = None
    meanings: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class ConversationGNNModel(HierModel):
    """For each message, how relevant each earlier one is, and what its pronouns point to."""

    config: ConversationGNNConfig
    config_class = ConversationGNNConfig
    processor_class = ConversationGNNProcessor
    pipeline_class = ContextRankingPipeline
    auto_classes = ("AutoModel",)

    def __init__(self, config: ConversationGNNConfig, backbone: nn.Module | None = None) -> None:
        if config.exit_confidence and config.scorer != "gated":
            raise InputError('exit_confidence needs a model that was trained with scorer="gated". Leave it out.')
        is_pretrained = config.message_encoder == "pretrained"
        super().__init__(config, backbone or (None if is_pretrained else TokenEncoder(config)))
        tokens, width, edge_width = config.token_width, config.message_width, len(config.edge_types) + 2
        if is_pretrained:
            self.pretrained_tokens = PretrainedTokens(config)
        if config.cross_attention:
            self.cross_attention = CrossMessageAttention(tokens, config.token_heads, config.dropout)
        self.pooling = MessagePooling(tokens, width)
        self.role_embeddings = nn.Embedding(len(config.roles), width)
        self.position_embeddings = nn.Embedding(NUM_POSITIONS, width)
        if config.scorer == "gated":
            self.place_embeddings = nn.Embedding(config.window + 1, width)
        self.message_norm = nn.LayerNorm(width)
        self.message_layers = nn.ModuleList(
            GraphAttentionLayer(config, widths, config.message_heads, edge_width)
            for widths in [(width, 2 * width), (2 * width, width)]
        )
        self.scorer = GatedScorer(config) if config.scorer == "gated" else RelevanceScorer(config)
        self.contrastive_head = nn.Linear(width, width)
        self.ranking_head = nn.Linear(width, width)
        self.reference_head = ReferenceHead(config)
        self.register_buffer("head_was_trained", torch.zeros(len(HEADS), dtype=torch.bool))
        self.post_init()

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on the vocabulary of `name`, and with `pretrained_tokens=True` on its token table too.

        With `message_encoder="pretrained"`, the whole of `name` reads the messages.
        """
        if config.get("message_encoder") == "pretrained":
            model = super().from_backbone(name, **config)
        else:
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

    @with_usual_options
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
        *,
        head_offsets: Tensor | None = None,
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
            head_offsets: (batch, tokens): how far from each token its head in a dependency parse lies; 0 for none.
        """
        is_message, is_token = message_lengths > 0, mask_of_lengths(message_lengths.sum(1), input_ids.shape[1])
        state = state or GraphState()
        places = torch.arange(is_message.shape[1], device=is_message.device) + len(state.messages.get("lengths", ()))
        candidates = (torch.arange(edges.shape[2], device=places.device) <= places[:, None]).expand_as(known_links)
        messages = _Messages(
            *(tensor[is_message].cpu() for tensor in (message_lengths, candidates, edges, known_links)),
            *(tensor[is_message] for tensor in (role_ids, position_ids, pair_features)),
        )
        head_offsets = torch.zeros_like(input_ids) if head_offsets is None else head_offsets
        tokens = _Tokens(input_ids[is_token], token_kinds[is_token].cpu(), head_offsets[is_token].cpu())
        resolves = self.config.reads_text and (antecedents is not None or "references" in self.trained_heads)

        sizes, blocks = messages.lengths.tolist(), []
        starts = [0, *accumulate(sizes)]
        for first, end in runs_within(sizes, self.config.tokens_per_pass):
            state, span = GraphState(dict(state.messages), dict(state.tokens)), slice(starts[first], starts[end])
            block = _Messages(*(tensor[first:end] for tensor in messages))
            blocks.append(self._read_block(_Tokens(*(tensor[span] for tensor in tokens)), block, state, resolves))
            state = state.last(self.config.window)
        read = {name: torch.cat([block[name] for block in blocks]) for name in blocks[0]}
        logits = read["logits"] / temperature

        outputs: dict[str, Any] = {"logits": spread(logits, is_message), "state": state if use_cache else None}
        read["ranking"] = logits.argsort(dim=-1, descending=True, stable=True)
        outputs |= {name: spread(read[name], is_message) for name in _BY_MESSAGE if name in read}
        if self.config.reads_text:
            outputs["token_weights"] = spread(read["token_weights"], is_token)
        terms = {}
        if labels is not None:
            links = (labels & ~known_links.any(-1, keepdim=True))[is_message]
            terms["relevance"] = relevance_weight * relevance_loss(logits, links)
            self._note_training("links", links.any())
            if threads is not None:
                counts = is_message.sum(1, keepdim=True)
                first_messages = (threads + counts.cumsum(0) - counts)[is_message]
                terms |= self._further_losses(read, links, first_messages, candidates[is_message])
        if resolves:
            counts = ((token_kinds == Kind.PRONOUN) & is_token).sum(1)
            is_pronoun = mask_of_lengths(counts, int(counts.max()) if antecedents is None else antecedents.shape[1])
            outputs["reference_logits"] = spread(read["references"], is_pronoun)
            if antecedents is not None:
                unweighted = reference_loss(read["references"], antecedents[is_pronoun])
                terms["reference"] = self.config.reference_weight * unweighted
                self._note_training("references", (antecedents != NO_TARGET).any())
        return ConversationGNNOutput(loss=total_loss(terms), loss_terms=terms or None, **outputs)

    def _read_block(self, tokens: _Tokens, block: _Messages, state: GraphState, resolves: bool) -> dict[str, Tensor]:
        """One step for each stage of the model. `state` gains the block's rows."""
        lengths = state.with_messages("lengths", block.lengths)
        if not self.config.reads_text:
            return self._score(None, block, state)

        read = {}
        if self.config.message_encoder == "pretrained":
            states, read["meanings"] = self.pretrained_tokens(self.backbone, tokens.ids, tokens.kinds, block.lengths)
        else:
            states = self.backbone(tokens.ids, tokens.kinds, block.lengths, block.role_ids, tokens.head_offsets)
        if self.config.cross_attention:
            keys_values = state.with_tokens("keys_values", self.cross_attention.key_value(states))
            states = self.cross_attention(states, keys_values, lengths, block.candidates, block.known_links)
        vectors, read["token_weights"] = self.pooling(states, block.lengths)
        vectors = read["vectors"] = self._read_graph(vectors, block, state)
        read["queries"] = self.ranking_head(vectors)
        read["embeddings"] = functional.normalize(self.contrastive_head(vectors).float(), dim=-1)

        if resolves:
            states, kinds = state.with_tokens("tokens", states), state.with_tokens("kinds", tokens.kinds)
            read["references"] = self.reference_head(states, kinds, lengths, block.candidates.sum(1) - 1)
        meanings = state.with_messages("meanings", read.get("meanings", read["embeddings"]))
        return read | self._score(
            MessageText(read["queries"], state.with_messages("vectors", vectors), meanings), block, state
        )

    def _read_graph(self, vectors: Tensor, block: _Messages, state: GraphState) -> Tensor:
        """Each message gains its role and its position, and then attends along its edges."""
        vectors = vectors + self.role_embeddings(block.role_ids) + self.position_embeddings(block.position_ids)
        if self.config.scorer == "gated":  # Places past the window are alike, so a log's length changes nothing.
            vectors = vectors + self.place_embeddings(block.candidates.sum(1).to(vectors.device) - 1)
        vectors = self.message_norm(vectors)
        past = len(state.messages["lengths"]) - len(vectors)
        graph = message_graph(block.edges, block.known_links, block.candidates, past)
        edge_index, edge_features = (part.to(vectors.device) for part in graph)
        for depth, layer in enumerate(self.message_layers):
            nodes = state.with_messages(f"layer {depth}", vectors)
            vectors = layer(nodes, edge_index, edge_features.to(nodes.dtype), past)
        return vectors

    def _score(self, text: MessageText | None, block: _Messages, state: GraphState) -> dict[str, Tensor]:
        if self.config.scorer == "joint":
            return {"logits": self.scorer(text and text.vectors, block.pair_features, block.candidates)}
        scores = self.scorer(text, block.pair_features, block.candidates, block.known_links, state)
        return {**scores, "relevance": scores["thread_logits"].sigmoid()}

    def _further_losses(
        self, read: dict[str, Tensor], links: Tensor, threads: Tensor, candidates: Tensor
    ) -> dict[str, Tensor]:
        config, terms = self.config, dict[str, Tensor]()
        if config.reads_text:
            generator = None if self.training else torch.Generator().manual_seed(0)
            terms |= message_losses(config, read, links, threads, candidates, generator)
        if config.scorer == "gated":
            stages = [weight * relevance_loss(read[stage], links) for stage, weight in _STAGE_WEIGHTS.items()]
            terms["stages"] = torch.stack(stages).sum()
            terms["thread"] = config.thread_weight * thread_loss(read["thread_logits"], links, threads, candidates)
        return terms

    def _note_training(self, head: str, has_targets: Tensor) -> None:
        if self.training:
            self.head_was_trained[HEADS.index(head)] |= has_targets

    def schedule_batch(self, batch: Mapping[str, Any], progress: float) -> Mapping[str, Any]:
        return scheduled(batch, self.config, progress)

    def needs_labels(self, inputs: Mapping[str, Any]) -> bool:
        return inputs.get("threads") is not None

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        linked = batch["labels"].any(-1).sum()
        pronouns = (batch["antecedents"] != NO_TARGET).any(-1).sum() if "antecedents" in batch else linked * 0
        counts = {"relevance": linked, "reference": pronouns}
        if self.config.scorer == "gated":
            counts |= {"stages": linked, "thread": linked}
        return counts
