"""The two routers, the experts of each polarity, and the losses that keep experts busy and apart."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

from ..common.reviews import POLARITIES

NUM_GROUPS = len(POLARITIES)

_INITIAL_STD = 0.02


class PolarityGroupRouter(nn.Module):
    """`P(g) = softmax(W_g f)`, (aspects, groups), with the groups in the order of `POLARITIES`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, NUM_GROUPS)

    def forward(self, fused: Tensor) -> Tensor:
        return self.score(fused).float().softmax(-1)


class GroupExpertRouter(nn.Module):
    """`P(e | g) = softmax(W_e^g c / tau)`, (aspects, groups, experts). `condition` makes `c` from `[f; a]`."""

    def __init__(self, width: int, experts_per_group: int, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.condition = nn.Linear(2 * width, width)
        self.score = nn.Linear(width, NUM_GROUPS * experts_per_group)

    def forward(self, condition: Tensor) -> Tensor:
        return (self.score(condition).float().unflatten(-1, (NUM_GROUPS, -1)) / self.temperature).softmax(-1)


def balance_loss(group_probs: Tensor, expert_probs: Tensor) -> Tensor:
    """How unevenly the batch uses each group's experts: 0 when evenly, and `experts - 1` when one takes all.

    An aspect counts in a group as far as it is routed there. That weight is held fixed, so that the term cannot be
    lowered by sending aspects to the wrong polarity.
    """
    weights = group_probs.detach().unsqueeze(-1)
    experts = expert_probs.shape[-1]
    excess = (weights * (expert_probs - 1 / experts)).sum(0) / weights.sum(0).clamp(min=1e-9)
    return experts * excess.square().sum(-1).mean()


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
