"""Training one model: its trainers, its checkpoints, and stopping cleanly on Ctrl-C or SIGTERM."""

import json
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from transformers import Trainer, TrainerCallback, set_seed

from ..data.io.reading import ReadContext
from ..data.record_sets import to_dataset
from ..models.common.base_model import HierModel
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError, located
from ..pretrained.assembly import assembled
from ..pretrained.catalogue import format_1_backbone
from ..reports.json_files import write_json, write_json_lines
from ..training.arguments import keeps_states
from ..training.lora import has_adapters, without_wrapper
from . import folder
from .devices import on_main
from .evaluate import record_metrics
from .loading import load_pipeline, make_pipeline, start_model
from .notices import report_counts
from .run import Run, model_settings, training_arguments
from .splits import check_tokenised, weighted_records
from .trainer import HierTrainer

logger = logging.getLogger("hier_hf")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Fit:
    """The trainers of a run's model. Making them shows any fault of the data or the settings, and writes nothing."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._trainer = _make_trainer(run, run.start_from)
        self._pretrainer = _make_pretrainer(run) if run.recipe.pretraining else None
        self._base = run.origin
        self.facts: dict[str, Any] = {}

    @property
    def model(self) -> HierModel:
        return without_wrapper(self._trainer.model)

    def train(self) -> HierPipeline:
        """Train from the last checkpoint, and give the model's pipeline. `facts` gains what `run.json` keeps."""
        run = self._run
        if self._pretrainer:
            self._base = str(run.out / folder.PRETRAINING)
            self.facts["pretraining"] = _pretrain(self._pretrainer, Path(self._base))
            self._trainer, self._pretrainer = _make_trainer(run, self._base), None
        elif keeps_states(self.model, self._trainer.args):
            self.model.backbone.state_cache = run.state_cache
        set_seed(self._trainer.args.seed)  # The weights are the same whether or not folds were trained meanwhile.
        if any(weight.requires_grad for weight in self.model.parameters()):  # Otherwise all was learnt directly.
            _train(self._trainer, run.out)
        self._trainer.optimizer = self._trainer.lr_scheduler = None  # Their memory is free for scoring.
        self.facts |= {"steps": self._trainer.state.global_step, "parameters": self.model.parameter_counts()}
        return make_pipeline(self.model.eval(), self._trainer.processing_class)

    def save(self) -> None:
        _save(self._trainer, self._run.out)
        if has_adapters(self._trainer.model):
            self._trainer.save_adapter(self._run.out / folder.ADAPTER, self._base)


def _make_trainer(run: Run, start_from: str | None) -> HierTrainer:
    recipe, splits, task = run.recipe, run.splits, run.recipe.task
    args, origin = training_arguments(recipe, run.out, run.device), start_from
    # A run goes on with the model that it began with.
    if start_from and folder.began_in_format_1(run.out) and (backbone := format_1_backbone(start_from)):
        origin = str(assembled(backbone))
    settings = model_settings(recipe, splits, origin)
    if saved := folder.checkpoint_config(run.out):
        settings |= task.config_class.from_pretrained(saved.parent).own_settings()
    set_seed(args.seed)
    model, processor = start_model(task.model_class, settings, recipe.backbone, origin)
    for split, part in splits.items():
        check_tokenised(split, part, task, processor, model.config, recipe.data)

    validation = splits["validation"].records if "validation" in splits else []
    known = ["loss", *task.metric_names(validation, model.config)]
    if (args.metric_for_best_model or "loss").removeprefix("eval_") not in known:
        if "metric_for_best_model" in recipe.training:
            raise InputError(f"training: metric_for_best_model must be one of: {', '.join(known)}.")
        args.metric_for_best_model = known[1]

    reading, records = ReadContext(recipe.data), splits["train"].records
    if start_from:
        task.freeze_untaught(model, records)
    if recipe.data.streaming:
        records = records.by_block(lambda block: weighted_records(recipe, block, reading, model.config), args.seed)
        len(records)  # This pass makes the counts.
    else:
        if start_from:
            records = task.rehearsed(records, model.config, lambda: load_pipeline(start_from, args.device.type))
        task.learn_directly(records, processor, model.config)
        records = to_dataset(weighted_records(recipe, records, reading, model.config))
    report_counts("train", reading)
    return HierTrainer(
        model,
        args,
        train_dataset=records,
        eval_dataset=to_dataset(validation) if validation else None,
        processing_class=processor,
        record_metrics=record_metrics,
    )


def _make_pretrainer(run: Run) -> HierTrainer:
    recipe, task = run.recipe, run.recipe.task
    args = training_arguments(recipe, run.out / folder.PRETRAINING, run.device, "pretraining")
    assert task.pretraining_class is not None
    set_seed(args.seed)
    with located("pretraining"):
        model, processor = start_model(task.pretraining_class, recipe.model, recipe.backbone, run.start_from)
    records = run.splits["train"].records
    if recipe.data.streaming:
        records = records.by_block(task.pretraining_records, args.seed)
    else:
        records = task.pretraining_records(records)
    return HierTrainer(model, args, train_dataset=records, processing_class=processor)


def _pretrain(trainer: HierTrainer, out: Path) -> dict[str, Any]:
    """Pretrain and save, unless that is done, and give the size of that training."""
    if not on_main(lambda: folder.is_finished(out)):
        _train(trainer, out)
        _save(trainer, out)
        processor, records, state = trainer.processing_class, trainer.train_dataset, trainer.state
        tokens = sum(example.num_tokens for one in records for example in processor.encode([processor.check(one)]))
        size = {"records": len(records), "tokens": tokens, "epochs": state.epoch, "steps": state.global_step}
        on_main(lambda: write_json(out / "run.json", size))
        on_main(lambda: folder.mark_finished(out))
    return json.loads((out / "run.json").read_text(encoding="utf-8"))


def _train(trainer: HierTrainer, out: Path) -> None:
    with redirect_stdout(sys.stderr), saving_when_stopped(trainer):
        trainer.train(resume_from_checkpoint=on_main(lambda: folder.last_checkpoint(out)))


def _save(trainer: HierTrainer, out: Path) -> None:
    trainer.save_model(str(out))
    on_main((out / "training_args.bin").unlink)  # A pickle, which a Hub repository is better without.
    on_main(lambda: write_json_lines(out / "logs" / "history.jsonl", trainer.state.log_history))


class Interrupted(KeyboardInterrupt):
    """`status` is what a shell gives a process that the signal ends."""

    def __init__(self, step: int, number: int) -> None:
        super().__init__(f"Stopped at step {step}, with a checkpoint.")
        self.status = 128 + number


class _SaveAndStop(TrainerCallback):
    def __init__(self, trainer: Trainer) -> None:
        self.accelerator, self.signal, self.is_stopping = trainer.accelerator, 0, False

    def on_signal(self, number: int, frame: Any) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        logger.warning("Stopping after this step, with a checkpoint. Ctrl-C again stops at once.")

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # After an epoch's last step comes its evaluation, which a run that resumed here would never make.
        if not float(state.epoch).is_integer():
            self.on_epoch_end(args, state, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.signal:
            self.accelerator.set_trigger()
        if self.accelerator.check_trigger() and not control.should_training_stop:
            control.should_save = self.is_stopping = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.is_stopping:
            raise Interrupted(state.global_step, self.signal or signal.SIGTERM)


@contextmanager
def saving_when_stopped(trainer: Trainer) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield
        return
    trainer.add_callback(callback := _SaveAndStop(trainer))
    before = {number: signal.signal(number, callback.on_signal) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if callback.signal:  # It came in the last step.
        raise Interrupted(trainer.state.global_step, callback.signal)
