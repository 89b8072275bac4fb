"""LoRA with an expert for each role."""

import torch
from torch import Tensor, nn
from transformers import initialization


class RoutedLoRA(nn.Module):
    """`(alpha / rank) B_r A_r x`, with `r` the token's expert.

    All experts are one product: `down` stacks their `A`, `up` their `B`, and a mask keeps each token's own ranks.
    """

    def __init__(self, base: nn.Linear, num_experts: int, rank: int, alpha: float) -> None:
        super().__init__()
        self.rank, self.scale = rank, alpha / rank
        self.down = nn.Parameter(torch.empty(num_experts * rank, base.in_features))
        self.up = nn.Parameter(torch.empty(base.out_features, num_experts * rank))

    def initialize_own_parameters(self) -> None:
        initialization.normal_(self.down, std=0.02)
        initialization.zeros_(self.up)

    def reduce(self, states: Tensor, experts: Tensor | None = None) -> Tensor:
        """What `up` is applied to, (..., experts * rank), for `states` (..., width) and their `experts` (...)."""
        reduced = nn.functional.linear(states, self.down) * self.scale
        if experts is None:
            return reduced
        return reduced * (torch.arange(len(self.down), device=experts.device) // self.rank == experts[..., None])

    def forward(self, states: Tensor, experts: Tensor | None = None) -> Tensor:
        return nn.functional.linear(self.reduce(states, experts), self.up)

    def add_to_output(self, base: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        """A forward hook, by which one shared expert adapts a layer of the stock decoder."""
        return output + self(inputs[0])
