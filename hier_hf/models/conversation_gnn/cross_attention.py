"""Attention from the tokens of a message to those of the messages before it."""

import math
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_layers import GradientCheckpointingLayer

from ..common.padding import runs_within

_UNLINKED_WEIGHT = 0.1
_QUERY_TOKENS = 192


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
