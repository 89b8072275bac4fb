"""One model's evaluations as files."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..evaluation.plots import save_heatmap, save_reliability
from ..evaluation.results import Evaluation
from ..models.common.records import Record
from .columns import Column
from .json_files import write_json, write_json_lines
from .tables import beginning, write_csv

logger = logging.getLogger("hier_hf")

DOUBTS_FILE = Path("predictions", "doubtful_labels.csv")


def write_evaluations(evaluations: Mapping[str, Evaluation], folder: Path) -> dict[str, Any]:
    """Write `metrics.json`, `plots/` and `predictions/` for each named data set, and give the first's content."""
    figures = {name: evaluation.to_dict() for name, evaluation in evaluations.items()}
    write_json(folder / "metrics.json", figures)
    for name, evaluation in evaluations.items():
        write_json_lines(folder / "predictions" / f"{name}.jsonl", evaluation.lines)
        write_json_lines(folder / "predictions" / f"{name}_mistakes.jsonl", evaluation.mistakes)
        try:
            _write_plots(name, evaluation, folder)
        except OSError:
            raise
        except Exception as error:  # A picture is not worth a finished training's figures and card.
            logger.warning("The plots of %s could not be drawn (%r).", name, error)
    return figures


def _write_plots(name: str, evaluation: Evaluation, folder: Path) -> None:
    """A plot that shows the data's text goes under `predictions/`, which is not published."""
    for kind, heatmap in evaluation.plots.items():
        save_heatmap(heatmap, folder / ("predictions" if heatmap.shows_text else "plots") / f"{name}_{kind}.png")
    if evaluation.reliability:
        save_reliability(evaluation.reliability, folder / "plots" / f"{name}_reliability.png")


def write_doubts(lines: Sequence[Record], folder: Path) -> None:
    """The labels that a cross-validation disputes, as a table to go through by hand."""
    names = dict.fromkeys([*(name for line in lines for name in line), "row", "label", "predicted", "doubt"])
    shortened = (line | ({"text": beginning(line["text"])} if "text" in line else {}) for line in lines)
    write_csv(folder / DOUBTS_FILE, list(map(Column, names)), shortened)
