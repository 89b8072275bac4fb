"""`hier-hf export`: a copy of a model with its encoder's graph, and a check of that against the model itself."""

import math
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from ..backends.onnx_encoder import GRAPHS_FOLDER
from ..data.io.reading import ReadContext
from ..data.public_data import locate
from ..hub.pushing import PLOTS
from ..models.common.base_config import HierConfig
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.records import Record
from ..models.common.saving import staged
from ..reports.json_files import write_json
from ..tasks.base import Task
from .folder import describe_machine, require_empty
from .loading import device_for, load_pipeline, put_on_backend, saved_at
from .notices import report_counts
from .predict import CHUNK_CHARACTERS, predictor
from .recipe import Recipe
from .recipe_files import RECIPE_FILE, load_recipe
from .records import read_context

_DOCUMENTS = ("README.md", "LICENSE", RECIPE_FILE, "run.json", "metrics.json", PLOTS)
_RECORDS = 300
_LEAST_AGREEMENT, _LEAST_SPEED_UP = 0.98, 1.2
# Two predicted numbers agree if they differ by no more than this, or by this share.
_NUMBER_TOLERANCE = 0.05


@dataclass
class BackendComparison:
    """A back end against the float model on torch, on the same records.

    Args:
        items: What either decided, such as aspects or turns. One that only one of them found counts as a difference.
        score_change: The mean difference of the score, over the items that agree.
    """

    backend: str
    records: int
    items: int
    agreeing: int
    score_change: float
    speed_up: float

    def lines(self) -> list[str]:
        share = f" ({self.agreeing / self.items:.1%})" if self.items else ""
        return [
            f"Agreement with torch: {self.agreeing:,} of {self.items:,} decisions{share} on {self.records:,} records. "
            f"Scores differ by {self.score_change:.4f} on average.",
            f"Speed on this machine: {self.speed_up:.2f} times that of torch.",
        ]

    def warnings(self) -> list[str]:
        found = []
        if not self.items:
            found.append("The model found nothing in these records, so nothing was compared. Pass others as --data.")
        if self.agreeing < _LEAST_AGREEMENT * self.items:
            found.append(
                f"Fewer than {_LEAST_AGREEMENT:.0%} of the decisions agree. Compare `hier-hf evaluate` on your own "
                f"labels with and without --backend {self.backend}."
            )
        if self.speed_up < _LEAST_SPEED_UP:
            found.append(
                f"{self.backend} gains little or nothing here. The gain depends on the processor, and is largest "
                "for onnx-int8 on one with VNNI."
            )
        return found


def export_saved(
    name: str, out: Path, backend: str, location: str | None, overrides: Mapping[str, Any]
) -> BackendComparison | None:
    """Write the folder `out`. The check is on the records at `location`, or on bundled ones; torch needs none."""
    device_for(backend, "cpu")
    require_empty(out)
    recipe, reading = read_context(name, overrides, with_labels=False)
    pipe, check = load_pipeline(name, "cpu", overrides=recipe.model), None
    records = _records(recipe, reading, pipe.model.config, location)
    if graphs := put_on_backend(pipe, name, backend):
        check = compare_backends(
            recipe.task, load_pipeline(name, "cpu", overrides=recipe.model), pipe, records, backend
        )
    with staged(out) as stage:
        pipe.save_pretrained(stage)
        _copy_documents(saved_at(name), stage)
        for graph in graphs:
            (stage / GRAPHS_FOLDER).mkdir(exist_ok=True)
            shutil.copyfile(graph, stage / GRAPHS_FOLDER / graph.name)
        if check is not None:
            write_json(stage / GRAPHS_FOLDER / "check.json", asdict(check) | describe_machine(pipe.device))
    return check


def compare_backends(
    task: Task[Any], plain: HierPipeline, fast: HierPipeline, records: Sequence[Record], backend: str
) -> BackendComparison:
    """The two take turns, a few records at a time, so that a change in the machine's load falls on both."""
    predictors, seconds = [predictor(plain), predictor(fast)], [0.0, 0.0]
    results: tuple[list[Record], list[Record]] = ([], [])
    for predict in predictors:
        predict(records[:1])  # The first pass maps in the weights.
    for chunk in in_chunks(records, CHUNK_CHARACTERS // 4):
        for side, predict in enumerate(predictors):
            began = time.perf_counter()
            results[side].extend(predict(chunk))
            seconds[side] += time.perf_counter() - began

    expected, found = (
        {
            (index, item.key): item
            for index, pair in enumerate(zip(records, side, strict=True))
            for item in task.items(*pair)
        }
        for side in results
    )
    same = [key for key in expected.keys() & found.keys() if _agree(expected[key].label, found[key].label)]
    change = sum(abs((expected[key].score or 0) - (found[key].score or 0)) for key in same) / max(1, len(same))
    return BackendComparison(backend, len(records), len(expected | found), len(same), change, seconds[0] / seconds[1])


def _records(recipe: Recipe, reading: ReadContext, config: HierConfig, location: str | None) -> list[Record]:
    """The first few at `location`; by default, those of the architecture's sample recipe."""
    locations = [location]
    if location is None:
        sample = load_recipe(f"{recipe.architecture}/sample").data
        locations, reading = [sample.test, sample.train], ReadContext(sample, with_labels=False)
    found = chain.from_iterable(recipe.task.read(locate(one), reading, config, "test") for one in locations if one)
    records = list(islice(found, recipe.data.max_test or _RECORDS))
    if location is not None:
        report_counts(location, reading)
    return records


def _agree(expected: Any, found: Any) -> bool:
    if isinstance(expected, float):
        return math.isclose(expected, found, rel_tol=_NUMBER_TOLERANCE, abs_tol=_NUMBER_TOLERANCE)
    return bool(expected == found)


def _copy_documents(source: str, folder: Path) -> None:
    origin = Path(source if Path(source).exists() else snapshot_download(source, allow_patterns=list(_DOCUMENTS)))
    for path in (path for pattern in _DOCUMENTS for path in origin.glob(pattern)):
        (copy := folder / path.relative_to(origin)).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
