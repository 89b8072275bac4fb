"""What the workflows need to know of an architecture."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from math import ceil
from random import Random
from statistics import fmean
from typing import Any, ClassVar, Generic, TypeVar

from typing_extensions import Self

from ..data.formats import formats_of
from ..data.io.locations import Location, read_location
from ..data.io.reading import WITHOUT_TEXT, Blank, Format, LocatedRecord, ReadContext, Row
from ..evaluation.calibration import FEWEST_LABELS, fitted_settings
from ..evaluation.intervals import Score
from ..evaluation.items import Item
from ..evaluation.metrics import CLASS_METRICS, MicroF1
from ..evaluation.results import Evaluation
from ..evaluation.summary_metrics import ModelMetric
from ..hub.card import Description
from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.classification import decision
from ..models.common.errors import EmptyRecord, InputError, at_place, check_range
from ..models.common.records import Record, identity
from ..reports.page import Page
from .tab import Tab

# A pipeline, or anything else that is called as one: `predict(records, explain=False)`.
Predict = Callable[..., list[Record]]
Config = TypeVar("Config", bound=HierConfig)
# What is counted for a record whose list of labels is empty.
NO_LABEL = "(none)"


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a model is trained on few labels.

    Args:
        steps: About how many steps a run takes. The epochs follow from that, and lie within `epochs`.
        batch_size: Records in a step.
        learning_rate, learning_rates: As in `HierTrainingArguments`.
        frozen_share: The share of the backbone's layers, from the lowest, that stay as they are; with None, the model
            itself decides what is trained.
        model, augment: Configuration fields, and the settings under `data.augment`.
    """

    steps: int
    epochs: tuple[int, int]
    batch_size: int
    learning_rate: float
    learning_rates: Mapping[str, float] = field(default_factory=dict)
    frozen_share: float | None = 0.0
    model: Mapping[str, Any] = field(default_factory=dict)
    augment: Mapping[str, Any] = field(default_factory=dict)

    def training(self, records: int, layers: int) -> dict[str, Any]:
        """The training arguments for that many records, on a backbone of that many layers."""
        fewest, most = self.epochs
        settings = {
            "num_train_epochs": min(most, max(fewest, round(self.steps / ceil(records / self.batch_size)))),
            "per_device_train_batch_size": self.batch_size,
            "gradient_accumulation_steps": 1,
            "learning_rate": self.learning_rate,
            "learning_rates": dict(self.learning_rates),
            "backbone_dropout": 0.0,
        }
        return settings | ({} if self.frozen_share is None else {"frozen_layers": int(self.frozen_share * layers)})


@dataclass(frozen=True)
class FewLabels:
    """How an architecture is best trained where there are few labels.

    Args:
        below: With this many labels or more, a recipe's own `defaults` hold.
        from_backbone, from_model: The schedule for a new model, and for one that goes on from a trained one.
        folds: How many folds stand in for a held-out share, where there are too few labels to spare one. None is for
            a model that is too slow to train several times unasked.
    """

    below: int
    from_backbone: Schedule
    from_model: Schedule
    folds: int | None = 3


@dataclass(frozen=True)
class Augmentation:
    """The settings under a recipe's `data.augment`, and what they do to training records. This one does nothing."""

    def __post_init__(self) -> None:
        check_range(self, *vars(self), low=0)

    def apply(self, task: Any, records: Sequence[Record], config: Any, generator: Random) -> list[Record]:
        """What `Task.training_records` gave, with any changes and additions, drawn at random."""
        return list(records)

    def count(self, task: Any, records: Sequence[Record]) -> int:
        """How many records a schedule for few labels reckons with."""
        return len(records)

    def model_settings(self) -> dict[str, Any]:
        """The configuration fields that a model needs in order to learn from what is added."""
        return {}


class Task(ABC, Generic[Config]):
    """Binds a model to its file formats, its metrics and its description.

    Attributes:
        name: The architecture's name in recipes and on the command line.
        record_kind: The module or folder under `data/formats` whose layouts it reads.
        label_help: What a file must hold to count as labelled, for the error where it does not.
        page_class: The report that `predict --out report.html` writes.
        has_summary: Whether a workbook of results gets a sheet with the page's `summary`.
        tab: Its tab in the demo, if it has one.
        augmentation_class: The settings that `data.augment` takes.
        few_labels: How it is trained on little data, where a recipe leaves that open.
        main_metric: What the best checkpoint is chosen by, unless the recipe says otherwise.
        has_classes: Whether the model chooses among the labels that its training data holds.
        pretraining_class: The model that a recipe's `pretraining` trains first, where the architecture has one.
        model_metrics: Those that need a pretrained model, and are computed only where a recipe's `metrics` asks.
    """

    name: ClassVar[str]
    model_class: ClassVar[type[HierModel]]
    record_kind: ClassVar[str]
    description: ClassVar[Description]
    label_help: ClassVar[str]
    page_class: ClassVar[type[Page]]
    few_labels: ClassVar[FewLabels]
    has_summary = False
    tab: ClassVar[Tab | None] = None
    augmentation_class: ClassVar[type[Augmentation]] = Augmentation
    main_metric: ClassVar[str] = "macro_f1"
    has_classes: ClassVar[bool] = True
    pretraining_class: ClassVar[type[HierModel] | None] = None
    model_metrics: ClassVar[Sequence[type[ModelMetric]]] = ()

    @property
    def config_class(self) -> type[Config]:
        return self.model_class.config_class

    @property
    def formats(self) -> list[Format]:
        return formats_of(self.record_kind)

    def read(self, location: Location, reading: ReadContext, config: Config, split: str = "train") -> Iterator[Record]:
        """The checked records at `location`, one at a time."""
        return (
            record for _, record in self.read_with_places(location, reading, config, split) if isinstance(record, dict)
        )

    def read_with_places(
        self, location: Location, reading: ReadContext, config: Config, split: str
    ) -> Iterator[LocatedRecord]:
        """Each checked record with its place, such as "reviews.csv, row 14".

        A bad record raises its `InputError`; or with `skip_invalid`, that error is yielded in its stead. Where the
        reading keeps rows, each place carries the user's rows, and a record without text is yielded as a `Blank`.
        """
        empty, reading.max_characters = not reading.is_part, config.max_characters
        for place, raw in read_location(location, self.formats, reading, split):
            record: Any
            try:
                record = raw if isinstance(raw, InputError) else self.check(raw, reading, config)
            except InputError as error:
                record = error
            id_entry = identity(raw if isinstance(raw, dict) and raw.get("id") is not None else {})
            place = reading.with_row(place, self.input_cells(record) if isinstance(record, dict) else id_entry)
            if reading.keeps_rows and isinstance(record, EmptyRecord):
                reading.counts[WITHOUT_TEXT] += 1
                record = Blank(id_entry)
            if isinstance(record, InputError):
                reading.reject(record := at_place(place, record))
            else:
                empty = False
            yield place, record
        if empty:
            source = location if isinstance(location, str | os.PathLike) else "the table"
            raise InputError(f"{source}: it holds no records." + "".join(f" {why}" for why in reading.invalid[:1]))

    def count_labels(self, records: Sequence[Record]) -> Counter[str]:
        return Counter(label for record in records for label in self.labels_of(record))

    def count_targets(self, records: Sequence[Record]) -> int:
        """How many things someone has labelled."""
        return self.count_labels(records).total()

    def text_key(self, record: Record) -> str:
        """The same for records of the same text, whatever its case, spacing and punctuation."""
        return plain_key(self.group_of(record))

    def require_labels(self, records: Sequence[Record]) -> None:
        if not any(map(self.labels_of, records)):
            raise InputError(f"nothing in it is labelled. {self.label_help}")

    def targets_of(self, record: Record, config: Config) -> list[str]:
        """Those of a record's labels that a model of configuration `config` learns from, or is scored on."""
        return self.labels_of(record)

    def require_targets(self, records: Sequence[Record], config: Config) -> None:
        self.require_labels(records)

    def metric_names(self, records: Sequence[Record], config: Config) -> list[str]:
        """The metrics that `evaluate` gives for these records."""
        metrics = [*CLASS_METRICS, MicroF1] if config.is_multi_label else CLASS_METRICS
        return [metric.key for metric in metrics]

    def kept_settings(self, start: Config, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """The fields of a starting model that still hold after training on `records`, under the settings `given`."""
        return {}

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """The configuration fields that follow from the training data. The caller lets those in `given` win."""
        return {"labels": sorted(self.count_labels(records))} if self.has_classes else {}

    def class_names(self, config: Config) -> list[str]:
        """The labels that a model chooses among, if it is a classifier."""
        return config.labels if self.has_classes else []

    def merged(self, records: Sequence[Record], config: Config) -> list[Record]:
        """The records, with those that are rows of one and the same made into one."""
        return list(records)

    def rehearsed(self, records: Sequence[Record], config: Config, start: Callable[[], Any]) -> list[Record]:
        """The records, with the answers of the starting model's pipeline `start()` to what they would not teach."""
        return list(records)

    def learn_directly(self, records: Sequence[Record], processor: Any, config: Config) -> None:
        """Set those fields of `config` that are worked out from the training records, and need no gradients."""
        return

    def keep_names(self, trained: Config, start: Config) -> None:
        """Give `start`, which is saved in place of `trained`, those of the user's names that it was scored with."""
        return

    def freeze_untaught(self, model: Any, records: Sequence[Record]) -> None:
        """Freeze the parts of a trained model that the records would only disturb."""
        return

    def uncalibrated(self, records: Sequence[Record], config: Config) -> dict[str, Any]:
        """The fields that `calibration` fits on these records, each with the value at which it does nothing."""
        return {"score_temperature": 1.0, "label_thresholds": None} if self.class_names(config) else {}

    def calibration(self, predict: Predict, records: Sequence[Record], config: Config) -> dict[str, Any]:
        """The fitted fields, and under "labels" how many held-out labels there were. Too few fit nothing."""
        items = [item for item in self.evaluate(predict, records, config).items if "scores" in item.entry]
        fitted = fitted_settings(items, self.class_names(config)) if len(items) >= FEWEST_LABELS else {}
        return {"labels": len(items), **fitted}

    def training_records(self, records: Sequence[Record], reading: ReadContext, config: Config) -> list[Record]:
        """The records as the trainer should get them, after the data is split."""
        kept = [record for record in records if self.targets_of(record, config)]
        if len(kept) < len(records):
            reading.counts["records without a label, not trained on"] += len(records) - len(kept)
        return kept

    def pretraining_records(self, records: Sequence[Record]) -> list[Record]:
        """The text of the records, as `pretraining_class` reads it."""
        return [{key: value for key, value in record.items() if key != "label"} for record in records]

    def remarks(self, result: Record) -> list[str]:
        """What a user should hear of a pipeline's result without reading it, as phrases to count records under."""
        return ['records that were read in part (see "truncated")'] if "truncated" in result else []

    def score_with(self, metric: ModelMetric, records: Sequence[Record], evaluation: Evaluation) -> Score:
        """One of `model_metrics`, on what `evaluate` found for these records."""
        raise NotImplementedError

    def all_items(self, records: Sequence[Record], results: Sequence[Record]) -> list[Item]:
        return [item for pair in zip(records, results, strict=True) for item in self.items(*pair)]

    def ensemble(self, record: Record, results: Sequence[Record], config: Config) -> Record:
        """One result from those of several models. It has the first one's items, each decided by all that have it."""
        merged = deepcopy(results[0])
        members = [{item.key: item for item in self.items(record, result)} for result in results]
        for item in self.items(record, merged):
            # An entry is part of `merged`, so this changes that.
            item.entry.update(self.combine([member[item.key] for member in members if item.key in member], config))
        return merged

    def combine(self, items: Sequence[Item], config: Config) -> Record:
        """What an ensemble writes into the entry of one item, from that item as each of its members gave it."""
        labels = items[0].entry["scores"]
        means = {label: fmean(item.entry["scores"][label] for item in items) for label in labels}
        return dict(decision(means, config))

    def input_cells(self, record: Record) -> Record:
        """What a table of results shows of a record that did not come from a table."""
        return dict(identity(record))

    def shown_rows(
        self, record: Record, rows: Sequence[Row], config: Config, columns: Mapping[str, str]
    ) -> Sequence[Row]:
        """The rows that a table of results has for a record which was read from `rows`, under `data.columns`."""
        return rows

    def asking(self, question: str, documents: Mapping[str, Record], config: Config) -> Record:
        """The raw record that puts `question` to `documents`, which are given by their titles."""
        raise InputError(f"a {self.name} model answers no questions. Leave out --question, or use hier-document-qa.")

    def summing_up(self, unit: str, config: Config) -> Self:
        """The task whose tables have a line for each "conversation", or for each "thread"."""
        model = {"conversation": "hier-utterance", "thread": "conversation-gnn"}[unit]
        raise InputError(f"this model gives no line for each {unit}. Leave out --per, or use the ready-made {model}.")

    def require_items(self, config: Config, options: Record) -> None:
        """Refuse to make a table, a page or a sheet where the pipeline's results under `options` hold no items."""
        return

    def table_columns(self, config: Config) -> dict[str, type]:
        """The columns that prediction adds to a table, each with the type of its values."""
        return {"label": str} if config.is_multi_label else {"label": str, "score": float}

    def table_items(self, record: Record, result: Record) -> list[Item]:
        """The items that each get a line of the table."""
        return self.items(record, result)

    def report_items(self, record: Record, result: Record) -> list[Item]:
        return self.table_items(record, result)

    def cells(self, item: Item) -> Record:
        """An item's values for `table_columns`."""
        return {"label": "; ".join(item.label) if isinstance(item.label, list) else item.label, "score": item.score}

    def cell_maker(
        self, pipe: Any, results: Callable[[], Iterable[Record]], options: Record
    ) -> Callable[[Item], Record]:
        """The function from an item to its cells, for one prediction by the pipeline `pipe` with `options`.

        It is `cells`, unless a cell depends on the other records. Each call of `results` goes through all of theirs.
        """
        return self.cells

    @abstractmethod
    def sheet_rows(self, record: Record, result: Record, config: Config) -> list[Record]:
        """A record as rows of a table that `read` takes, with the result filled in as if it were the truth."""

    @abstractmethod
    def items(self, record: Record, result: Record) -> list[Item]:
        """What the pipeline decided about a checked record, one thing at a time."""

    @abstractmethod
    def check(self, raw: Any, reading: ReadContext, config: Config) -> Record:
        """A raw record in its full form, with `data.labels` applied."""

    @abstractmethod
    def labels_of(self, record: Record) -> list[str]:
        """Every label in a record."""

    @abstractmethod
    def group_of(self, record: Record) -> Hashable:
        """Records with the same value here stay on one side when a share is held out."""

    @abstractmethod
    def evaluate(self, predict: Predict, records: Sequence[Record], config: Config) -> Evaluation:
        """Score the pipeline's results against the labels of checked records."""


def plain_key(value: object) -> str:
    """A value's text without case, spacing and punctuation."""
    text = str(value).casefold()
    return re.sub(r"\W+", "", text) or text


def label_cell(label: Any) -> Any:
    """Several labels as the readers take them from one cell."""
    return json.dumps(label, ensure_ascii=False) if isinstance(label, list) else label
