"""The last layer of a model that gives labels."""

import math

from torch import nn
from transformers import initialization

from .base_config import HierConfig


class Classifier(nn.Linear):
    """Where there are several labels at once, it starts by expecting one of them.

    From even odds, a short run spends itself on lowering every score, and then gives no label at all.
    """

    def __init__(self, width: int, config: HierConfig, first_deviation: float | None = None) -> None:
        """`first_deviation` is that of its first weights, where the backbone's usual one would be too large."""
        super().__init__(width, config.num_labels)
        self.first_bias = -math.log(max(1, config.num_labels - 1)) * config.is_multi_label
        self.first_deviation = first_deviation

    def initialize_own_parameters(self) -> None:
        initialization.constant_(self.bias, self.first_bias)
        if self.first_deviation:
            initialization.normal_(self.weight, std=self.first_deviation)
