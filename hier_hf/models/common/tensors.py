"""Padding, pooling and overlapping windows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


def pad_lists(rows: Sequence[Any], fill: int, depth: int = 2) -> Tensor:
    """Lists of whole numbers, nested `depth` deep, as one tensor. Every dimension has size 1 at least."""
    shape, leaves = [len(rows)], [((index,), row) for index, row in enumerate(rows)]
    for _ in range(depth - 2):
        shape.append(max((len(row) for _, row in leaves), default=0))
        leaves = [((*place, index), inner) for place, row in leaves for index, inner in enumerate(row)]  # type: ignore[misc]
    shape.append(max((len(row) for _, row in leaves), default=0))

    padded = np.full([max(size, 1) for size in shape], fill, dtype=np.int64)
    for place, row in leaves:
        padded[place][: len(row)] = row
    return torch.from_numpy(padded)


def spread(values: Tensor, mask: Tensor) -> Tensor:
    """The inverse of `padded[mask]`: put the rows of `values` where `mask` holds, and zeros elsewhere."""
    padded = values.new_zeros(*mask.shape, *values.shape[1:])
    padded[mask] = values
    return padded


def mask_of_lengths(lengths: Tensor, size: int) -> Tensor:
    """(rows, size), true in the first `lengths[row]` places of each row."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def positions_in_runs(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For items that lie end to end in runs of `lengths`: the run that each belongs to, and its place in that run."""
    owners = torch.repeat_interleave(lengths)
    return owners, torch.arange(len(owners), device=lengths.device) - (lengths.cumsum(0) - lengths)[owners]


def runs_within(sizes: Sequence[int], budget: int) -> Iterator[tuple[int, int]]:
    """The first and end indices of consecutive runs of `sizes` that add up to `budget` at most, or hold one item."""
    first = total = 0
    for index, size in enumerate(sizes):
        if index > first and total + size > budget:
            yield first, index
            first, total = index, 0
        total += size
    yield first, len(sizes)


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


class Window(NamedTuple):
    """A part of a sequence.

    It reads the items from `start` to `end`, and answers for those from `own_start` to `own_end`.
    """

    start: int
    end: int
    own_start: int
    own_end: int


def centred_windows(length: int, size: int) -> list[Window]:
    """Windows of `size` items that overlap by half. Each item belongs to the one in which it is most central."""
    if length <= size:
        return [Window(0, length, 0, length)]
    starts = [*range(0, length - size, max(1, size // 2)), length - size]
    borders = [0, *((left + right + size) // 2 for left, right in pairwise(starts)), length]
    return [Window(start, start + size, borders[index], borders[index + 1]) for index, start in enumerate(starts)]


def causal_windows(length: int, size: int) -> list[Window]:
    """Windows of up to `size` items that overlap by half. Each item belongs to the first one that holds it.

    So an item's window, up to that item, is the same however many items follow.
    """
    windows: list[Window] = []
    while (done := windows[-1].end if windows else 0) < length:
        start = causal_start(done, size)
        end = min(start + size, length)
        windows.append(Window(start, end, done, end))
    return windows


def causal_start(index: int, size: int) -> int:
    """The start of the one of `causal_windows` that the item `index` belongs to."""
    step = max(1, size // 2)
    return max(0, (index - size) // step + 1) * step


def sliding_windows(length: int, size: int, stride: int) -> list[Window]:
    """Windows of `size` items, `stride` apart, and a last one that ends with the last item. Each owns its last item."""
    ends = [*range(size, length, stride), length]
    return [Window(max(0, end - size), end, end - 1, end) for end in ends]
