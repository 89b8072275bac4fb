"""Training on splits that are already read, and saving the model."""

import json
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from ..models.common.base_model import HierModel
from ..models.common.state_memory import StateMemory
from ..reports.json_files import write_json, write_json_lines
from ..training.lora import has_adapters, without_wrapper
from . import folder
from .devices import on_main
from .interruption import saving_when_stopped
from .preparation import prepare_pretrainer, prepare_trainer, training_arguments
from .recipe import Recipe
from .splits import Split
from .trainer import HierTrainer


@dataclass
class Fit:
    """The trainers of one model. Making them shows any fault of the data or the settings, and writes nothing."""

    recipe: Recipe
    splits: dict[str, Split]
    out: Path
    device: torch.device
    start_from: str | None = None
    memory: StateMemory | None = None

    def __post_init__(self) -> None:
        self.args = training_arguments(self.recipe, self.out, self.device)
        self._trainer = prepare_trainer(self.recipe, self.splits, self.args, self.start_from)
        if self.recipe.pretraining:
            self._pretrainer = prepare_pretrainer(self.recipe, self.splits, self.out, self.device, self.start_from)

    @property
    def model(self) -> HierModel:
        return without_wrapper(self._trainer.model)

    def run(self) -> dict[str, Any]:
        """Train from the last checkpoint, save the model in `out`, and give the facts that `run.json` keeps."""
        facts: dict[str, Any] = {}
        base = self.start_from or self.recipe.backbone
        if self.recipe.pretraining:
            facts["pretraining"] = _pretrain(self._pretrainer, self.out / folder.PRETRAINING)
            base = str(self.out / folder.PRETRAINING)
            self._trainer = prepare_trainer(self.recipe, self.splits, self.args, base)
        self.model.backbone.state_memory = self.memory
        set_seed(self.args.seed)  # The weights are the same whether or not folds were trained meanwhile.
        steps = _train_and_save(self._trainer, self.out)
        if has_adapters(self._trainer.model):
            self._trainer.save_adapter(self.out / folder.ADAPTER, base)
        return {**facts, "steps": steps, "parameters": self.model.parameter_counts()}


def _pretrain(trainer: HierTrainer, out: Path) -> dict[str, Any]:
    """Pretrain unless that is done, and give its size."""
    if not on_main(lambda: folder.is_finished(out)):
        steps, processor = _train_and_save(trainer, out), trainer.processing_class
        tokens = sum(
            e.num_tokens for record in trainer.train_dataset for e in processor.encode([processor.check(record)])
        )
        size = {"records": len(trainer.train_dataset), "tokens": tokens, "epochs": trainer.state.epoch, "steps": steps}
        on_main(lambda: write_json(out / "run.json", size))
        on_main(lambda: folder.mark_finished(out))
    return json.loads((out / "run.json").read_text(encoding="utf-8"))


def _train_and_save(trainer: HierTrainer, out: Path) -> int:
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
