"""Whether training helped: a model's figures beside those of the majority class and of the model that it began as."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import torch

from ..evaluation.intervals import Score
from ..evaluation.metrics import MacroF1
from ..evaluation.results import Evaluation
from ..models.common.base_config import HierConfig
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError, quoted
from ..models.common.records import Record
from ..tasks import task_of
from .continuing import respelt
from .loading import load_config, load_model, make_pipeline
from .predict import predictor

logger = logging.getLogger("hier_hf")

MAJORITY, START = "the majority class", "the starting model"
# With fewer examples than this, one answer moves a class's F1 by more than training does.
_FEWEST_OF_A_CLASS = 5
# A lead of this much or less may be one lucky answer.
_CLEAR_LEAD = 0.02
_SHOWN_CHANGES = 3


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
    spellings = respelt(start, config.labels)
    if not set(task_of(config).class_names(config)) <= set(spellings["labels"]):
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
            mend = "Label more." if name == START else "Label more, or check the labels."
            evaluation.warnings.append(f"This model is no better than {name} in {', '.join(behind)}. {mend}")
