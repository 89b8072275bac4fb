"""The loss terms, all in float32, and the negatives that three of them share.

Messages are those of the whole batch, end to end. Bands are (messages, window + 1), by distance.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..common.losses import NO_TARGET
from .heads import IMPOSSIBLE

CONTRASTIVE_TEMPERATURE = 0.1
TRIPLET_MARGIN = 0.2


def relevance_loss(logits: Tensor, links: Tensor) -> Tensor:
    """The mean, over messages that have links, of KL(even over the true parents || softmax of the logits)."""
    targets = links / links.sum(-1, keepdim=True).clamp(min=1)
    return functional.kl_div(logits.log_softmax(-1), targets, reduction="sum") / links.any(-1).sum().clamp(min=1)


def reference_loss(logits: Tensor, antecedents: Tensor) -> Tensor:
    """Minus the log of the probability that a pronoun's true antecedents (pronouns, most) have between them."""
    given = antecedents != NO_TARGET
    of_true = logits.log_softmax(-1).gather(1, antecedents.clamp(min=0)).masked_fill(~given, IMPOSSIBLE)
    return -(of_true.logsumexp(-1) * given.any(-1)).sum() / given.any(-1).sum().clamp(min=1)


def draw_examples(
    links: Tensor, threads: Tensor, candidates: Tensor, counts: Sequence[int], generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The messages that have an earlier parent; one such parent each; negatives for each; and which of those hold.

    Hard negatives are from the message's own thread, medium ones from other threads in its window, and easy ones
    from anywhere in the batch. Where the window has none of one kind, easy ones stand in.
    """
    anchors = links[:, 1:].any(-1).nonzero().squeeze(1)
    links, width = links[anchors], links.shape[1]
    earlier = (anchors[:, None] - torch.arange(width, device=links.device)).clamp(min=0)
    is_earlier = candidates[anchors] & (earlier != anchors[:, None])
    same_thread = threads[earlier] == threads[anchors, None]

    def uniform(*shape: int) -> Tensor:
        """Drawn on the CPU, so that a seed gives the same examples on every device."""
        return torch.rand(len(anchors), *shape, generator=generator, device="cpu").to(links.device)

    def easy(count: int) -> Tensor:
        return (uniform(count) * len(threads)).long().clamp(max=len(threads) - 1)

    def among(pool: Tensor, count: int) -> Tensor:
        drawn = earlier.gather(1, ((uniform(count, width) + 1) * pool[:, None]).argmax(-1))
        return torch.where(pool.any(-1, keepdim=True), drawn, easy(count))

    wrong = is_earlier & ~links
    negatives = torch.cat(
        [among(wrong & same_thread, counts[0]), among(wrong & ~same_thread, counts[1]), easy(counts[2])], 1
    )
    distances = anchors[:, None] - negatives
    is_parent = links.gather(1, distances.clamp(0, width - 1)) & (distances >= 0) & (distances < width)
    return anchors, among(links & is_earlier, 1).squeeze(1), negatives, ~is_parent & (distances != 0)


def contrastive_loss(positive: Tensor, negative: Tensor, holds: Tensor) -> Tensor:
    """InfoNCE, from the cosines with the parent (anchors,) and with the negatives (anchors, negatives)."""
    logits = torch.cat([positive[:, None], negative], dim=1) / CONTRASTIVE_TEMPERATURE
    logits = logits.masked_fill(~functional.pad(holds, (1, 0), value=True), IMPOSSIBLE)
    return -logits.log_softmax(-1)[:, 0].sum() / max(1, len(logits))


def ranking_loss(positive: Tensor, negative: Tensor, holds: Tensor) -> Tensor:
    """The logistic loss of the parent's score against each negative's."""
    return (functional.softplus(negative - positive[:, None]) * holds).sum() / holds.sum().clamp(min=1)


def triplet_loss(positive: Tensor, negative: Tensor, holds: Tensor) -> Tensor:
    """How far the parent's cosine falls short of each negative's plus the margin."""
    return ((negative - positive[:, None] + TRIPLET_MARGIN).relu() * holds).sum() / holds.sum().clamp(min=1)
