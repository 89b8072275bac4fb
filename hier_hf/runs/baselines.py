"""Whether training helped: a model's figures beside those of the majority class and of the model that it began as."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import torch

from ..evaluation.results import Evaluation
from ..models.common.base_config import HierConfig
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..tasks import task_of
from .continuing import respelt
from .loading import load_config, load_model, make_pipeline
from .predict import predictor

MAJORITY, START = "the majority class", "the starting model"


def add_majority(evaluations: Mapping[str, Evaluation], train: Sequence[Record], config: HierConfig) -> None:
    task = task_of(config)
    counts = task.count_labels(train)
    if labels := task.class_names(config):
        commonest = max(labels, key=counts.__getitem__)
        for evaluation in evaluations.values():
            evaluation.baselines[MAJORITY] = evaluation.scores_of_always(commonest)


def add_start(
    evaluations: Mapping[str, Evaluation],
    held: Mapping[str, Sequence[Record]],
    name: str,
    config: HierConfig,
    device: torch.device,
) -> None:
    """A starting model that was made for another job, or lacks some of the classes, has no score on these records."""
    task, start = task_of(config), load_config(name)
    if start.architectures != config.architectures or start.is_multi_label != config.is_multi_label:
        return
    spellings = respelt(start, config.labels)
    if not set(task.class_names(config)) <= set(spellings["labels"]):
        return
    pipe = make_pipeline(*load_model(name, spellings), device)
    for split, records in held.items():
        with suppress(InputError):
            task.require_targets(records, pipe.model.config)
            before, now = task.evaluate(predictor(pipe), records, pipe.model.config), evaluations[split]
            if before.n == now.n:
                now.baselines[START] = {key: score for key, score in before.scores.items() if key in now.scores}


def warn_where_no_better(evaluation: Evaluation) -> None:
    for name, scores in evaluation.baselines.items():
        behind = [
            f"{metric} ({100 * evaluation.scores[metric].value:.1f} against {100 * score.value:.1f})"
            for metric, score in scores.items()
            if metric in evaluation.scores and evaluation.scores[metric].value <= score.value
        ]
        if behind:
            mend = "Keep using that, or label more." if name == START else "Label more, or check the labels."
            ahead = [key for key, score in scores.items() if evaluation.scores.get(key, score).value > score.value]
            if ahead and name == START:
                mend = f"It is ahead in {', '.join(ahead)}, so choose by what matters to you, or label more."
            evaluation.warnings.append(f"This model is no better than {name} in {', '.join(behind)}. {mend}")
