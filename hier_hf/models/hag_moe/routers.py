"""The two routers, and the loss that evens out the use of experts."""

from torch import Tensor, nn

from .reviews import POLARITIES

NUM_GROUPS = len(POLARITIES)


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
