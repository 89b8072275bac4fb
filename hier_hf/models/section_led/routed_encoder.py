"""The encoder's layers. They compute what stock LED's do, with its weights, and add a LoRA expert for each role.

Local attention runs in blocks of the band, on one paper at a time, so there is no padding.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import initialization
from transformers.modeling_layers import GradientCheckpointingLayer

from .configuration_section_led import SectionLEDConfig

_BAND_BLOCK = 128


class RoutedLoRA(nn.Module):
    """`(alpha / rank) B_r A_r x`, with `r` the token's expert.

    All experts are one product: `down` stacks their `A`, `up` their `B`, and a mask keeps each token's own ranks.
    """

    def __init__(self, base: nn.Linear, num_experts: int, rank: int, alpha: float) -> None:
        super().__init__()
        self.rank, self.scale = rank, alpha / rank
        self.down = nn.Parameter(torch.empty(num_experts * rank, base.in_features))
        self.up = nn.Parameter(torch.empty(base.out_features, num_experts * rank))

    def initialize_own_parameters(self) -> None:
        initialization.normal_(self.down, std=0.02)
        initialization.zeros_(self.up)

    def reduce(self, states: Tensor, experts: Tensor | None = None) -> Tensor:
        """What `up` is applied to, (..., experts * rank), for `states` (..., width) and their `experts` (...)."""
        reduced = nn.functional.linear(states, self.down) * self.scale
        if experts is None:
            return reduced
        return reduced * (torch.arange(len(self.down), device=experts.device) // self.rank == experts[..., None])

    def forward(self, states: Tensor, experts: Tensor | None = None) -> Tensor:
        return nn.functional.linear(self.reduce(states, experts), self.up)

    def add_to_output(self, base: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        """A forward hook, by which one shared expert adapts a layer of the stock decoder."""
        return output + self(inputs[0])


class Band(NamedTuple):
    """Which keys each block of queries sees: the global ones, and then those of `reach` blocks on either side."""

    reach: int
    masks: list[Tensor]


def make_band(length: int, global_places: Tensor, window: int) -> Band:
    """A token sees the global tokens, and the others up to `window // 2` away."""
    radius, device = window // 2, global_places.device
    reach, places = -(-radius // _BAND_BLOCK), torch.arange(length, device=device)
    is_local = torch.ones(length, dtype=torch.bool, device=device).index_fill(0, global_places, False)
    masks = []
    for start in range(0, length, _BAND_BLOCK):
        keys = slice(max(0, start - reach * _BAND_BLOCK), start + (reach + 1) * _BAND_BLOCK)
        near = (places[start : start + _BAND_BLOCK, None] - places[keys]).abs() <= radius
        masks.append(nn.functional.pad(near & is_local[keys], (len(global_places), 0), value=True))
    return Band(reach, masks)


def attend_locally(
    queries: Tensor, keys: Tensor, values: Tensor, global_places: Tensor, band: Band, dropout: float
) -> Tensor:
    """From three of (heads, tokens, head width), (tokens, heads, head width).

    Blocks are split off once and joined as needed. A slice for each would get a gradient as large as the whole.
    """
    global_parts = [whole[:, global_places] for whole in (keys, values)]
    blocks = [whole.split(_BAND_BLOCK, dim=1) for whole in (keys, values)]
    attended = []
    for index, (block, mask) in enumerate(zip(queries.split(_BAND_BLOCK, dim=1), band.masks, strict=True)):
        near = slice(max(0, index - band.reach), index + band.reach + 1)
        seen = [[first, *parts[near]] for first, parts in zip(global_parts, blocks, strict=True)]
        attended.append(_attend(block, seen[0], seen[1], mask, dropout).transpose(0, 1))
    return torch.cat(attended)


def _attend(queries: Tensor, keys: list[Tensor], values: list[Tensor], mask: Tensor, dropout: float) -> Tensor:
    if queries.is_cpu and 0 < dropout < 1:
        # The fused kernel has no dropout here, and its stand-in keeps three floats for each score. This keeps a byte.
        kept = mask.new_empty(len(queries), *mask.shape).bernoulli_(1 - dropout)
        attended = checkpoint(_by_products, queries, keys, values, mask, kept, use_reentrant=False)
        return attended / (1 - dropout)
    if queries.is_cpu and queries.dtype == torch.bfloat16 and not dropout:
        return _by_products(queries, keys, values, mask)  # About twice as fast as the fused kernel.
    all_keys, all_values = (torch.cat(parts, dim=1)[None] for parts in (keys, values))
    return nn.functional.scaled_dot_product_attention(queries[None], all_keys, all_values, mask, dropout)[0]


def _by_products(
    queries: Tensor, keys: list[Tensor], values: list[Tensor], mask: Tensor, kept: Tensor | None = None
) -> Tensor:
    bias = queries.new_zeros(mask.shape).masked_fill(~mask, -torch.inf)
    attention = torch.baddbmm(bias, queries, torch.cat(keys, dim=1).mT, alpha=queries.shape[-1] ** -0.5).softmax(-1)
    return (attention if kept is None else attention * kept) @ torch.cat(values, dim=1)


class Route(NamedTuple):
    """What a layer needs to know of one paper. It is an argument, since a layer may run again for its gradient."""

    experts: Tensor | None
    global_places: Tensor
    band: Band


class RoutedLayer(GradientCheckpointingLayer):
    """Holds the experts of one layer. The stock layer, which holds all other weights, is handed to `forward`."""

    def __init__(self, config: SectionLEDConfig, stock: Any, has_experts: bool = True) -> None:
        super().__init__()
        self.config = config
        self.num_heads = config.text_config.encoder_attention_heads
        self.experts = nn.ModuleDict(
            {
                name: RoutedLoRA(_projection(stock, name), config.num_experts, config.rank, config.alpha)
                for name in config.encoder_targets
                if has_experts
            }
        )

    def forward(self, states: Tensor, stock: Any, route: Route) -> Tensor:
        """`states` is one paper, (tokens, width)."""
        dropout = stock.self_attn.longformer_self_attn.dropout if self.training else 0.0
        queries, keys, values = (
            self._project(stock, name, states, route.experts).unflatten(1, (self.num_heads, -1)).transpose(0, 1)
            for name in ("query", "key", "value")
        )
        attended = attend_locally(queries, keys, values, route.global_places, route.band, dropout)
        del queries, keys, values
        attended[route.global_places] = self._attend_globally(states, stock, route, dropout).to(attended.dtype)
        output = self._project(stock, "output", attended.flatten(1), route.experts)
        states = stock.self_attn_layer_norm(states + nn.functional.dropout(output, stock.dropout, self.training))
        return torch.cat([self._feed_forward(part, stock) for part in states.split(self.config.tokens_per_pass)])

    def _feed_forward(self, states: Tensor, stock: Any) -> Tensor:
        inner = nn.functional.dropout(stock.activation_fn(stock.fc1(states)), stock.activation_dropout, self.training)
        return stock.final_layer_norm(states + nn.functional.dropout(stock.fc2(inner), stock.dropout, self.training))

    def _project(self, stock: Any, name: str, states: Tensor, experts: Tensor | None) -> Tensor:
        projected = _projection(stock, name)(states)
        return projected + self.experts[name](states, experts) if name in self.experts else projected

    def _attend_globally(self, states: Tensor, stock: Any, route: Route, dropout: float) -> Tensor:
        """(global tokens, heads, head width).

        There are few queries. So the key projection is applied to them, and the value projection to their weighted
        sums, which spares projecting every token twice more.
        """
        own_experts = None if route.experts is None else route.experts[route.global_places]
        queries = self._project(stock, "query_global", states[route.global_places], own_experts)
        queries = queries.unflatten(1, (self.num_heads, -1))
        queries = queries * queries.shape[-1] ** -0.5

        parts, bias = self._factors(stock, "key_global", states, route.experts)
        scores = (queries * bias).sum(-1, keepdim=True)
        for inputs, weight in parts:
            scores = scores + torch.einsum("ghd,hdi->ghi", queries, weight) @ inputs.T
        attention = nn.functional.dropout(scores.float().softmax(-1), dropout).to(queries.dtype)

        parts, bias = self._factors(stock, "value_global", states, route.experts)
        attended = attention.sum(-1, keepdim=True) * bias
        for inputs, weight in parts:
            attended = attended + torch.einsum("ghi,hdi->ghd", attention @ inputs, weight)
        return attended

    def _factors(
        self, stock: Any, name: str, states: Tensor, experts: Tensor | None
    ) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """A projection as a sum of products of inputs (tokens, i) and weights (heads, head width, i), and its bias."""
        linear = _projection(stock, name)
        parts = [(states, linear.weight)]
        if name in self.experts:
            lora: Any = self.experts[name]
            parts.append((lora.reduce(states, experts), lora.up))
        by_head = (self.num_heads, -1)
        return [(inputs, weight.unflatten(0, by_head)) for inputs, weight in parts], linear.bias.view(by_head)


def _projection(stock: Any, name: str) -> Any:
    return getattr(stock.self_attn if name == "output" else stock.self_attn.longformer_self_attn, name)
