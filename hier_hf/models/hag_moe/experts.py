"""The experts, one disjoint set for each polarity, and the loss that keeps a set's members apart."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

_INITIAL_STD = 0.02


class LowRankExperts(nn.Module):
    """`W_2 W_1 f` for all experts in one product: (aspects, width) to (aspects, experts, width)."""

    def __init__(self, count: int, width: int, inner_width: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.empty(count, inner_width, width))
        self.second = nn.Parameter(torch.empty(count, width, inner_width))

    def initialize_own_parameters(self) -> None:
        initialization.normal_(self.first, std=_INITIAL_STD)
        initialization.normal_(self.second, std=_INITIAL_STD)

    def activate(self, inner: Tensor) -> Tensor:
        return inner

    def forward(self, fused: Tensor) -> Tensor:
        inner = self.activate(torch.einsum("nd,eid->nei", fused, self.first))
        return torch.einsum("nei,edi->ned", inner, self.second)


class FeedForwardExperts(LowRankExperts):
    """`W_2 GELU(W_1 f)`"""

    def activate(self, inner: Tensor) -> Tensor:
        return functional.gelu(inner)


class ShiftExperts(nn.Module):
    """A learned vector for each expert, whatever the input."""

    def __init__(self, count: int, width: int, inner_width: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.empty(count, width))

    def initialize_own_parameters(self) -> None:
        initialization.normal_(self.shift, std=_INITIAL_STD)

    def forward(self, fused: Tensor) -> Tensor:
        return self.shift.expand(len(fused), -1, -1)


EXPERTS: dict[str, type[nn.Module]] = {"ffn": FeedForwardExperts, "low_rank": LowRankExperts, "shift": ShiftExperts}


class GroupedExperts(nn.Module):
    """Every expert's output for every aspect: (aspects, width) to (aspects, groups, experts, width)."""

    def __init__(self, expert_type: str, groups: int, experts_per_group: int, width: int, inner_width: int) -> None:
        super().__init__()
        self.layout = (groups, experts_per_group)
        self.bank = EXPERTS[expert_type](groups * experts_per_group, width, inner_width)

    def forward(self, fused: Tensor) -> Tensor:
        return self.bank(fused).unflatten(1, self.layout)


def expert_overlap(outputs: Tensor) -> Tensor:
    """For each aspect, the mean squared cosine between two experts of one group: 0 where all are orthogonal."""
    _, groups, experts, _ = outputs.shape
    directions = functional.normalize(outputs.float(), dim=-1)
    cosines = (directions @ directions.mT).float().triu(diagonal=1)
    return cosines.square().sum((1, 2, 3)) / max(1, groups * experts * (experts - 1) // 2)
