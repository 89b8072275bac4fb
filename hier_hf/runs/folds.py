"""Cross-validation: a model for each fold, and predictions of each record by the one that never saw it."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..data.sampling import deal_folds
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.state_memory import StateMemory
from . import folder
from .devices import on_main
from .fit import Fit
from .notices import silenced
from .predict import run_predictor
from .preparation import model_settings
from .recipe import Recipe
from .splits import Split

logger = logging.getLogger("hier_hf")


@dataclass
class Folds:
    """Making it shows whether the data can be dealt into `data.folds` folds. Their models last until `clear`."""

    recipe: Recipe
    splits: dict[str, Split]
    out: Path
    device: torch.device
    memory: StateMemory | None

    def __post_init__(self) -> None:
        task, data = self.recipe.task, self.recipe.data
        self.records, count = self.splits["train"].records, data.folds or 0
        if (groups := len({self.recipe.group_of(one) for one in self.records if task.labels_of(one)})) < count:
            raise InputError(f"{count} folds need as many labelled {task.record_kind}, and there are {groups}.")
        self._fold_of = deal_folds(self.records, count, self.recipe.group_of, task.labels_of, data.seed)
        self.folders = [self.out / folder.FOLDS / str(number) for number in range(count)]

    def train(self, start_from: str | None) -> None:
        """Every fold's model has the labels and heads that the whole data calls for."""
        whole = {"model": model_settings(self.recipe, self.splits, start_from), "data.validation_share": 0.0}
        recipe = self.recipe.with_settings(whole | {"data.validation": None, "data.folds": None})
        for number, fold in enumerate(self.folders):
            if on_main(fold.joinpath(folder.FINISHED).is_file):
                continue
            logger.info("Fold %s of %s", number + 1, len(self.folders))
            others = [record for record in self.records if self._fold(record) != number]
            with silenced():
                part = {"train": Split(self.splits["train"].name, others)}
                Fit(recipe, part, fold, self.device, start_from, self.memory).run()
            on_main(lambda fold=fold: folder.mark_finished(fold, keep_checkpoints=False))  # type: ignore[misc]

    def predict(self, records: Sequence[Record], **options: Any) -> list[Record]:
        results: dict[int, Record] = {}
        for number, fold in enumerate(self.folders):
            if own := {index: record for index, record in enumerate(records) if self._fold(record) == number}:
                predict = run_predictor(fold, self.device, self.memory)
                results.update(zip(own, predict(list(own.values()), **options), strict=True))
        return [results[index] for index in range(len(records))]

    def clear(self) -> None:
        on_main(lambda: shutil.rmtree(self.out / folder.FOLDS))

    def _fold(self, record: Record) -> int:
        """An excerpt that is made for a picture belongs to no fold."""
        return self._fold_of.get(self.recipe.group_of(record), 0)
