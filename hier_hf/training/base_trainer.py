"""Training on records: loss terms, rates by group, schedules and adapters."""

import copy
import dataclasses
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import EvalLoopOutput

from ..models.common.base_model import HierModel
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, check_names, located, quoted
from ..models.common.saving import writing_to
from .arguments import HierTrainingArguments, freeze_lower_layers, set_backbone_dropout
from .lora import add_adapters, has_adapters, merged_copy, save_adapter, without_wrapper

logger = logging.getLogger("hier_hf")

LossTerm = Callable[[HierModel, Mapping[str, Tensor], Any], Tensor]
RecordMetrics = Callable[[HierModel, HierProcessor, Any], Mapping[str, float]]

_TERM_SCALES = "loss_term_scales"


class BaseHierTrainer(Trainer):
    """All of `HierTrainer` but pushing. Its arguments are described there."""

    model: Any

    def __init__(
        self,
        model: Any,
        args: TrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: HierProcessor | None = None,
        *,
        extra_losses: Mapping[str, LossTerm] | None = None,
        record_metrics: RecordMetrics | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("compute_loss_func") is not None:
            raise InputError(
                "compute_loss_func would drop the model's auxiliary losses. Pass your term in extra_losses."
            )
        processor = data_collator if processing_class is None else processing_class
        if not hasattr(processor, "collate_targets"):
            raise InputError("HierTrainer needs the model's processor. Pass processing_class=processor.")
        args = HierTrainingArguments() if args is None else copy.copy(args)
        args.remove_unused_columns = False
        if args.n_gpu > 1:
            # Trainer would use DataParallel, which averages the parts of a batch whatever their numbers of targets.
            logger.warning(
                "Training on one of %s GPUs. To use all, start it with torchrun --nproc-per-node %s.", *[args.n_gpu] * 2
            )
            args._n_gpu = 1
        if args.ddp_find_unused_parameters is None:
            args.ddp_find_unused_parameters = True  # A head has no gradient in a batch without its targets.
        if args.accelerator_config.dispatch_batches is None:  # Batches differ in width, and cannot be joined.
            args.accelerator_config = dataclasses.replace(args.accelerator_config, dispatch_batches=False)
        self._hub_token, args.hub_token = args.hub_token, None  # The arguments are saved with each checkpoint.
        ours = without_wrapper(model)
        config = ours.config
        if args.label_smoothing_factor:
            # Trainer's own smoothing takes the labels away from the model, and its auxiliary losses with them.
            config.label_smoothing, args.label_smoothing_factor = args.label_smoothing_factor, 0.0
        if weights := getattr(args, "class_weights", None):
            config.class_weights = _balanced_weights(train_dataset, processor) if weights == "balanced" else weights
        config.check()
        with located("learning_rates"):
            check_names(getattr(args, "learning_rates", {}), ours.parameter_groups)
        if isinstance(args, HierTrainingArguments) and args.lora_rank and not has_adapters(model):
            model = add_adapters(model, args)
        if (frozen_layers := getattr(args, "frozen_layers", None)) is not None:
            freeze_lower_layers(ours, frozen_layers)
        if (dropout := getattr(args, "backbone_dropout", None)) is not None:
            set_backbone_dropout(ours, dropout)
        if getattr(args, "long_warmup", False):
            args.warmup_steps = max(1000, len(train_dataset) // 10)

        super().__init__(model, args, data_collator or processor, train_dataset, eval_dataset, processor, **kwargs)
        if patience := getattr(args, "early_stopping_patience", None):
            self.add_callback(EarlyStoppingCallback(patience))
        self.extra_losses = dict(extra_losses or {})
        self.record_metrics = record_metrics
        self._term_totals: dict[str, Tensor] = {}
        self._term_batches = 0
        self._counts: dict[str, Tensor] = {}

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """Records have no `input_ids` for the stock sampler to measure, so their tokens are counted here."""
        records = self.train_dataset if train_dataset is None else train_dataset
        strategy = getattr(self.args, "train_sampling_strategy", None)
        if strategy != "group_by_length" or not isinstance(records, Sized):
            return super()._get_train_sampler(train_dataset)
        processor = self.processing_class
        lengths = [example.num_tokens for example in processor.encode_all(processor.check_all(records))]
        return LengthGroupedSampler(self.args.train_batch_size * self.args.gradient_accumulation_steps, lengths=lengths)

    def _get_eval_sampler(self, eval_dataset: Any) -> None:
        """In order, whatever the training strategy: predictions must keep their places."""

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        """The stock optimizer, with its groups divided further by the model's `parameter_group`."""
        rates = getattr(self.args, "learning_rates", None)
        given = () if model is None else (model,)  # Early versions of transformers 5 take none.
        if self.optimizer is not None or not rates:
            return super().create_optimizer(*given)
        ours = without_wrapper(self.model)
        group_of = {parameter: ours.parameter_group(name) for name, parameter in ours.named_parameters()}

        optimizer = super().create_optimizer(*given)
        stock_groups, optimizer.param_groups = optimizer.param_groups, []
        for stock in stock_groups:
            members = defaultdict(list)
            for parameter in stock["params"]:
                members[group_of[parameter]].append(parameter)
            for name, parameters in members.items():
                optimizer.add_param_group(
                    {**stock, "params": parameters, "lr": rates.get(name, stock["lr"]), "name": name}
                )
        return optimizer

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: Any) -> tuple[list[Any], Any]:
        """Apply the model's schedule, and note on each part of a divided batch its share of each term's targets."""
        batches, num_items = super().get_batch_samples(epoch_iterator, num_batches, device)
        progress = self.state.global_step / max(1, self.state.max_steps)
        batches = [without_wrapper(self.model).schedule_batch(batch, progress) for batch in batches]
        if batches and len(batches) * self.args.world_size > 1:
            counts = [without_wrapper(self.model).count_targets(batch) for batch in batches]
            table = torch.stack([torch.stack(list(count.values())) for count in counts]).float().to(device)
            scales = table / self.accelerator.reduce(table.mean(0), "mean").clamp(min=1e-9)
            for batch, count, row in zip(batches, counts, scales, strict=True):
                batch[_TERM_SCALES] = dict(zip(count, row, strict=True))
        return batches, num_items

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        scales = inputs.pop(_TERM_SCALES, {})
        _, outputs = super().compute_loss(model, inputs, return_outputs=True, num_items_in_batch=num_items_in_batch)
        terms = {name: term.mean() * scales.get(name, 1) for name, term in outputs["loss_terms"].items()}
        for name, term_of in self.extra_losses.items():
            if name in terms:
                raise InputError(f'extra_losses: the model has a term "{name}" of its own. Choose another name.')
            terms[name] = term_of(without_wrapper(self.model), inputs, outputs)
        if model.training:
            self._term_batches += 1
            for name, term in terms.items():
                self._term_totals[name] = self._term_totals.get(name, 0) + term.detach()
            for name, count in without_wrapper(self.model).logged_counts(inputs).items():
                self._counts[name] = self._counts.get(name, 0) + count
        loss = sum(terms.values())
        return (loss, outputs) if return_outputs else loss

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        """A loss that is not finite stops the run before it reaches the weights."""
        loss = super().training_step(*args, **kwargs)
        if not loss.isfinite():
            terms = [name for name, total in self._term_totals.items() if not total.isfinite()]
            raise _diverged(f"the loss term {' and '.join(map(quoted, terms))} is", self.state.global_step + 1)
        return loss

    def _require_finite_weights(self) -> None:
        if not torch.stack([weight.isfinite().all() for weight in self.model.parameters()]).all():
            raise _diverged("the weights are", self.state.global_step)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        """A good checkpoint never makes way for one of broken weights, or for one that is half written."""
        self._require_finite_weights()
        folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        pushes, self.args.push_to_hub = self.args.push_to_hub, False  # A failed push must not pass for a failed write.
        try:
            with writing_to(folder):
                super()._save_checkpoint(model, trial)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        finally:
            self.args.push_to_hub = pushes
        if pushes:
            self._push_from_checkpoint(str(folder))

    def _load_rng_state(self, checkpoint: str | None) -> None:
        """numpy 1 and numpy 2 give the function that rebuilds an array different names. Either may have saved."""
        rebuild: Any = np.empty(0).__reduce__()[0]
        names: list[Any] = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
        with torch.serialization.safe_globals(names):
            super()._load_rng_state(checkpoint)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            for name, total in self._term_totals.items():
                logs[f"loss_{name}"] = self.accelerator.reduce(total / self._term_batches, "mean").item()
            logs.update({name: self.accelerator.reduce(count, "sum").item() for name, count in self._counts.items()})
            self._term_totals, self._term_batches, self._counts = {}, 0, {}
            groups = self.optimizer.param_groups
            logs.update({f"learning_rate_{group['name']}": group["lr"] for group in groups if "name" in group})
        super().log(logs, start_time)

    def evaluation_loop(
        self, dataloader: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any
    ) -> EvalLoopOutput:
        if self.is_in_train:
            self._require_finite_weights()
        output = super().evaluation_loop(dataloader, *args, metric_key_prefix=metric_key_prefix, **kwargs)
        if self.record_metrics is not None and f"{metric_key_prefix}_loss" in output.metrics:
            figures = self.record_metrics(without_wrapper(self.model), self.processing_class, dataloader.dataset)
            output.metrics.update({f"{metric_key_prefix}_{name}": value for name, value in figures.items()})
        return output

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save a folder that loads anywhere. Adapters are merged into it; checkpoints keep them apart."""
        if _internal_call:
            super().save_model(output_dir, _internal_call=True)
            return
        self._save_whole(output_dir)

    def save_adapter(self, folder: str | os.PathLike[str], base: str | None = None) -> None:
        """Save the LoRA adapters and the layers above the backbone alone, which `hier_hf.load` and peft open.

        `base` names the backbone or the saved model that training started from, by default as it was loaded.
        """
        if not has_adapters(self.model):
            raise InputError("this model has no LoRA adapters. Set lora_rank, or use save_model.")
        config = self.model.config
        if self.args.should_save:
            base = base or config.name_or_path or config.text_config.name_or_path
            save_adapter(self.model, self.processing_class, folder, base)

    def _save_whole(self, output_dir: str | None) -> None:
        training = self.model
        self.model = merged_copy(training) if has_adapters(training) else training
        try:
            super().save_model(output_dir, _internal_call=True)
        finally:
            self.model = training


def _diverged(what: str, step: int) -> InputError:
    return InputError(
        f"training stopped at step {step}: {what} not finite. The last checkpoint is as it was. Train again with a "
        "lower learning_rate, or without fp16."
    )


def _balanced_weights(records: Any, processor: Any) -> dict[str, float]:
    """`targets / (classes * targets of the class)`, so that the weights average 1 over the training set."""
    counts = torch.zeros(len(processor.labels))
    for record in records:
        if (labels := processor([record]).get("labels")) is not None:
            if labels.is_floating_point() or not processor.labels:
                raise InputError('class_weights cannot be "balanced" unless each record has one class. Give weights.')
            counts += labels[labels >= 0].bincount(minlength=len(counts))
    present = {label: count for label, count in zip(processor.labels, counts.tolist(), strict=True) if count}
    return {label: sum(present.values()) / (len(present) * count) for label, count in present.items()}
