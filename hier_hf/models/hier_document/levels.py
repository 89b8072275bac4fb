"""The layers above the encoder: one pooling for each level, and attention within two of them."""

import torch
from torch import Tensor, nn
from transformers import initialization

from ..common.settings import check_heads
from .configuration_hier_document import HierDocumentConfig

# Adam moves a weight by about the learning rate a step. These few have to go much further than those of a matrix.
_GATE_PACE, _PLACE_PACE = 3.0, 30.0
_PLACES = 9
_MOST_LOG_WEIGHT = 4.0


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

    def __init__(self, inputs: int, inner: int, outputs: int) -> None:
        super().__init__(KaimingLinear(inputs, inner), nn.LayerNorm(inner), nn.ReLU(), KaimingLinear(inner, outputs))


class Gate(nn.Module):
    """Adds a layer's output to its input, at a learned strength that starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.zeros(width))

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.strength)

    def forward(self, given: Tensor, made: Tensor) -> Tensor:
        return given + _GATE_PACE * self.strength * made


class Salience(nn.Module):
    """How many times its tokens a sentence counts, by what it says and by where it stands. That starts at 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_content = nn.Parameter(torch.zeros(width))
        self.of_place = nn.Parameter(torch.zeros(2, _PLACES))

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.of_content)
        initialization.zeros_(self.of_place)

    def forward(self, sentences: Tensor, mask: Tensor) -> Tensor:
        """(batch, sentences). Places count from both ends of the row, in steps that double."""
        ranks = mask.cumsum(1)
        from_start, from_end = (
            places.clamp(min=1).float().log2().long().clamp(max=_PLACES - 1)
            for places in (ranks, ranks[:, -1:] - ranks + 1)
        )
        logits = _PLACE_PACE * (self.of_place[0, from_start] + self.of_place[1, from_end]).float()
        logits = logits + _GATE_PACE * (nn.functional.rms_norm(sentences, sentences.shape[-1:]) @ self.of_content)
        return (_MOST_LOG_WEIGHT * (logits / _MOST_LOG_WEIGHT).tanh()).exp()


class Centring(nn.Module):
    """Takes off the mean of all the vectors that training has seen, and scales what is left to a size of 1.

    Most encoders give all texts nearly the same mean state, and a head above a frozen one cannot learn from that.
    """

    totals: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("totals", torch.zeros(width + 2))  # The means of each number and of squares, and a count.

    def initialize_own_parameters(self) -> None:
        initialization.zeros_(self.totals)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.training:
            seen = vectors.detach().float()
            share = len(seen) / (count := self.totals[-1:] + len(seen))
            mean = self.totals[:-2].lerp(seen.mean(0), share)
            self.totals = torch.cat([mean, self.totals[-2:-1].lerp((seen - mean).square().mean(), share), count])
        mean, variance = self.totals[:-2], self.totals[-2]
        return ((vectors - mean) * variance.where(variance > 0, 1).rsqrt()).to(vectors.dtype)


class Level(nn.Module):
    """Sentences or paragraphs: each is projected from the mean of its parts, and then attends to all the others."""

    def __init__(self, config: HierDocumentConfig, num_positions: int) -> None:
        super().__init__()
        outer = config.text_config.hidden_size
        width = config.level_width or outer
        self.num_heads = config.num_heads or max(1, config.text_config.num_attention_heads * width // outer)
        check_heads("num_heads", self.num_heads, width)
        self.projection = Projection(outer, width // 2, width)
        self.positions = Positions(num_positions, width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, outer) if config.level_width else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.drops_attention = config.gated_levels

    def forward(self, means: Tensor, places: Tensor, mask: Tensor, outer_positions: Tensor | float = 0.0) -> Tensor:
        """New vectors for `means` (batch, items, width), which stand at `places` and are real where `mask` holds."""
        states = self.dropout(self.projection(means) + self.positions(places) + outer_positions)
        projected = self.query_key_value(states).unflatten(-1, (3, self.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        dropped = self.dropout.p * (self.training and self.drops_attention)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, mask[:, None, None, :], dropped)
        return self.widen(self.norm(states + self.dropout(self.attention_output(attended.transpose(1, 2).flatten(2)))))
