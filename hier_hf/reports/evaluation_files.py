"""One model's evaluations as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..evaluation.plots import save_heatmap
from ..evaluation.results import Evaluation
from .json_files import write_json, write_json_lines


def write_evaluations(evaluations: Mapping[str, Evaluation], folder: Path) -> dict[str, Any]:
    """Write `metrics.json`, `plots/` and `predictions/` for each named data set, and give the first's content.

    A plot that shows the data's text goes under `predictions/`, which is not published.
    """
    for name, evaluation in evaluations.items():
        write_json_lines(folder / "predictions" / f"{name}.jsonl", evaluation.predictions)
        write_json_lines(folder / "predictions" / f"{name}_mistakes.jsonl", evaluation.mistakes)
        for kind, heatmap in evaluation.plots.items():
            save_heatmap(heatmap, folder / ("predictions" if heatmap.shows_text else "plots") / f"{name}_{kind}.png")
    figures = {name: evaluation.to_dict() for name, evaluation in evaluations.items()}
    write_json(folder / "metrics.json", figures)
    return figures
