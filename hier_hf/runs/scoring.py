"""The end of a run: the model's figures beside those of the majority class and of its start, and its card."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any

import torch

from ..evaluation.calibration import doubtful_labels
from ..evaluation.intervals import Score
from ..evaluation.metrics import MacroF1
from ..evaluation.results import Evaluation
from ..hub.card import is_non_commercial
from ..models.common.base_config import HierConfig
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError, quoted
from ..models.common.records import Record
from ..reports.evaluation_files import DOUBTS_FILE, write_doubts
from ..tasks import task_of
from ..tasks.base import Predict
from .devices import on_main
from .evaluate import chosen_metrics, evaluate_with
from .folder import ADAPTER
from .loading import load_config, load_model, make_pipeline, match_label_case, saved_at, shown_name, terms_of
from .predict import predictor
from .publish import document_run
from .records import checksum
from .run import Run
from .splits import Split, by_source

logger = logging.getLogger("hier_hf")

CROSS_VALIDATION = "cross-validation"
# Results, by the checksum of their records and options.
ResultCache = dict[str, list[Record]]

MAJORITY, START = "the majority class", "the starting model"
# With fewer examples than this, one answer moves a class's F1 by more than training does.
_FEWEST_OF_A_CLASS = 5
# A lead of this much or less may be one lucky answer.
_CLEAR_LEAD = 0.02
_SHOWN_CHANGES = 3


def evaluation_sets(splits: Mapping[str, Split]) -> dict[str, list[Record]]:
    """The records that are scored, by the name of their figures: a split, and a source where there are several."""
    return {
        f"{split}-{source}" if source else split: records
        for split, part in splits.items()
        if split != "train"
        for source, records in by_source(part.records).items()
    }


def cached_predictor(load: Callable[[], HierPipeline], results: ResultCache) -> Predict:
    """A predictor that computes only what `results` lacks, and loads its pipeline only then."""
    load = cache(load)

    def predict(records: Sequence[Record], **options: Any) -> list[Record]:
        if (key := checksum([options, *records])) not in results:
            results[key] = predictor(load())(records, **options)
        return deepcopy(results[key])

    return predict


def score(
    run: Run, pipe: HierPipeline, cross_validated: Predict | None = None, results: ResultCache | None = None
) -> dict[str, Evaluation]:
    """Evaluate the model on each held-out set, beside its baselines. `cross_validated` predicts the training data.

    Where training only lost, the starting model is saved in place of the trained one, and the figures are its own.
    """
    task, config, metrics = run.recipe.task, pipe.model.config, chosen_metrics(run.recipe, run.device)
    results = {} if results is None else results
    held = evaluation_sets(run.splits)
    predictors = dict.fromkeys(held, cached_predictor(lambda: pipe, results))
    if cross_validated:
        held = {CROSS_VALIDATION: run.splits["train"].records, **held}
        predictors[CROSS_VALIDATION] = cross_validated
    evaluations = {split: evaluate_with(task, metrics, predictors[split], held[split], config) for split in held}
    if "train" in run.splits:
        add_majority(evaluations, run.splits["train"].records, config)
    if run.start_from and held and (start := starting_pipeline(run.start_from, config, run.device)):
        add_start(evaluations, held, start)
        deciding = [evaluation for split, evaluation in evaluations.items() if not split.startswith("test")]
        if deciding and all(map(start_wins, deciding)):
            results.clear()
            task.keep_names(config, start.model.config)
            return _keep_start(run, start, held, deciding[0])
    for evaluation in evaluations.values():
        warn_where_no_better(evaluation)
    return evaluations


def _keep_start(
    run: Run, start: HierPipeline, held: Mapping[str, list[Record]], lost: Evaluation
) -> dict[str, Evaluation]:
    on_main(lambda: shutil.rmtree(run.out / ADAPTER, ignore_errors=True))
    on_main(lambda: start.save_pretrained(run.out))
    task, metrics = run.recipe.task, chosen_metrics(run.recipe, run.device)
    leads = gains(lost, lost.baselines[START])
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


def write_report(
    run: Run, evaluations: Mapping[str, Evaluation], warnings: Mapping[str, Sequence[str]], facts: Mapping[str, Any]
) -> dict[str, Any]:
    """Write the figures, plots and card of the model that is saved in `run.out`, and give the figures."""
    card, out = run.recipe.card, run.out
    for split, evaluation in evaluations.items():
        evaluation.warnings += warnings.get(split, [])
        evaluation.set_bootstrap_samples(run.recipe.bootstrap_samples)
    if not evaluations:
        logger.warning("Nothing was held out, so this run cannot say whether it helped. --folds 5 or --test would.")

    facts = {"data": run.data, **facts}
    inherited = terms_of(shown_name(run.origin), saved_at(run.origin)) if run.start_from else []
    if inherited:
        facts["inherited_terms"] = inherited
    figures = on_main(lambda: document_run(out, card, run.origin, facts, evaluations, run.device))
    if CROSS_VALIDATION in evaluations and (doubts := doubtful_labels(evaluations[CROSS_VALIDATION].items)):
        on_main(lambda: write_doubts(doubts, out))
        logger.info("%s lists %s labels that may be wrong, the likeliest first.", out / DOUBTS_FILE, len(doubts))
    for licence in filter(is_non_commercial, [card.data_license, *(one.get("data_license") for one in inherited)]):
        logger.warning("The training data allows no commercial use (%s), and the card says so.", licence)
    return figures


def add_majority(evaluations: Mapping[str, Evaluation], train: Sequence[Record], config: HierConfig) -> None:
    task = task_of(config)
    counts = task.count_labels(train)
    if labels := task.class_names(config):
        commonest = max(labels, key=counts.__getitem__)
        for evaluation in evaluations.values():
            evaluation.baselines[MAJORITY] = evaluation.scores_of_always(commonest)


def starting_pipeline(name: str, config: HierConfig, device: torch.device) -> HierPipeline | None:
    """None where the model `name` was made for another job, or lacks some of the classes of `config`."""
    start = load_config(name)
    if start.architectures != config.architectures or start.is_multi_label != config.is_multi_label:
        return None
    spellings = match_label_case(start, config.labels)
    if not set(task_of(config).class_names(config)) <= {*spellings["labels"], *task_of(start).class_names(start)}:
        return None
    return make_pipeline(*load_model(name, spellings), device)


def add_start(evaluations: Mapping[str, Evaluation], held: Mapping[str, Sequence[Record]], start: HierPipeline) -> None:
    task = task_of(start.model.config)
    for split, records in held.items():
        with suppress(InputError):
            task.require_targets(records, start.model.config)
            before, now = task.evaluate(predictor(start), records, start.model.config), evaluations[split]
            if before.n == now.n:
                now.baselines[START] = {key: score for key, score in before.scores.items() if key in now.scores}
                _show_changes(split, before, now)


def _show_changes(split: str, before: Evaluation, now: Evaluation) -> None:
    changed = [(old, new) for old, new in zip(before.items, now.items, strict=False) if old.label != new.label]
    for old, new in changed[:_SHOWN_CHANGES]:
        what = ", in ".join(quoted(new.place[key], 80) for key in ("term", "text", "question") if key in new.place)
        logger.info(
            "%s: %s was %s, and is now %s. Your label: %s.", split, what or "one", old.label, new.label, new.gold
        )


def gains(evaluation: Evaluation, baseline: Mapping[str, Score]) -> dict[str, float]:
    """How far the model leads in each metric. The mean over classes is left out where one is too rare to score."""
    golds = Counter(str(item.gold) for item in evaluation.items if not isinstance(item.gold, list))
    has_rare_class = min(golds.values(), default=_FEWEST_OF_A_CLASS) < _FEWEST_OF_A_CLASS
    return {
        metric: evaluation.scores[metric].value - score.value
        for metric, score in baseline.items()
        if metric in evaluation.scores and not (metric == MacroF1.key and has_rare_class)
    }


def start_wins(evaluation: Evaluation) -> bool:
    """Whether training gained in no metric, and clearly lost in one."""
    leads = gains(evaluation, evaluation.baselines.get(START, {})).values()
    return bool(leads) and max(leads) <= 0 and min(leads) < -_CLEAR_LEAD


def warn_where_no_better(evaluation: Evaluation) -> None:
    for name, scores in evaluation.baselines.items():
        leads = gains(evaluation, scores)
        behind = [
            f"{metric} ({100 * evaluation.scores[metric].value:.1f} against {100 * scores[metric].value:.1f})"
            for metric, lead in leads.items()
            if lead <= 0
        ]
        if behind and (name != START or len(behind) == len(leads) or sum(leads.values()) < 0):
            hint = "Label more." if name == START else "Label more, or check the labels."
            evaluation.warnings.append(f"This model is no better than {name} in {', '.join(behind)}. {hint}")
