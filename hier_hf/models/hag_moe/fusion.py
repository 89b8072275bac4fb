"""Ways to fuse the sentence, aspect and opinion vectors. Each takes three (aspects, width) and gives one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ..common.tensors import weighted_sum


class ConcatFusion(nn.Module):
    """`W [s; a; o]`"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(3 * width, width)

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        return self.project(torch.cat([sentence, aspect, opinion], dim=-1))


class AdditiveFusion(nn.Module):
    """`s + a + o`"""

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        return sentence + aspect + opinion


class MultiplicativeFusion(nn.Module):
    """`a * (1 + W_s s) * (1 + W_o o)`. With the ones, a zero opinion does not wipe out the rest."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sentence_scale = nn.Linear(width, width)
        self.opinion_scale = nn.Linear(width, width)

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        return aspect * (1 + self.sentence_scale(sentence)) * (1 + self.opinion_scale(opinion))


class CrossAttentionFusion(nn.Module):
    """`a + Attention(a, [s, a, o])`, with one head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width)

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        sources = torch.stack([sentence, aspect, opinion], dim=1)
        scores = torch.einsum("nd,nsd->ns", self.query(aspect), self.key(sources)) / aspect.shape[-1] ** 0.5
        return aspect + weighted_sum(self.value(sources), scores.softmax(-1))


class BilinearFusion(nn.Module):
    """`a + P (U a * V [s; o])`: a bilinear form of low rank, since the full one has width-cubed weights."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.aspect_factor = nn.Linear(width, rank)
        self.context_factor = nn.Linear(2 * width, rank)
        self.project = nn.Linear(rank, width)

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        context = self.context_factor(torch.cat([sentence, opinion], dim=-1))
        return aspect + self.project(self.aspect_factor(aspect) * context)


class GatedFusion(nn.Module):
    """`g_s * s + g_a * a + g_o * o`, with the gates `sigmoid(W [s; a; o])`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(3 * width, 3 * width)

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        joined = torch.cat([sentence, aspect, opinion], dim=-1)
        return (self.gate(joined).sigmoid() * joined).unflatten(-1, (3, -1)).sum(-2)


class FusionSelector(nn.Module):
    """Several fusions, weighted by `softmax(W [s; a; o])`."""

    def __init__(self, width: int, fusions: Sequence[nn.Module]) -> None:
        super().__init__()
        self.fusions = nn.ModuleList(fusions)
        self.select = nn.Linear(3 * width, len(fusions))

    def forward(self, sentence: Tensor, aspect: Tensor, opinion: Tensor) -> Tensor:
        weights = self.select(torch.cat([sentence, aspect, opinion], dim=-1)).softmax(-1)
        return weighted_sum(torch.stack([fuse(sentence, aspect, opinion) for fuse in self.fusions], dim=1), weights)


FUSIONS: dict[str, Callable[[int, int], nn.Module]] = {
    "concat": lambda width, rank: ConcatFusion(width),
    "additive": lambda width, rank: AdditiveFusion(),
    "multiplicative": lambda width, rank: MultiplicativeFusion(width),
    "cross_attention": lambda width, rank: CrossAttentionFusion(width),
    "bilinear": BilinearFusion,
    "gated": lambda width, rank: GatedFusion(width),
}


def make_fusion(name: str, width: int, rank: int, selected: Sequence[str] | None) -> nn.Module:
    if name == "selector":
        return FusionSelector(width, [FUSIONS[member](width, rank) for member in selected or FUSIONS])
    return FUSIONS[name](width, rank)
