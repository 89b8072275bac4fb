"""Graph attention over tokens and over messages, and the pooling from one level to the other."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_layers import GradientCheckpointingLayer

from ..common.errors import InputError
from ..common.padding import mask_of_lengths, positions_in_runs, spread
from ..common.pooling import masked_softmax, segment_mean
from .configuration_conversation_gnn import ConversationGNNConfig
from .turns import Kind

_TOKEN_POSITIONS = 512


class GraphAttentionLayer(GradientCheckpointingLayer):
    """torch-geometric's `GATConv`; then its heads are concatenated, projected, added to the residual and normalised."""

    def __init__(
        self, config: ConversationGNNConfig, widths: tuple[int, int], num_heads: int, edge_width: int | None
    ) -> None:
        super().__init__()
        head_width = config.head_width or widths[1]
        self.attention = _gat_conv()(widths[0], head_width, num_heads, add_self_loops=False, edge_dim=edge_width)
        self.project = nn.Linear(num_heads * head_width, widths[1])
        self.residual = nn.Identity() if widths[0] == widths[1] else nn.Linear(*widths, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(widths[1])

    def forward(self, nodes: Tensor, edge_index: Tensor, edge_features: Tensor | None = None, first: int = 0) -> Tensor:
        """New states for the nodes from `first` on. The second row of `edge_index` counts from there."""
        gathered = self.attention((nodes, nodes[first:]) if first else nodes, edge_index, edge_features)
        return self.norm(self.residual(nodes[first:]) + self.dropout(self.project(functional.elu(gathered))))


def _gat_conv() -> Any:
    try:
        from torch_geometric.nn import GATConv
    except ImportError:
        raise InputError("the conversation GNN needs torch-geometric. Run: pip install torch-geometric") from None
    return GATConv


def message_graph(edges: Tensor, known_links: Tensor, candidates: Tensor, past: int) -> tuple[Tensor, Tensor]:
    """The edges into the new messages, self-loops included; and for each, its types, if it is known, and its length."""
    types = torch.cat([edges, known_links[..., None]], dim=-1)
    joined = functional.pad(types[:, 1:].any(-1), (1, 0), value=True) & candidates
    targets, distances = joined.nonzero(as_tuple=True)
    features = torch.cat([types[joined].float(), distances[:, None].float().log1p()], dim=-1)
    return torch.stack([targets + past - distances, targets]), features


def token_graph(kinds: Tensor, lengths: Tensor, head_offsets: Tensor | None = None) -> Tensor:
    """The edges (2, edges) inside each message: to itself, to tokens up to two away, between ends and content, and
    between a word and its head in a parse.
    """
    owners, positions = positions_in_runs(lengths)
    tokens, to_end = torch.arange(len(kinds), device=kinds.device), lengths[owners] - 1 - positions
    is_content = kinds >= Kind.PIECE
    # Nearer than three, an end and a content word are joined as neighbours already.
    partners = [(tokens + 1, to_end >= 1), (tokens + 2, to_end >= 2)]
    partners += [(tokens - positions, is_content & (positions > 2)), (tokens + to_end, is_content & (to_end > 2))]
    if head_offsets is not None:
        partners.append((tokens + head_offsets, head_offsets != 0))
    one_way = torch.cat([torch.stack([tokens, other])[:, joined] for other, joined in partners], dim=1)
    return torch.cat([tokens.expand(2, -1), one_way, one_way.flip(0)], dim=1)


class TokenEncoder(nn.Module):
    """Embeddings, then attention over the token graph. Each message is read on its own."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        width = config.token_width
        self.token_embeddings = nn.Embedding(config.text_config.vocab_size, width)
        self.position_embeddings = nn.Embedding(_TOKEN_POSITIONS, width)
        self.role_embeddings = nn.Embedding(len(config.roles), width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(
            GraphAttentionLayer(config, (width, width), config.token_heads, None) for _ in range(config.token_layers)
        )

    def get_input_embeddings(self) -> nn.Module:
        return self.token_embeddings

    def set_input_embeddings(self, embeddings: nn.Embedding) -> None:
        self.token_embeddings = embeddings

    def forward(
        self, token_ids: Tensor, kinds: Tensor, lengths: Tensor, role_ids: Tensor, head_offsets: Tensor | None = None
    ) -> Tensor:
        """(tokens, width), for messages that lie end to end in `token_ids`."""
        owners, positions = (part.to(token_ids.device) for part in positions_in_runs(lengths))
        states = self.token_embeddings(token_ids) + self.position_embeddings(positions)
        states = self.dropout(self.norm(states + self.role_embeddings(role_ids)[owners]))
        edges = token_graph(kinds, lengths, head_offsets).to(token_ids.device)
        for layer in self.layers:
            states = layer(states, edges)
        return states


class MessagePooling(nn.Module):
    """From a message's tokens to one vector, by attention whose query comes from their mean."""

    def __init__(self, token_width: int, message_width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(token_width), nn.Linear(token_width, message_width, bias=False))
        self.key = nn.Linear(token_width, message_width, bias=False)
        self.value = nn.Linear(token_width, token_width)
        self.project = nn.Linear(token_width, message_width)

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors (messages, message width), and each token's weight in its message (tokens,)."""
        owners = torch.repeat_interleave(lengths).to(tokens.device)
        queries = self.query(segment_mean(tokens, owners, len(lengths)))
        scores = (queries[owners] * self.key(tokens)).sum(-1) / queries.shape[-1] ** 0.5
        is_token = mask_of_lengths(lengths, int(lengths.max()))
        weights = masked_softmax(spread(scores, is_token), is_token.to(tokens.device))[is_token]
        # The weights add up to 1, so the values can be taken of the sum, once a message.
        summed = tokens.new_zeros(len(lengths), tokens.shape[1]).index_add(
            0, owners, tokens * weights[:, None].to(tokens.dtype)
        )
        return self.project(self.value(summed)), weights
