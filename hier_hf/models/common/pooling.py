"""Ways to turn many vectors into one."""

import torch
from torch import Tensor, nn


def segment_mean(values: Tensor, segment_ids: Tensor, num_segments: int) -> Tensor:
    """The mean row of `values` (items, width) in each segment: (num_segments, width), zero where it has none."""
    totals = values.new_zeros(num_segments, values.shape[-1], dtype=torch.float32)
    totals = totals.index_add(0, segment_ids, values.float())
    sizes = totals.new_zeros(num_segments).index_add(0, segment_ids, totals.new_ones(len(values)))
    return (totals / sizes.clamp(min=1)[:, None]).to(values.dtype)


def weighted_sum(values: Tensor, weights: Tensor) -> Tensor:
    """Sum `values` (..., items, width) under `weights` (..., items), giving (..., width)."""
    return (weights.to(values.dtype).unsqueeze(-2) @ values).squeeze(-2)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax in float32 over the last dimension, among the places where `mask` holds. Where none does, all zeros."""
    return scores.float().masked_fill(~mask, torch.finfo(torch.float32).min).softmax(-1) * mask


class AttentionPooling(nn.Module):
    """A sum weighted by the softmax of `q . tanh(W x)`, with a learned query `q`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width)
        self.query = nn.Linear(width, 1, bias=False)

    def score(self, values: Tensor) -> Tensor:
        return self.query(self.key(values).tanh()).squeeze(-1)

    def forward(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """From `values` (..., items, width): the pooled vector (..., width), and the weights (..., items)."""
        weights = masked_softmax(self.score(values), mask)
        return weighted_sum(values, weights), weights
