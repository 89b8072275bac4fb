"""From a resolved run to a folder that is a complete Hub repository."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..data.sampling import deal_folds
from ..models.common.base_config import HierConfig
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..tasks.base import Predict
from . import folder
from .devices import on_main
from .fit import Fit
from .loading import load_model, make_pipeline
from .notices import silenced
from .predict import predictor
from .run import Run, model_settings
from .scoring import ResultCache, evaluation_sets, score, write_report
from .splits import Split, evaluation_warnings

logger = logging.getLogger("hier_hf")


def train(run: Run, results: ResultCache | None = None) -> dict[str, Any]:
    """Train, calibrate, save, score and write the card. It gives the figures of each split.

    `results` gains the predictions of the saved model, for a caller that will score it again.
    """
    if folder.is_finished(run.out):
        with folder.claimed(run.out, run.note(), run.resume):
            logger.info("%s is already finished.", run.out)
            return json.loads((run.out / "metrics.json").read_text(encoding="utf-8"))

    fit, folds = Fit(run), Folds(run) if run.recipe.data.folds else None
    warnings = evaluation_warnings(run.recipe.task, run.splits["train"].records, evaluation_sets(run.splits))
    with folder.claimed(run.out, run.note(), run.resume):
        on_main(run.write_recipe)
        if folds:
            folds.train()

        pipe = fit.train()
        fit.facts |= calibrate(run, pipe, folds)
        fit.save()
        evaluations = score(run, pipe, folds.predictor(pipe.model.config) if folds else None, results)
        figures = write_report(run, evaluations, warnings, fit.facts)

        on_main(lambda: folder.mark_finished(run.out))
        if folds:
            on_main(lambda: shutil.rmtree(run.out / folder.FOLDS))
    return figures


def calibrate(run: Run, pipe: HierPipeline, folds: "Folds | None" = None) -> dict[str, Any]:
    """Fit the temperature and thresholds of the model's configuration, on the validation set or else on the folds.

    It gives the entry of `run.json` that says so, if that was done.
    """
    recipe, config = run.recipe, pipe.model.config
    if "validation" in run.splits:
        records = run.splits["validation"].records
    else:
        records = run.splits["train"].records if folds else []
    neutral = recipe.task.uncalibrated(records, config)
    if not (recipe.calibrate and records and neutral) or "score_temperature" in recipe.model:
        return {}
    config.update(open_settings := {name: value for name, value in neutral.items() if name not in recipe.model})
    predict = folds.predictor(config) if folds and "validation" not in run.splits else predictor(pipe)
    found = recipe.task.calibration(predict, records, config)
    if not (fitted := {name: found[name] for name in open_settings if name in found}):
        logger.warning("%s held-out labels are too few to calibrate on, so scores may be too sure.", found["labels"])
        return {}
    config.update(fitted)
    logger.info(
        "Scores are calibrated on %s held-out labels: temperature %.2f.", found["labels"], next(iter(fitted.values()))
    )
    return {"calibration": {"labels": found["labels"], **fitted}}


class Folds:
    """Cross-validation: a model for each fold, and predictions of each record by the one that never saw it.

    Making it shows whether the data can be dealt into `data.folds` folds.
    """

    def __init__(self, run: Run) -> None:
        recipe, task = run.recipe, run.recipe.task
        records, count = run.splits["train"].records, recipe.data.folds or 0
        if (groups := len({recipe.group_of(one) for one in records if task.labels_of(one)})) < count:
            raise InputError(f"{count} folds need as many labelled {task.record_kind}, and there are {groups}.")
        self._run = run
        self._fold_of = deal_folds(records, count, recipe.group_of, task.labels_of, recipe.data.seed)
        self._folders = [run.out / folder.FOLDS / str(number) for number in range(count)]

    def train(self) -> None:
        """Train and save each fold's model, with the labels and heads that the whole data calls for."""
        run, whole = self._run, self._run.splits["train"]
        settings = {"model": model_settings(run.recipe, run.splits, run.start_from), "data.validation_share": 0.0}
        recipe = run.recipe.with_settings(settings | {"data.validation": None, "data.folds": None})
        for number, out in enumerate(self._folders):
            if on_main(partial(folder.is_finished, out)):
                continue
            logger.info("Fold %s of %s", number + 1, len(self._folders))
            others = Split(whole.name, [record for record in whole.records if self._fold(record) != number])
            with silenced():
                fit = Fit(replace(run, recipe=recipe, splits={"train": others}, out=out))
                fit.train()
                fit.save()
            on_main(partial(folder.mark_finished, out, keep_checkpoints=False))
        logger.info("Training on all of the data")

    def predictor(self, config: HierConfig) -> Predict:
        """The folds' models as one, with the calibration that `config` has."""
        names = self._run.recipe.task.uncalibrated(self._run.splits["train"].records, config)
        calibration = {name: getattr(config, name) for name in names}

        def predict(records: Sequence[Record], **options: Any) -> list[Record]:
            results: dict[int, Record] = {}
            for number, out in enumerate(self._folders):
                if own := {index: record for index, record in enumerate(records) if self._fold(record) == number}:
                    pipe = make_pipeline(*load_model(str(out), calibration), self._run.device)
                    if len(self._run.state_cache):  # Only a backbone that stays as it is has filled it.
                        pipe.model.backbone.state_cache = self._run.state_cache
                    results.update(zip(own, predictor(pipe)(list(own.values()), **options), strict=True))
            return [results[index] for index in range(len(records))]

        return predict

    def _fold(self, record: Record) -> int:
        """The fold of a record. An excerpt that is made for a picture belongs to none, and gets the first."""
        return self._fold_of.get(self._run.recipe.group_of(record), 0)
