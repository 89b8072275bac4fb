"""The end of a run: the saved model's figures beside its baselines, its recipe and its card."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml

from ..evaluation.calibration import doubtful_labels
from ..evaluation.results import Evaluation
from ..hub.card import is_non_commercial
from ..models.common.base_pipeline import HierPipeline
from ..models.common.records import Record
from ..models.common.state_memory import StateMemory
from ..reports.evaluation_files import DOUBTS_FILE, write_doubts
from . import baselines
from .continuing import terms_of
from .devices import on_main
from .evaluate import chosen_metrics, evaluate_with
from .folder import ADAPTER, KEPT_RESULTS, RECIPE_FILE
from .folds import Folds
from .loading import load_config, saved_at, shown_name
from .mixing import by_source
from .predict import predictor, run_predictor
from .publish import document_run
from .recipe import Recipe
from .splits import Split

logger = logging.getLogger("hier_hf")

CROSS_VALIDATION = "cross-validation"


def held_sets(splits: Mapping[str, Split]) -> dict[str, list[Record]]:
    """The records that are scored, by the name of their figures: a split, and a source where there are several."""
    return {
        f"{split}-{source}" if source else split: records
        for split, part in splits.items()
        if split != "train"
        for source, records in by_source(part.records).items()
    }


@dataclass
class Scoring:
    recipe: Recipe
    splits: dict[str, Split]
    out: Path
    device: torch.device
    start_from: str | None = None
    memory: StateMemory | None = None

    def report(
        self, facts: Mapping[str, Any], warnings: Mapping[str, Sequence[str]], folds: Folds | None = None
    ) -> dict[str, Any]:
        """Evaluate the model as it was saved, write what tells of it, and give the figures."""
        recipe, out = self.recipe, self.out
        evaluations = self._evaluate(folds)
        for split, evaluation in evaluations.items():
            evaluation.warnings += warnings.get(split, [])
            evaluation.draw(recipe.bootstrap_samples)
        if not evaluations:
            logger.warning("Nothing was held out, so this run cannot say whether it helped. --folds 5 or --test would.")

        origin, config = self.start_from or str(recipe.backbone), load_config(str(out))
        inherited = terms_of(shown_name(origin), saved_at(origin)) if self.start_from else []
        facts = {**facts, **({"inherited_terms": inherited} if inherited else {})}
        on_main(self._write_recipe)
        figures = on_main(
            lambda: document_run(out, recipe.task, config, recipe.card, origin, facts, evaluations, self.device)
        )
        if folds and (doubts := doubtful_labels(evaluations[CROSS_VALIDATION].items)):
            on_main(lambda: write_doubts(doubts, out))
            logger.info("%s lists %s labels that may be wrong, the likeliest first.", out / DOUBTS_FILE, len(doubts))
        for licence in filter(
            is_non_commercial, [recipe.card.data_license, *(t.get("data_license") for t in inherited)]
        ):
            logger.warning("The training data allows no commercial use (%s), and the card says so.", licence)
        return figures

    def _evaluate(self, folds: Folds | None) -> dict[str, Evaluation]:
        task, config = self.recipe.task, load_config(str(self.out))
        predict, metrics = run_predictor(self.out, self.device, self.memory), chosen_metrics(self.recipe, self.device)
        held = ({CROSS_VALIDATION: folds.records} if folds else {}) | held_sets(self.splits)
        evaluations = {
            split: evaluate_with(
                task, metrics, folds.predict if folds and split == CROSS_VALIDATION else predict, records, config
            )
            for split, records in held.items()
        }
        if "train" in self.splits:
            baselines.add_majority(evaluations, self.splits["train"].records, config)
        if self.start_from and held and (start := baselines.starting_pipeline(self.start_from, config, self.device)):
            baselines.add_start(evaluations, held, start)
            deciding = [evaluation for split, evaluation in evaluations.items() if not split.startswith("test")]
            if deciding and all(map(baselines.start_wins, deciding)):
                return self._keep_start(start, held, deciding[0])
        for evaluation in evaluations.values():
            baselines.warn_where_no_better(evaluation)
        return evaluations

    def _keep_start(
        self, start: HierPipeline, held: Mapping[str, list[Record]], lost: Evaluation
    ) -> dict[str, Evaluation]:
        """Save the starting model in place of the trained one, and give its figures."""

        def save() -> None:
            for stale in (ADAPTER, KEPT_RESULTS):
                shutil.rmtree(self.out / stale, ignore_errors=True)
            start.save_pretrained(self.out)

        on_main(save)
        task, metrics = self.recipe.task, chosen_metrics(self.recipe, self.device)
        leads = baselines.gains(lost, lost.baselines[baselines.START])
        worst = min(leads, key=leads.__getitem__)
        evaluations = {
            split: evaluate_with(task, metrics, predictor(start), records, start.model.config)
            for split, records in held.items()
        }
        for evaluation in evaluations.values():
            evaluation.warnings.append(
                f"Training gained nothing, and lost {-100 * leads[worst]:.1f} points of {worst}. So the weights of "
                "the starting model are kept, and these figures are theirs. Label more, and train again."
            )
        return evaluations

    def _write_recipe(self) -> None:
        left_out = ["variants", "may_differ", "seeds", *["backbone"] * (self.start_from is not None)]
        resolved = {key: value for key, value in self.recipe.to_dict().items() if key not in left_out}
        text = yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True)
        (self.out / RECIPE_FILE).write_text(text, encoding="utf-8")
