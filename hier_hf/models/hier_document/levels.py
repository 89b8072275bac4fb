"""The layers above the encoder: one pooling for each level, and attention within two of them."""

import torch
from torch import Tensor, nn
from transformers import initialization

from ..common.settings import check_heads
from .configuration_hier_document import HierDocumentConfig


class KaimingLinear(nn.Linear):
    def initialize_own_parameters(self) -> None:
        initialization.kaiming_normal_(self.weight, mode="fan_out", nonlinearity="relu")
        initialization.zeros_(self.bias)


class Positions(nn.Embedding):
    """Learned positions. Places beyond the table share its last row, so no input is too long."""

    def forward(self, places: Tensor) -> Tensor:
        return super().forward(places.clamp(max=self.num_embeddings - 1))


class Projection(nn.Sequential):
    """What follows the mean at every level."""

    def __init__(self, width: int) -> None:
        half = width // 2
        super().__init__(KaimingLinear(width, half), nn.LayerNorm(half), nn.ReLU(), KaimingLinear(half, width))


class Gate(nn.Module):
    """Adds a layer's output to its input, at a learned strength that starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.zeros(width))

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.strength)

    def forward(self, given: Tensor, made: Tensor) -> Tensor:
        return given + self.strength * made


class Level(nn.Module):
    """Sentences or paragraphs: each is projected from the mean of its parts, and then attends to all the others."""

    def __init__(self, config: HierDocumentConfig, num_positions: int) -> None:
        super().__init__()
        width = config.text_config.hidden_size
        self.num_heads = config.num_heads or config.text_config.num_attention_heads
        check_heads("num_heads", self.num_heads, width)
        self.projection = Projection(width)
        self.positions = Positions(num_positions, width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.drops_attention = config.gated_levels

    def forward(self, means: Tensor, places: Tensor, mask: Tensor, outer_positions: Tensor | float = 0.0) -> Tensor:
        """New vectors for `means` (batch, items, width), which stand at `places` and are real where `mask` holds."""
        states = self.dropout(self.projection(means) + self.positions(places) + outer_positions)
        projected = self.query_key_value(states).unflatten(-1, (3, self.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        dropped = self.dropout.p * (self.training and self.drops_attention)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, mask[:, None, None, :], dropped)
        return self.norm(states + self.dropout(self.attention_output(attended.transpose(1, 2).flatten(2))))
