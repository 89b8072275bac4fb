"""What changes as training goes on: the curriculum, the relevance weight, the temperature, and revealed links."""

from collections.abc import Mapping
from typing import Any

import torch

from .configuration_conversation_gnn import ConversationGNNConfig

RECENT = 5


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
