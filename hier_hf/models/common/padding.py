"""Between ragged lists, rows that lie end to end, and padded tensors."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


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
