"""Where work runs: the device, its precision, and the processes that `accelerate launch` or `torchrun` started."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, is_bf16_available
from torch import distributed

from ..models.common.errors import InputError, quoted

Result = TypeVar("Result")


def choose_device(name: str | None) -> torch.device:
    """As `own_device`, for a command. It joins the other processes, where a launcher started several."""
    device = own_device(name)
    if _local_rank() is not None:
        PartialState(cpu=device.type == "cpu")  # The first call in a process fixes accelerate's state for good.
    return device


def own_device(name: str | None) -> torch.device:
    """The named device; by default an accelerator where there is one. Each of several processes gets its own."""
    present = (torch.accelerator.is_available() and torch.accelerator.current_accelerator()) or torch.device("cpu")
    kinds = {"cpu", present.type}
    kind, _, index = (name or present.type).partition(":")
    if kind not in kinds or not (index or "0").isdecimal():
        raise InputError(f"--device {quoted(name)} is not available here. Choose from: {', '.join(sorted(kinds))}.")
    if (rank := _local_rank()) is not None and kind != "cpu":
        return torch.device(kind, rank % torch.accelerator.device_count())
    return torch.device(name or kind)


def _local_rank() -> int | None:
    """Both launchers set these variables. A batch system that runs unrelated processes side by side sets others."""
    is_launched = "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1
    return int(os.environ["LOCAL_RANK"]) if is_launched else None


def mixed_precision(device: torch.device) -> dict[str, bool]:
    """The training argument that turns it on, where the device has it. Most CPUs are slower with it."""
    if device.type == "cuda":
        return {"bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16": True}
    return {"bf16": True} if device.type == "mps" and is_bf16_available() else {}


def autocast(device: torch.device) -> AbstractContextManager[Any]:
    precision = mixed_precision(device)
    dtype = torch.bfloat16 if "bf16" in precision else torch.float16
    return torch.autocast(device.type, dtype) if precision else nullcontext()


def process_count() -> int:
    return PartialState().num_processes if distributed.is_available() and distributed.is_initialized() else 1


def is_main_process() -> bool:
    return process_count() == 1 or PartialState().is_main_process


def on_main(action: Callable[[], Result]) -> Result:
    """Run `action` on the main process alone. The others wait for it, and get its result or its error."""
    if process_count() == 1:
        return action()
    outcome: list[Any] = [None, None]
    if is_main_process():
        try:
            outcome[0] = action()
        except (InputError, OSError) as error:
            outcome[1] = error
    result, failure = broadcast_object_list(outcome)
    if failure is not None:
        raise failure
    return result


def split_among_processes(work: Callable[[Sequence[Any]], list[Result]], items: Sequence[Any]) -> list[Result]:
    """`work(items)`, with each process doing its share. All must call it with the same items, and all get the whole."""
    if (count := process_count()) == 1:
        return work(items)
    shares = gather_object([work(items[PartialState().process_index :: count])])
    return [shares[index % count][index // count] for index in range(len(items))]
