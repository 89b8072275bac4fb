"""A conversation as a ticket: why they came, how it ended and whether they were upset, each with the turn that says so.

The model chooses an outcome and a turn together, so no outcome comes without a turn to quote.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import NotRequired, TypedDict

from ..common.classification import IMPOSSIBLE, NO_TARGET, Decision, has_target, mean_over_targets, probabilities
from ..common.conversations import Message, is_notice, speaker_of
from .configuration_hier_utterance import HierUtteranceConfig

UPSET, UNKNOWN = "upset", "unknown"
_FARTHEST = 8
# Embeddings are drawn with a deviation of 0.02, beside states of size 1.
_PLACE_SCALE = 10.0


class QuotedTurn(TypedDict):
    """`shows` is "outcome" or "upset"."""

    turn: int
    speaker: str | None
    text: str
    shows: str


class Ticket(TypedDict):
    """`reason` is the text of the turn `reason_turn`, and empty where nobody says why they came."""

    reason: str
    reason_turn: int | None
    category: str | None
    outcome: str
    outcome_scores: dict[str, float]
    upset: NotRequired[bool]
    evidence: list[QuotedTurn]


class TurnChoice(nn.Module):
    """Logits (batch, turns, classes) for one softmax over every pair of a turn and a class."""

    def __init__(self, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.places = nn.Embedding(_FARTHEST + 1, width)
        self.hidden = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width), nn.GELU(), nn.Dropout(dropout))
        self.classes = nn.Linear(width, classes)

    def forward(self, states: Tensor, places: Tensor, is_turn: Tensor) -> Tensor:
        """`places` (batch, turns) is how far each turn is from the start, or from the end."""
        states = states + _PLACE_SCALE * self.places(places.clamp(0, _FARTHEST))
        return self.classes(self.hidden(states)).float().masked_fill(~is_turn[..., None], IMPOSSIBLE)


def outcome_loss(logits: Tensor, outcomes: Tensor, evidence: Tensor | None) -> Tensor:
    """Minus the log of the probability that the true outcome has at its `evidence` turns, or at any if none is marked.

    `logits` are (batch, turns, outcomes), `outcomes` (batch,) and `evidence` (batch, turns).
    """
    pairs = logits.flatten(1).log_softmax(-1).view_as(logits)
    of_true = pairs.take_along_dim(outcomes.clamp(min=0)[:, None, None], dim=2)[..., 0]
    if evidence is not None:
        of_true = of_true.masked_fill(evidence.any(1, keepdim=True) & ~evidence, IMPOSSIBLE)
    return mean_over_targets(-of_true.logsumexp(1), outcomes)


def with_no_reason(logits: Tensor) -> Tensor:
    """(batch, 1 + turns), from a `TurnChoice` of one class. The first column stands for no turn."""
    return functional.pad(logits[..., 0], (1, 0))


def count_tickets(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    none = torch.tensor([NO_TARGET], device=batch["labels"].device)
    return {term: has_target(batch.get(f"{term}s", none)).sum() for term in ("outcome", "reason")}


def read_ticket(
    messages: Sequence[Message], decisions: Sequence[Decision], outputs: Any, row: int, config: HierUtteranceConfig
) -> Ticket:
    """The ticket of the conversation in row `row` of the model's `outputs`, whose turns got `decisions`."""

    def quote(turn: int, shows: str) -> QuotedTurn:
        return {"turn": turn, "speaker": speaker_of(messages[turn]), "text": messages[turn]["text"], "shows": shows}

    pairs, reasons = outputs.outcome_logits[row, : len(messages)].cpu(), outputs.reason_logits[row].cpu()
    is_mute = torch.tensor([is_notice(one) or not one["text"].strip() for one in messages], device="cpu")
    scores = probabilities(pairs.logsumexp(0), config.outcome_temperature)
    outcome, reasons = int(scores.argmax()), reasons[: len(messages) + 1]
    choice = int(reasons.masked_fill(functional.pad(is_mute, (1, 0)), IMPOSSIBLE).argmax())
    ticket: Ticket = {
        "reason": messages[choice - 1]["text"] if choice else "",
        "reason_turn": choice - 1 if choice else None,
        "category": None,
        "outcome": config.outcomes[outcome],
        "outcome_scores": dict(zip(config.outcomes, scores.tolist(), strict=True)),
        "evidence": [quote(int(pairs[:, outcome].argmax()), "outcome")],
    }
    if UPSET in config.labels and config.is_multi_label:
        upset = {turn: one["scores"][UPSET] for turn, one in enumerate(decisions) if UPSET in one["label"]}
        ticket["upset"] = bool(upset)
        ticket["evidence"] += [quote(max(upset, key=upset.__getitem__), UPSET)] if upset else []
    return ticket
