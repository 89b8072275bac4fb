"""The layers that read messages: graph attention over tokens and over messages, and attention across messages."""

import math
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_layers import GradientCheckpointingLayer

from ..common.errors import InputError
from ..common.packing import encode_tokens
from ..common.tensors import mask_of_lengths, masked_softmax, positions_in_runs, runs_within, segment_mean, spread
from .configuration_conversation_gnn import ConversationGNNConfig
from .turns import Kind

_TOKEN_POSITIONS = 512

_UNLINKED_WEIGHT = 0.1
_QUERY_TOKENS = 192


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
        """The rows are copied, so that a state that is kept does not hold on to its whole block."""
        messages = {name: rows[-count:].clone() for name, rows in self.messages.items()}
        num_tokens = int(messages["lengths"].sum())
        return GraphState(messages, {name: rows[-num_tokens:].clone() for name, rows in self.tokens.items()})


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


class CrossMessageAttention(GradientCheckpointingLayer):
    def __init__(self, width: int, num_heads: int, dropout: float) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.project = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, tokens: Tensor, keys_values: Tensor, lengths: Tensor, candidates: Tensor, known: Tensor
    ) -> Tensor:
        """
        Args:
            tokens: (tokens, width), of the new messages.
            keys_values: `key_value` of the tokens of the remembered messages and then of the new ones.
            lengths: The tokens in each of those messages.
            candidates, known: Bands (new messages, window + 1): which messages exist, and which are known links.
        """
        # Multiplying the attention by a weight and normalising again is adding the weight's logarithm to the scores.
        band = (~known * math.log(_UNLINKED_WEIGHT)).masked_fill(~candidates, -math.inf).to(tokens)
        band = functional.pad(band[:, 1:], (1, 1), value=-math.inf)

        sizes, reach = lengths.tolist(), (candidates.sum(1) - 1).tolist()
        starts, past = [0, *accumulate(sizes)], len(sizes) - len(candidates)
        owners = torch.repeat_interleave(lengths).to(tokens.device)
        queries = self._split_heads(self.query(tokens))
        keys, values = map(self._split_heads, keys_values.chunk(2, dim=-1))

        attended = []
        for first, end in runs_within(sizes[past:], _QUERY_TOKENS):
            oldest = past + first - reach[first]
            asking, asked = slice(starts[past + first], starts[past + end]), slice(starts[oldest], starts[past + end])
            distances = torch.arange(past + first, past + end, device=tokens.device)[:, None] - owners[asked]
            bias = band[first:end].gather(1, distances.clamp(0, band.shape[1] - 1))[owners[asking] - past - first]
            own = queries[:, :, asking.start - starts[past] : asking.stop - starts[past]]
            # A first message has nothing to attend to, and some devices make NaN of a row that is masked whole.
            is_alone = bias.isinf().all(-1, keepdim=True)
            bias = bias.masked_fill(is_alone, 0)
            heard = functional.scaled_dot_product_attention(own, keys[:, :, asked], values[:, :, asked], bias)
            attended.append(heard.masked_fill(is_alone, 0))
        return self.norm(tokens + self.dropout(self.project(torch.cat(attended, dim=2)[0].transpose(0, 1).flatten(1))))

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.num_heads, -1)).transpose(0, 1)[None]


class PretrainedTokens(nn.Module):
    """The encoder never sees the speakers' names: two messages would seem alike for naming anyone at all."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        self.tokens_per_pass = config.tokens_per_pass
        self.project = nn.Linear(config.text_config.hidden_size, config.token_width)
        self.kind_embeddings = nn.Embedding(len(Kind), config.token_width)
        self.norm = nn.LayerNorm(config.token_width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, encoder: PreTrainedModel, token_ids: Tensor, kinds: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The tokens' states (tokens, token width), and each message's meaning: the encoder's mean, of unit length."""
        is_name = kinds == Kind.NAME
        ends_address = (kinds == Kind.PUNCTUATION) & is_name.roll(1) & (kinds.roll(2) == Kind.SPECIAL)
        is_read = ~is_name & ~ends_address
        owners = torch.repeat_interleave(lengths)[is_read]
        is_read, kinds, owners = (part.to(token_ids.device) for part in (is_read, kinds, owners))

        states = encode_tokens(encoder, token_ids[is_read], owners.bincount(), self.tokens_per_pass)
        meanings = functional.normalize(segment_mean(states, owners, len(lengths)).float(), dim=-1)
        tokens = spread(self.project(self.dropout(states)), is_read) + self.kind_embeddings(kinds)
        return self.norm(tokens), meanings
