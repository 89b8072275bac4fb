"""What an evaluation finds, as plain data."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Self

from ..models.common.errors import quoted
from ..models.common.records import Record
from .calibration import reliability
from .intervals import Score
from .items import Item
from .metrics import CLASS_METRICS, Accuracy, Array, MacroF1, MeanMetric, MicroF1, WeightedF1, class_f1, ratio

_PLOTTED_CLASSES = 25


@dataclass
class Heatmap:
    """A matrix to draw.

    Where rows and columns are the same classes, `numbers` stand in for names that no installed font can draw.
    """

    title: str
    values: list[list[float]]
    rows: list[str]
    columns: list[str]
    row_title: str
    column_title: str
    cell_texts: list[list[str]] | None = None
    shows_text: bool = False
    numbers: list[int] | None = None


class Sample(NamedTuple):
    """What a model wrote for one record, and its `value` under the main metric."""

    name: str
    reference: str
    output: str
    value: float


@dataclass
class Evaluation:
    """A model's figures on one data set.

    Args:
        n: The number of labelled items, such as aspects or utterances.
        scores: The metrics, by name.
        slices: For each way of slicing the data, such as "accuracy by length", the score on each slice.
        baselines: The scores on the same data of methods that need no training, by name.
        tables: Further figures by title, each a list of rows.
        plots: Pictures by file name.
        predicted: The records that went through the pipeline, and `predictions` its result for each.
        lines: For every record, its row, its text and its result, with the `gold` label beside each decision.
        items: The decisions that have a gold answer to be right or wrong about, and `units` the unit of each.
        mistakes: The items that the model got wrong.
        samples: Where a model writes text, that of each record.
    """

    n: int
    scores: dict[str, Score]
    slices: dict[str, dict[str, Score]] = field(default_factory=dict)
    baselines: dict[str, dict[str, Score]] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    plots: dict[str, Heatmap] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    predictions: list[Record] = field(default_factory=list)
    mistakes: list[Record] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    predicted: Sequence[Record] = ()
    lines: list[Record] = field(default_factory=list)
    items: Sequence[Item] = ()
    units: Sequence[int] = ()

    @classmethod
    def of_classes(cls, items: Sequence[Item], units: Iterable[Hashable], known: Sequence[str]) -> Self:
        """From items that have a gold class. Items of one unit are resampled together."""
        true, predicted = [item.gold for item in items], [item.label for item in items]
        counts = Accuracy.count(predicted, true, numbers := number_units(units))
        scores = {metric.key: Score(metric, counts) for metric in CLASS_METRICS}
        evaluation = cls(len(items), scores, items=items, units=numbers)
        evaluation.mistakes = [item.as_mistake() for item in items if item.label != item.gold]

        labels, totals = sorted({*true, *predicted}), counts.sum(0)
        evaluation.tables["per class"] = _per_class(labels, totals)
        evaluation.plots["confusion"] = _confusion(labels, true, predicted)

        if len(set(predicted)) == 1 and len(items) > 1:
            evaluation.warnings.append(
                f"Every prediction is {quoted(predicted[0])}. Train for longer, on more data, or with class weights."
            )
        evaluation.warnings += _unknown_labels(true, known)
        return evaluation

    @classmethod
    def of_label_sets(cls, items: Sequence[Item], units: Iterable[Hashable], known: Sequence[str]) -> Self:
        """From items whose `label` and `gold` are lists. Accuracy is the share of items that are wholly right."""
        true, numbers = [label for item in items for label in item.gold], number_units(units)
        labels = sorted({*true, *(label for item in items for label in item.label)} or known)
        found, wanted = (np.array([np.isin(labels, getattr(item, key)) for item in items]) for key in ("label", "gold"))
        counts = np.zeros((max(numbers) + 1, 3, len(labels)))
        np.add.at(counts, numbers, np.stack([found & wanted, found, wanted], axis=1))
        scores = {Accuracy.key: Score(MeanMetric, MeanMetric.count_values((found == wanted).all(1), numbers))}
        scores |= {metric.key: Score(metric, counts) for metric in (MacroF1, WeightedF1, MicroF1)}
        return cls(
            len(items),
            scores,
            tables={"per class": _per_class(labels, counts.sum(0))},
            warnings=_unknown_labels(true, known),
            mistakes=[item.as_mistake() for item in items if not item.is_right],
            items=items,
            units=numbers,
        )

    def scores_of_always(self, label: str) -> dict[str, Score]:
        """The scores of giving every item the class `label`."""
        if any(isinstance(item.label, list) for item in self.items):
            always = self.of_label_sets([replace(item, label=[label]) for item in self.items], self.units, [label])
        else:
            always = self.of_classes([replace(item, label=label) for item in self.items], self.units, [label])
        return {key: score for key, score in always.scores.items() if key != WeightedF1.key}

    @cached_property
    def reliability(self) -> Record | None:
        return reliability(self.items, self.scores["span_f1"].value if "span_f1" in self.scores else 1.0)

    def set_bootstrap_samples(self, resamples: int) -> None:
        """Have the interval of every score, slice and baseline come from this many bootstrap samples."""
        for scores in (self.scores, *self.slices.values(), *self.baselines.values()):
            scores.update({name: replace(score, resamples=resamples) for name, score in scores.items()})

    def summary(self) -> dict[str, Any]:
        """`n`, and each metric with its 95% interval."""
        return {"n": self.n, "metrics": {name: score.interval() for name, score in self.scores.items()}}

    def to_dict(self) -> dict[str, Any]:
        """The summary, with the slices, baselines, reliability, tables and warnings."""
        groups = {"slices": _intervals(self.slices), "baselines": _intervals(self.baselines)}
        groups |= {"reliability": self.reliability} if self.reliability else {}
        return {**self.summary(), **groups, "tables": self.tables, "warnings": self.warnings}


def _intervals(groups: dict[str, dict[str, Score]]) -> dict[str, Any]:
    return {title: {name: score.interval() for name, score in scores.items()} for title, scores in groups.items()}


def number_units(units: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(unit, len(numbers)) for unit in units]


def length_bands(lengths: Sequence[int], unit: str) -> dict[str, list[int]]:
    """The indices of the items in up to four bands of length, with about as many in each, by the band's name."""
    sizes = np.array(lengths)
    bands = np.searchsorted(np.quantile(sizes, [0.25, 0.5, 0.75]), sizes)
    named = {}
    for band in np.unique(bands):
        members = np.flatnonzero(bands == band)
        low, high = sizes[members].min(), sizes[members].max()
        named[f"{low if low == high else f'{low} to {high}'} {unit} (n = {len(members):,})"] = members.tolist()
    return named


def _per_class(labels: Sequence[str], totals: Array) -> list[Record]:
    precision, recall = ratio(totals[0], totals[1]), ratio(totals[0], totals[2])
    return [
        {"label": label, "precision": float(p), "recall": float(r), "f1": float(f1), "support": int(support)}
        for label, p, r, f1, support in zip(labels, precision, recall, class_f1(totals), totals[2], strict=True)
    ]


def _unknown_labels(true: Iterable[str], known: Sequence[str]) -> list[str]:
    unknown = ", ".join(map(quoted, sorted(set(true) - set(known))))
    return [f"The model lacks the labels {unknown}; they count as wrong."] if unknown else []


def _confusion(labels: list[str], true: list[str], predicted: list[str]) -> Heatmap:
    pairs, support = Counter(zip(true, predicted, strict=True)), Counter(true)
    confused = Counter(label for pair in pairs.elements() if pair[0] != pair[1] for label in pair)
    places = sorted(sorted(range(len(labels)), key=lambda place: -confused[labels[place]])[:_PLOTTED_CLASSES])
    among = f" of the {len(places)} most confused of {len(labels):,} classes" if len(places) < len(labels) else ""
    labels = [labels[place] for place in places]
    return Heatmap(
        f"Confusion{among} (colour: share of the true class)",
        [[pairs[row, column] / max(1, support[row]) for column in labels] for row in labels],
        labels,
        labels,
        "true",
        "predicted",
        [[str(pairs[row, column] or "") for column in labels] for row in labels],
        numbers=[place + 1 for place in places],
    )
