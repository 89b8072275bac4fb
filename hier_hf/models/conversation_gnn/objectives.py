"""The loss terms, all in float32, and the negatives that three of them share.

Messages are those of the whole batch, end to end. Bands are (messages, window + 1), by distance. A thread is named by
its first message.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..common.classification import IMPOSSIBLE, NO_TARGET
from ..common.tensors import segment_mean
from .configuration_conversation_gnn import ConversationGNNConfig

CONTRASTIVE_TEMPERATURE = 0.1
TRIPLET_MARGIN = 0.2

RECENT = 5


def relevance_loss(logits: Tensor, links: Tensor) -> Tensor:
    """The mean, over messages that have links, of KL(even over the true parents || softmax of the logits)."""
    targets = links / links.sum(-1, keepdim=True).clamp(min=1)
    return functional.kl_div(logits.log_softmax(-1), targets, reduction="sum") / links.any(-1).sum().clamp(min=1)


def thread_loss(logits: Tensor, links: Tensor, threads: Tensor, candidates: Tensor) -> Tensor:
    """The mean, over messages that have links, of the logistic loss of sharing a thread with each earlier message.

    Two threads are known to differ only if one of them is labelled back to its start: the others may join earlier.
    """
    earlier, is_earlier = _earlier(torch.arange(len(links), device=links.device), candidates)
    is_labelled, same = links.any(-1), threads[earlier] == threads[:, None]
    is_whole = is_labelled[threads]
    counts = is_earlier & is_labelled[:, None] & (same | is_labelled[earlier] & (is_whole[earlier] | is_whole[:, None]))
    losses = functional.binary_cross_entropy_with_logits(logits, same.float(), reduction="none") * counts
    return (losses.sum(-1) / counts.sum(-1).clamp(min=1)).sum() / is_labelled.sum().clamp(min=1)


def _earlier(messages: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """The band of the candidates of `messages`, and which of them are real and earlier."""
    earlier = (messages[:, None] - torch.arange(candidates.shape[1], device=messages.device)).clamp(min=0)
    return earlier, candidates[messages] & (earlier != messages[:, None])


def message_losses(
    config: ConversationGNNConfig,
    read: Mapping[str, Tensor],
    links: Tensor,
    threads: Tensor,
    candidates: Tensor,
    generator: torch.Generator | None,
) -> dict[str, Tensor]:
    """The three terms that set a message's parent against negatives, from its `embeddings`, `queries` and `vectors`."""
    related = related_threads(read.get("meanings", read["embeddings"]), threads) if config.related_negatives else None
    anchors, parents, negatives, holds = draw_examples(links, threads, candidates, config.negatives, generator, related)

    def against_others(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        left, right = left[anchors].float(), right.float()
        return (left * right[parents]).sum(-1), (left[:, None] * right[negatives]).sum(-1), holds

    cosines = against_others(read["embeddings"], read["embeddings"])
    ranks = against_others(read["queries"] / config.message_width**0.5, read["vectors"])
    return {
        "contrastive": config.contrastive_weight * contrastive_loss(*cosines),
        "ranking": config.ranking_weight * ranking_loss(*ranks),
        "triplet": config.triplet_weight * triplet_loss(*cosines),
    }


def related_threads(vectors: Tensor, threads: Tensor) -> Tensor:
    """For each message, the other thread of the batch whose mean vector is nearest its own thread's; or -1."""
    names, members = threads.unique(return_inverse=True)
    centres = functional.normalize(segment_mean(vectors.detach().float(), members, len(names)), dim=-1)
    nearest = names[(centres @ centres.T).fill_diagonal_(-2).argmax(-1)][members]
    return nearest.masked_fill(nearest == threads, -1)


def reference_loss(logits: Tensor, antecedents: Tensor) -> Tensor:
    """Minus the log of the probability that a pronoun's true antecedents (pronouns, most) have between them."""
    given = antecedents != NO_TARGET
    of_true = logits.log_softmax(-1).gather(1, antecedents.clamp(min=0)).masked_fill(~given, IMPOSSIBLE)
    return -(of_true.logsumexp(-1) * given.any(-1)).sum() / given.any(-1).sum().clamp(min=1)


def draw_examples(
    links: Tensor,
    threads: Tensor,
    candidates: Tensor,
    counts: Sequence[int],
    generator: torch.Generator | None,
    related: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The messages that have an earlier parent; one such parent each; negatives for each; and which of those hold.

    Hard negatives are from the message's own thread, and easy ones from anywhere in the batch. Medium ones are from
    its `related` thread, or without that, from other threads in its window. Easy ones stand in for a kind it lacks.
    """
    anchors = links[:, 1:].any(-1).nonzero().squeeze(1)
    links, width = links[anchors], links.shape[1]
    earlier, is_earlier = _earlier(anchors, candidates)
    same_thread = threads[earlier] == threads[anchors, None]

    def uniform(*shape: int) -> Tensor:
        """Drawn on the CPU, so that a seed gives the same examples on every device."""
        return torch.rand(len(anchors), *shape, generator=generator, device="cpu").to(links.device)

    def easy(count: int) -> Tensor:
        return (uniform(count) * len(threads)).long().clamp(max=len(threads) - 1)

    def among(pool: Tensor, count: int) -> Tensor:
        drawn = earlier.gather(1, ((uniform(count, width) + 1) * pool[:, None]).argmax(-1))
        return torch.where(pool.any(-1, keepdim=True), drawn, easy(count))

    def within(wanted: Tensor, count: int) -> Tensor:
        in_order, members = threads.sort(stable=True)
        first, end = (torch.searchsorted(in_order, wanted, side=side)[:, None] for side in ("left", "right"))
        return torch.where(end > first, members[first + (uniform(count) * (end - first)).long()], easy(count))

    wrong = is_earlier & ~links
    hard = among(wrong & same_thread, counts[0])
    medium = among(wrong & ~same_thread, counts[1]) if related is None else within(related[anchors], counts[1])
    negatives = torch.cat([hard, medium, easy(counts[2])], 1)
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


def scheduled(batch: Mapping[str, Any], config: ConversationGNNConfig, progress: float) -> dict[str, Any]:
    """A training batch as it should be when the share `progress` of the run has passed."""
    changes: dict[str, Any] = {"relevance_weight": 1 + config.relevance_boost * (1 - progress)}
    if config.temperature_schedule:
        first, last = config.temperature_schedule
        changes["temperature"] = first + (last - first) * progress

    links = batch["labels"]
    if config.revealed_share:
        revealed = torch.rand(*links.shape[:2], 1).to(links.device) < config.revealed_share
        changes["known_links"], links = batch["known_links"] | (links & revealed), links & ~revealed
    if config.curriculum and progress < config.curriculum[1]:
        taught = (torch.arange(links.shape[-1], device=links.device) <= RECENT).expand_as(links)
        if progress >= config.curriculum[0] and "topic" in config.edge_types:
            taught = taught | batch["edges"][..., config.edge_types.index("topic")]
        # A message waits until all its links are taught: dropping one of two would teach that it is wrong.
        links = links & (taught | ~links).all(-1, keepdim=True)
    return {**batch, **changes, "labels": links}
