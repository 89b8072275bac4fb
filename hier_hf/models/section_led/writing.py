"""What the pipeline adds to stock generation: a least length for each paper, signs of life, and bfloat16 on a CPU."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import LogitsProcessor


class LeastLengths(LogitsProcessor):
    """No summary ends before it has its paper's entry of `lengths` in tokens."""

    def __init__(self, lengths: Tensor, end_token_id: int) -> None:
        self.lengths, self.end_token_id = lengths, end_token_id

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        is_short = (input_ids.shape[1] <= self.lengths).repeat_interleave(len(scores) // len(self.lengths))
        is_end = torch.arange(scores.shape[1], device=scores.device) == self.end_token_id
        return scores.masked_fill(is_short[:, None] & is_end, -torch.inf)


class StepCounter(LogitsProcessor):
    """Tells `report` how many tokens are written, and changes nothing."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self.report = report

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        self.report(input_ids.shape[1])
        return scores


def has_fast_bf16() -> bool:
    """Any other CPU would be slower with it than with float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def bf16_copy(model: nn.Module) -> Any:
    """Autocast would convert every weight again for each token that is written."""
    converted = {id(weight): nn.Parameter(weight.detach().bfloat16(), False) for weight in model.parameters()}
    return copy.deepcopy(model, converted)
