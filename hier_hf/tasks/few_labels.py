"""How an architecture is best trained where there are few labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from typing import Any


@dataclass(frozen=True)
class Schedule:
    """
    Args:
        steps: About how many steps a run takes. The epochs follow from that, and lie within `epochs`.
        batch_size: Records in a step.
        learning_rate, learning_rates: As in `HierTrainingArguments`.
        frozen_share: The share of the backbone's layers, from the lowest, that stay as they are; with None, the model
            itself decides what is trained.
        model: Configuration fields.
    """

    steps: int
    epochs: tuple[int, int]
    batch_size: int
    learning_rate: float
    learning_rates: Mapping[str, float] = field(default_factory=dict)
    frozen_share: float | None = 0.0
    model: Mapping[str, Any] = field(default_factory=dict)

    def training(self, records: int, layers: int) -> dict[str, Any]:
        """The training arguments for that many records, on a backbone of that many layers."""
        fewest, most = self.epochs
        settings = {
            "num_train_epochs": min(most, max(fewest, round(self.steps / ceil(records / self.batch_size)))),
            "per_device_train_batch_size": self.batch_size,
            "gradient_accumulation_steps": 1,
            "learning_rate": self.learning_rate,
            "learning_rates": dict(self.learning_rates),
            "backbone_dropout": 0.0,
        }
        return settings | ({} if self.frozen_share is None else {"frozen_layers": int(self.frozen_share * layers)})


@dataclass(frozen=True)
class FewLabels:
    """
    Args:
        below: With this many labels or more, a recipe's own `defaults` hold.
        from_backbone, from_model: The schedule for a new model, and for one that goes on from a trained one.
        folds: How many folds stand in for a held-out share, where there are too few labels to spare one. None is for
            a model that is too slow to train several times unasked.
    """

    below: int
    from_backbone: Schedule
    from_model: Schedule
    folds: int | None = 3
