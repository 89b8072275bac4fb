"""Telling a user of the stock `Trainer` what it needs in order to read records."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from .errors import InputError

TRAINER_MEND = (
    "The stock Trainer needs data_collator=processor, and remove_unused_columns=False in its TrainingArguments. "
    "hier_hf.HierTrainer needs neither."
)


class FalseAndChecksTrainer:
    """A class attribute that is False, and that checks the arguments of a `Trainer` whose constructor reads it.

    Without the processor as its collator, `Trainer` fails in its own code before a batch reaches ours. It offers a
    model no hook, so the one attribute that it asks every model for has to serve as one.
    """

    def __get__(self, model: object, owner: type) -> bool:
        frame = inspect.currentframe()
        while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != ("transformers.trainer", "__init__"):
            frame = frame.f_back
        if frame is not None:
            _check_arguments(frame.f_locals)
        return False


def _check_arguments(given: Mapping[str, Any]) -> None:
    args = given["args"]
    if getattr(args, "label_smoothing_factor", 0) or given.get("compute_loss_func"):
        raise InputError(
            "with label_smoothing_factor or compute_loss_func, Trainer drops the model's auxiliary losses. Set the "
            "model's label_smoothing, or use hier_hf.HierTrainer and its extra_losses."
        )
    if args is not None and args.world_size == 1 < int(os.environ.get("WORLD_SIZE", "1")):
        raise InputError("each of these processes would train a model of its own. On CPUs, set use_cpu=True.")
    makes_own_batches = type(given["self"]).get_train_dataloader.__module__ != "transformers.trainer"
    if makes_own_batches or not any(_holds_records(given.get(name)) for name in ("train_dataset", "eval_dataset")):
        return
    collator = given.get("data_collator")
    if collator is None or getattr(collator, "__module__", "").startswith("transformers."):
        raise InputError(f"the collators of transformers cannot make a batch of records. {TRAINER_MEND}")
    if args.remove_unused_columns and hasattr(collator, "collate_targets"):
        raise InputError(f"Trainer would remove the records' text before the processor sees it. {TRAINER_MEND}")


def _holds_records(data: Any) -> bool:
    """As against tensors that the user has made already. A stream cannot be looked into without using it up."""
    if isinstance(data, Mapping):
        return any(map(_holds_records, data.values()))
    if not hasattr(data, "__len__") or not hasattr(data, "__getitem__") or not len(data):
        return "input_ids" not in (getattr(data, "column_names", None) or ["input_ids"])
    try:
        first = data[0]
    except NotImplementedError:  # An iterable data set of torch, which knows its length.
        return False
    return isinstance(first, Mapping) and "input_ids" not in first
