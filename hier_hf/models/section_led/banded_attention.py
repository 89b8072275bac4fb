"""LED's local attention, in blocks of the band. One paper at a time, so there is no padding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

_BLOCK = 128


class Band(NamedTuple):
    """Which keys each block of queries sees: the global ones, and then those of `reach` blocks on either side."""

    reach: int
    masks: list[Tensor]


def make_band(length: int, global_places: Tensor, window: int) -> Band:
    """A token sees the global tokens, and the others up to `window // 2` away."""
    radius, device = window // 2, global_places.device
    reach, places = -(-radius // _BLOCK), torch.arange(length, device=device)
    is_local = torch.ones(length, dtype=torch.bool, device=device).index_fill(0, global_places, False)
    masks = []
    for start in range(0, length, _BLOCK):
        keys = slice(max(0, start - reach * _BLOCK), start + (reach + 1) * _BLOCK)
        near = (places[start : start + _BLOCK, None] - places[keys]).abs() <= radius
        masks.append(nn.functional.pad(near & is_local[keys], (len(global_places), 0), value=True))
    return Band(reach, masks)


def attend_locally(
    queries: Tensor, keys: Tensor, values: Tensor, global_places: Tensor, band: Band, dropout: float
) -> Tensor:
    """From three of (heads, tokens, head width), (tokens, heads, head width).

    Blocks are split off once and joined as needed. A slice for each would get a gradient as large as the whole.
    """
    global_parts = [whole[:, global_places] for whole in (keys, values)]
    blocks = [whole.split(_BLOCK, dim=1) for whole in (keys, values)]
    attended = []
    for index, (block, mask) in enumerate(zip(queries.split(_BLOCK, dim=1), band.masks, strict=True)):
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
