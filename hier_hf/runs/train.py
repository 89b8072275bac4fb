"""From a recipe to a folder that is a complete Hub repository."""

import json
import logging
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
import yaml

from ..evaluation.report import write_json, write_json_lines
from ..training.lora import without_wrapper
from . import folder
from .devices import choose_device, on_main, process_count
from .evaluate import chosen_metrics, evaluate_with
from .interruption import saving_when_stopped
from .loading import load_config
from .mixing import by_source
from .predict import run_predictor
from .preparation import prepare_pretrainer, prepare_trainer, training_arguments
from .publish import document_run
from .recipe import SPLITS, Recipe
from .splits import Split, read_splits
from .trainer import HierTrainer

logger = logging.getLogger("hier_hf")


def train(
    recipe: Recipe, out: Path, start_from: str | None = None, device_name: str | None = None, resume: bool = False
) -> dict[str, Any]:
    """Train, save into `out`, evaluate what was saved, and give the figures of each split."""
    device = choose_device(device_name)
    on_main(lambda: folder.check_free(out, resume))
    args = training_arguments(recipe, out, device)
    chosen_metrics(recipe, device)
    splits = read_splits(recipe)
    data = {split: part.describe() for split, part in splits.items()}
    made_from = {**recipe.to_dict(), "from": start_from, "records": data, "processes": process_count()}
    made_from["data"] = {key: value for key, value in made_from["data"].items() if key not in SPLITS}

    if folder.is_finished(out):
        with folder.claimed(out, made_from, resume):
            logger.info("%s is already finished.", out)
            return json.loads((out / "metrics.json").read_text(encoding="utf-8"))

    trainer = prepare_trainer(recipe, splits, args, start_from)
    pretrainer = prepare_pretrainer(recipe, splits, out, device, start_from) if recipe.pretraining else None
    with folder.claimed(out, made_from, resume):
        facts: dict[str, Any] = {"data": data}
        if pretrainer is not None:
            facts["pretraining"] = _pretrain(pretrainer, out / folder.PRETRAINING)
            trainer = prepare_trainer(recipe, splits, args, str(out / folder.PRETRAINING))
        facts |= {"steps": _fit(trainer, out), "parameters": without_wrapper(trainer.model).parameter_counts()}
        del trainer, pretrainer

        figures = report(recipe, splits, out, device, start_from, facts)
        on_main(lambda: folder.mark_finished(out))
    return figures


def _pretrain(trainer: HierTrainer, out: Path) -> dict[str, Any]:
    """Pretrain unless that is done, and give its size."""
    if not on_main(lambda: folder.is_finished(out)):
        steps, processor = _fit(trainer, out), trainer.processing_class
        tokens = sum(
            e.num_tokens for record in trainer.train_dataset for e in processor.encode([processor.check(record)])
        )
        size = {"records": len(trainer.train_dataset), "tokens": tokens, "epochs": trainer.state.epoch, "steps": steps}
        on_main(lambda: write_json(out / "run.json", size))
        on_main(lambda: folder.mark_finished(out))
    return json.loads((out / "run.json").read_text(encoding="utf-8"))


def _fit(trainer: HierTrainer, out: Path) -> int:
    """Train from the last checkpoint, save the model, and give the number of steps."""
    with redirect_stdout(sys.stderr), saving_when_stopped(trainer):
        trainer.train(resume_from_checkpoint=on_main(lambda: folder.last_checkpoint(out)))
    trainer.save_model(str(out))

    def tidy() -> None:
        shutil.rmtree(out / folder.KEPT_RESULTS, ignore_errors=True)
        (out / "training_args.bin").unlink()  # A pickle, which a Hub repository is better without.
        write_json_lines(out / "logs" / "history.jsonl", trainer.state.log_history)

    on_main(tidy)
    return trainer.state.global_step


def report(
    recipe: Recipe,
    splits: dict[str, Split],
    out: Path,
    device: torch.device,
    start_from: str | None,
    facts: dict[str, Any],
) -> dict[str, Any]:
    """Evaluate the model as it was saved, and write the figures, the recipe, the run's facts and the card."""
    config, predict, metrics = load_config(str(out)), run_predictor(out, device), chosen_metrics(recipe, device)
    held = {
        f"{split}-{source}" if source else split: records
        for split, part in splits.items()
        if split != "train"
        for source, records in by_source(part.records).items()
    }
    evaluations = {split: evaluate_with(metrics, predict, records, config) for split, records in held.items()}
    resolved = {key: value for key, value in recipe.to_dict().items() if key not in ("variants", "may_differ", "seeds")}
    if start_from is not None:
        resolved.pop("backbone", None)
    text, origin = yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True), start_from or str(recipe.backbone)
    on_main(lambda: (out / folder.RECIPE_FILE).write_text(text, encoding="utf-8"))
    figures = on_main(lambda: document_run(out, config, recipe.card, origin, facts, evaluations, device))
    if recipe.card.non_commercial:
        logger.warning(
            "The training data allows no commercial use (%s), and the card says so.", recipe.card.data_license
        )
    return figures
