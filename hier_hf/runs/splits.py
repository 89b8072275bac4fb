"""A recipe's data: read, sampled, and with a share held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any
from zlib import crc32

from ..data import record_stream
from ..data.io.locations import is_hub_id
from ..data.io.reading import Reading, ReadOptions
from ..data.public_data import locate
from ..data.record_stream import RecordStream
from ..data.sampling import hold_out, sample
from ..models.common.base_config import HierConfig
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, at_place, located
from ..models.common.records import Record
from ..tasks.base import Task
from .data_checks import require_classes
from .mixing import without_held_texts
from .notices import report_counts, report_labels
from .recipe import SPLITS, DataSettings, Recipe
from .records import checksum, read_labelled, stream_records


@dataclass
class Split:
    """`records` is a list, or for training with `data.streaming`, a `RecordStream`."""

    name: str
    records: Any

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "records": len(self.records), "sha256": checksum(self.records)}


def read_splits(recipe: Recipe, hold_out_from: int = 0) -> dict[str, Split]:
    """The recipe's data, sampled as it asks.

    Where it names no validation set, a share is held out of training data that has `hold_out_from` labels or more.
    """
    task, data, sources = recipe.task, recipe.data, recipe.data.named_sources()
    if data.train is None and not any(source.train and source.weight for source in sources.values()):
        raise InputError("the recipe names no training data. Pass --train with a file, a folder or a Hub data set id.")
    config, spellings = task.config_class.from_settings(**recipe.model), dict[str, str]()
    splits = _read_source(recipe, data, config, spellings, hold_out_from)
    for name, source in sources.items():
        own = {key: value for key, value in vars(source).items() if hasattr(data, key)}
        own |= {"skip_invalid": source.skip_invalid or data.skip_invalid} | ({} if source.weight else {"train": None})
        marks = {"source": name} | ({} if source.fully_annotated else {"partial": True})
        for split, part in _read_source(recipe, replace(data, **own), config, spellings, 0).items():
            whole = splits.setdefault(split, Split("", []))
            whole.name = f"{whole.name}, {name}".removeprefix(", ")
            whole.records += [record | marks for record in part.records]
    if sources or not data.split_as_format_1:
        held = [record for split, part in splits.items() if split != "train" for record in part.records]
        splits["train"].records = without_held_texts(task, splits["train"].records, held)

    splits = {split: splits[split] for split in SPLITS if split in splits}
    for split, part in splits.items():
        report_labels(split, task, part.records)
    return splits


def _read_source(
    recipe: Recipe, data: DataSettings, config: HierConfig, spellings: dict[str, str], hold_out_from: int
) -> dict[str, Split]:
    task, splits = recipe.task, {}
    for split in SPLITS:
        if (location := getattr(data, split)) is None:
            continue
        location, reading = locate(location), Reading(data, spellings=spellings)
        records: Any
        if split == "train" and data.streaming:
            records = _stream(task, location, reading, config, data.max_train)
        else:
            records = read_labelled(task, location, reading, config, split)
            if split == "train" and "labels" not in recipe.model:
                with located(location):
                    require_classes(task, records)
            records = sample(records, getattr(data, f"max_{split}"), task.labels_of, data.seed)
        splits[split] = Split(location if is_hub_id(location) else Path(location).resolve().name, records)
    may_hold_out = "train" in splits and "validation" not in splits and data.held_share
    if may_hold_out and (not hold_out_from or task.count_targets(splits["train"].records) >= hold_out_from):
        splits["train"], splits["validation"] = _hold_out(recipe, splits["train"], data)
    return splits


def _stream(task: Task[Any], location: str, reading: Reading, config: HierConfig, most: int | None) -> RecordStream:
    """The first `most` records. One pass is made here, to check them and to tell what was dropped."""
    if location == "-":
        raise InputError("data.streaming reads the data at each epoch, and standard input lasts for one. Give a file.")
    for _ in islice(stream_records(task, location, reading, config, "train"), most):
        pass

    def read() -> Iterator[Record]:
        return islice(task.read(location, Reading(reading.options, spellings=reading.spellings), config), most)

    return RecordStream(read)


def _hold_out(recipe: Recipe, train: Split, data: DataSettings) -> tuple[Split, Split]:
    """Of a stream, the share is of one block's worth of records, which a hash picks from its whole length."""
    task, group_of, drawn_from = recipe.task, recipe.group_of, train.records
    if data.streaming and data.split_as_format_1:
        drawn_from = list(islice(drawn_from, record_stream.BLOCK_RECORDS))
    elif data.streaming:
        hashed = ((crc32(ascii(group_of(one)).encode()), index, one) for index, one in enumerate(drawn_from))
        drawn_from = [one for *_, one in sorted(nsmallest(record_stream.BLOCK_RECORDS, hashed), key=itemgetter(1))]
    kept: Any
    kept, held = hold_out(drawn_from, data.held_share, group_of, task.labels_of, data.seed)
    if not task.count_labels(held) or not task.count_labels(kept):
        raise InputError(f"{data.train}: too few labelled records to hold some out. Add more, or pass --validation.")
    if data.streaming:
        groups = set(map(group_of, held))
        kept = train.records.by_block(lambda block: [one for one in block if group_of(one) not in groups])
    held = sample(held, data.max_validation, task.labels_of, data.seed)
    return Split(train.name, kept), Split(f"held out from {train.name}", held)


def check_tokenised(
    split: str, part: Split, task: Task[Any], processor: HierProcessor, config: HierConfig, options: ReadOptions
) -> None:
    """Count what will be cut, and find the faults that show only in tokens. Records that are skipped leave `part`."""
    reading, bad = Reading(options), set()
    with located(part.name):
        task.require_targets(part.records, config)
    for index, record in enumerate(part.records):
        try:
            [example] = processor.encode([record])
            if split != "test":  # A class that only the test set has is scored as wrong, with a warning.
                processor.collate_targets([example])
            reading.counts.update(processor.cuts(example) + processor.unknown_text(record))
        except InputError as error:
            reading.reject(at_place(f"{part.name}, {split} record {index}", error))
            bad.add(index)
    if bad:
        whole = part.records
        kept = RecordStream(lambda: (record for index, record in enumerate(whole) if index not in bad))
        part.records = kept if isinstance(whole, RecordStream) else list(kept)
    report_counts(split, reading)
