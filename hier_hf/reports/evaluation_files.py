"""Evaluations as files: those of one model, and the report that compares several variants."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.intervals import Score, mean_interval, paired_difference
from ..evaluation.plots import save_heatmap, save_reliability
from ..evaluation.results import Evaluation, Sample
from ..hub.card import escape, interval_text, table
from ..models.common.records import Record
from .json_files import write_json, write_json_lines
from .tables import Column, beginning, write_csv

logger = logging.getLogger("hier_hf")

DOUBTS_FILE = Path("predictions", "doubtful_labels.csv")

_SHOWN_SAMPLES = 3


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


def write_comparison(
    variants: Mapping[str, Sequence[Evaluation]],
    split: str,
    seeds: Sequence[int],
    tables: Mapping[str, Sequence[Mapping[str, Any]]],
    folder: Path,
) -> str:
    """Write `results.json`, `report.md` and its plots for the runs of each variant, and give the report.

    `tables` are further facts about the variants, by title.
    """
    first = next(iter(variants.values()))[0]
    groups = {"metrics": {name: [run.scores for run in runs] for name, runs in variants.items()}}
    groups |= {
        title: {name: [run.slices[title] for run in runs] for name, runs in variants.items()} for title in first.slices
    }
    results: dict[str, Any] = {title: _compare(scores) for title, scores in groups.items()}

    parts = [
        "# Comparison",
        f"On the {split} set ({first.n:,} labelled items), in percent, with 95% bootstrap intervals. "
        f"Each figure is the mean over the seeds ({', '.join(map(str, seeds))}), which are resampled with the records. "
        "Differences are paired by record. One whose interval holds 0 may be chance.",
    ]
    for title, result in results.items():
        parts += [f"## {title.capitalize()}", _interval_table(result["means"], "variant")]
        if result["differences"]:
            parts.append(_interval_table(result["differences"], "difference", signed=True))
    if baselines := first.to_dict()["baselines"]:
        parts += ["## Baselines", _interval_table(baselines, "baseline")]
    if len(seeds) > 1:
        rows = [
            {"variant": name, "seed": seed, **{metric: score.value for metric, score in run.scores.items()}}
            for name, runs in variants.items()
            for seed, run in zip(seeds, runs, strict=True)
        ]
        parts += ["## Each run", table(rows)]
    for name, runs in variants.items():
        parts += [
            f"**Warning, {escape(name)}:** {escape(text)}"
            for text in dict.fromkeys(w for r in runs for w in r.warnings)
        ]
    for title, facts in tables.items():
        parts += [f"## {title.capitalize()}", table(facts)]
    parts.append(f"## Details, from seed {seeds[0]}")
    parts += _most_different({name: runs[0].samples for name, runs in variants.items()})
    for name, runs in variants.items():
        parts += [f"**{escape(name)}, {title}**\n\n{table(rows)}" for title, rows in runs[0].tables.items()]
        for kind, heatmap in runs[0].plots.items():
            save_heatmap(heatmap, folder / "plots" / f"{name}_{kind}.png")
            parts.append(f"**{escape(name)}, {kind}**\n\n![{kind}](plots/{name}_{kind}.png)")

    report = "\n\n".join(parts) + "\n"
    write_json(
        folder / "results.json",
        {"split": split, "n": first.n, "seeds": list(seeds), **results, "baselines": baselines, **tables},
    )
    (folder / "report.md").write_text(report, encoding="utf-8")
    return report


def _most_different(samples: Mapping[str, Sequence[Sample]]) -> list[str]:
    """The records on which the variants' scores lie farthest apart, with what each wrote."""
    records = sorted(zip(*samples.values(), strict=True), key=lambda row: -np.ptp([sample.value for sample in row]))
    parts = []
    for row in records[:_SHOWN_SAMPLES]:
        lines = [{"from": "reference", "score": "", "text": row[0].reference}]
        lines += [
            {"from": name, "score": f"{100 * s.value:.1f}", "text": s.output}
            for name, s in zip(samples, row, strict=True)
        ]
        parts += [f"**Where the variants differ most: {escape(row[0].name)}**", table(lines)]
    return parts


def _compare(variants: Mapping[str, Sequence[Mapping[str, Score]]]) -> dict[str, Any]:
    runs = {name: {metric: [run[metric] for run in seeds] for metric in seeds[0]} for name, seeds in variants.items()}
    names = list(runs)
    return {
        "means": {name: {metric: mean_interval(scores) for metric, scores in runs[name].items()} for name in names},
        "differences": {
            f"{left} - {right}": {
                metric: paired_difference(scores, runs[right][metric])
                for metric, scores in runs[left].items()
                if metric in runs[right]
            }
            for position, left in enumerate(names)
            for right in names[position + 1 :]
        },
    }


def _interval_table(rows: Mapping[str, Mapping[str, Any]], first_column: str, signed: bool = False) -> str:
    return table(
        [
            {first_column: name, **{key: interval_text(cell, signed) for key, cell in row.items()}}
            for name, row in rows.items()
        ]
    )
