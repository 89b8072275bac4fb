"""Racing contenders, and what every benchmark needs to set one up."""

import ctypes
import gc
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

import hier_hf
from hier_hf.backends import use_backend

MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"


class Timing(NamedTuple):
    """The median seconds, and the most that the process's memory rose above what it held before, in MB."""

    seconds: float
    megabytes: float


def records(architecture: str, path: str) -> list[dict[str, Any]]:
    return hier_hf.read_records(architecture, Path(os.environ["HIER_HF_DATA"], path)).to_list()


def start(model_class: Any, backbone: str, backend: str = "torch", **config: Any) -> Any:
    model = model_class.from_backbone(backbone, **config).eval()
    pipe = model.pipeline_class(model, model.processor_class.from_backbone(backbone, model.config), device="cpu")
    if backend != "torch":
        use_backend(pipe, backend, ".")
    return pipe


def in_batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def processor_seconds() -> float:
    """Of this process and of those that it started, whether they have ended or not."""
    process = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in [process, *process.children()])


clock: Callable[[], float] = time.perf_counter


def race(title: str, contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> list[Timing]:
    """Run the contenders in turn, `rounds` times, and print each one's time, as a multiple of the first's too."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    rise = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, run in contenders.items():
            held, began = _reset_peak(), clock()
            with torch.inference_mode():
                run()
            seconds[name].append(clock() - began)
            rise[name] = max(rise[name], peak_megabytes() - held)

    timings = [Timing(statistics.median(seconds[name]), rise[name]) for name in contenders]
    print(f"  {title}")
    for (name, times), timing in zip(seconds.items(), timings, strict=True):
        spread, ratio = f"{min(times):.2f} to {max(times):.2f}", timing.seconds / timings[0].seconds
        print(f"    {name}: {timing.seconds:.2f} s ({spread}), {timing.megabytes:,.0f} MB, {ratio:.2f}x", flush=True)
    return timings


def peak_megabytes() -> float:
    """Of the whole process, since the last contender began."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _reset_peak() -> float:
    """Freed memory goes back to the system first, or one contender would run in what another left. It needs Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()
