"""The encoder's layers. They compute what stock LED's do, with its weights, and add the experts."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from .adapters import RoutedLoRA
from .banded_attention import Band, attend_locally
from .configuration_section_led import SectionLEDConfig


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
