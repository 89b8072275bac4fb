"""A recipe's data: read, checked, sampled, mixed from its sources, and with a share held out.

A record of one of several sources carries that source's name under `source`.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import islice
from operator import itemgetter
from pathlib import Path
from random import Random
from statistics import median
from typing import Any
from zlib import crc32

from ..data import record_sets
from ..data.io.hub_data import is_hub_id
from ..data.io.reading import ReadContext, ReadOptions
from ..data.public_data import locate
from ..data.record_sets import RecordStream
from ..data.sampling import hold_out, sample
from ..models.common.base_config import HierConfig
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, at_place, located, quoted
from ..models.common.records import Record
from ..reports.json_files import write_json, write_json_lines
from ..tasks.base import Task
from .notices import report_counts, report_labels
from .recipe import SPLITS, DataSettings, Recipe
from .records import checksum, read_labelled, stream_records

logger = logging.getLogger("hier_hf")

_FEW_CLASSES, _LONGEST_NAME = 20, 40

_CHECKSUMS = "checksums.json"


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
    if sources or not data.split_by_exact_text:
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
        location, reading = locate(location), ReadContext(data, spellings=spellings)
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


def _stream(task: Task[Any], location: str, reading: ReadContext, config: HierConfig, most: int | None) -> RecordStream:
    """The first `most` records. One pass is made here, to check them and to tell what was dropped."""
    if location == "-":
        raise InputError("data.streaming reads the data at each epoch, and standard input lasts for one. Give a file.")
    for _ in islice(stream_records(task, location, reading, config, "train"), most):
        pass

    def read() -> Iterator[Record]:
        return islice(task.read(location, ReadContext(reading.options, spellings=reading.spellings), config), most)

    return RecordStream(read)


def _hold_out(recipe: Recipe, train: Split, data: DataSettings) -> tuple[Split, Split]:
    """Of a stream, the share is of one block's worth of records, which a hash picks from its whole length."""
    task, group_of, drawn_from = recipe.task, recipe.group_of, train.records
    if data.streaming and data.split_by_exact_text:
        drawn_from = list(islice(drawn_from, record_sets.BLOCK_RECORDS))
    elif data.streaming:
        hashed = ((crc32(ascii(group_of(one)).encode()), index, one) for index, one in enumerate(drawn_from))
        drawn_from = [one for *_, one in sorted(nsmallest(record_sets.BLOCK_RECORDS, hashed), key=itemgetter(1))]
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
    reading, bad = ReadContext(options), set()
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


def by_source(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The records of each source. Those of a recipe's own `data.train`, `validation` or `test` are under ""."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.get("source", ""), []).append(record)
    return groups


def without_held_texts(task: Task[Any], train: Any, held: Sequence[Record]) -> Any:
    """`train`, a list or a stream, less the texts that are also in `held`, whatever their case and punctuation.

    Where all of it is, the user is scoring on the training data on purpose. It stays, and the figures get a warning.
    """
    held_keys = set(map(task.text_key, held))

    def others(records: Sequence[Record]) -> list[Record]:
        return [record for record in records if task.text_key(record) not in held_keys]

    kept = train.by_block(others) if isinstance(train, RecordStream) else others(train)
    if not any(map(task.labels_of, kept)):
        return train
    if removed := len(train) - len(kept):
        logger.warning("train: records that are also in a validation or test set, left out: %s", f"{removed:,}")
    return kept


def weighted_records(
    recipe: Recipe, records: Sequence[Record], reading: ReadContext, config: HierConfig
) -> list[Record]:
    """What the trainer gets. Each pass through a source has augmentations of its own."""
    task, sources, mixed = recipe.task, recipe.data.named_sources(), []
    for name, members in by_source(records).items():
        passes, share = divmod(sources[name].weight if sources and name else 1, 1)
        for index in range(int(passes) + (share > 0)):
            prepared = task.training_records(members, reading if index == 0 else ReadContext(recipe.data), config)
            prepared = recipe.augmentation.apply(task, prepared, config, Random(index))
            mixed += prepared if index < passes else Random(0).sample(prepared, round(share * len(prepared)))
    return mixed


def require_classes(task: Task[Any], records: Sequence[Record]) -> None:
    """Refuse labels that are texts or ids. They would become class names, which are published with the model."""
    counts = task.count_labels(records)
    if not task.has_classes or sum(count == 1 for count in counts.values()) <= 0.75 * counts.total():
        return
    if len(counts) >= _FEW_CLASSES or median(map(len, counts)) > _LONGEST_NAME:
        raise InputError(
            f"nearly every record has a class of its own: {counts.total():,} labels make {len(counts):,} classes, such "
            f"as {quoted(next(iter(counts)))}. The label column may hold texts or ids. Name the right columns with "
            "--set data.columns.text=NAME and --set data.columns.label=NAME, or list the classes in model.labels."
        )


def evaluation_warnings(
    task: Task[Any], train: Sequence[Record], held: Mapping[str, Sequence[Record]]
) -> dict[str, list[str]]:
    """What makes each held-out set's figures mislead. It is logged at once, and belongs in the card as well."""
    held_keys = {task.text_key(record) for records in held.values() for record in records}
    shared, seen = held_keys.intersection(map(task.text_key, train)), task.count_labels(train)
    warnings: dict[str, list[str]] = {split: [] for split in held}
    for split, records in held.items():
        if count := sum(task.text_key(record) in shared for record in records):
            warnings[split].append(
                f"{count:,} of the {len(records):,} {split} records are also in the training data, so these figures "
                "are too high."
            )
        if task.has_classes and (unseen := sorted(task.count_labels(records).keys() - seen.keys())):
            names = ", ".join(map(quoted, unseen[:_FEW_CLASSES])) + (", ..." if len(unseen) > _FEW_CLASSES else "")
            warnings[split].append(f"The {split} data has classes that training never sees: {names}.")
        for warning in warnings[split]:
            logger.warning("Warning: %s", warning)
    return warnings


def save_splits(splits: Mapping[str, Split], folder: Path) -> None:
    """The checksums are written last, so a folder that has them is whole. It is not written again."""
    if not (folder / _CHECKSUMS).is_file():
        for split, part in splits.items():
            write_json_lines(folder / f"{split}.jsonl", part.records)
        write_json(folder / _CHECKSUMS, {split: part.describe() for split, part in splits.items()})


def load_splits(folder: Path) -> dict[str, Split]:
    splits = {}
    for split, known in json.loads((folder / _CHECKSUMS).read_bytes()).items():
        path = folder / f"{split}.jsonl"
        try:
            splits[split] = Split(known["name"], list(map(json.loads, path.read_bytes().splitlines())))
        except (FileNotFoundError, ValueError):
            splits[split] = Split(known["name"], [])
        if splits[split].describe() != known:
            raise InputError(f"{path} has changed since it was saved. Delete {folder}, and pass --resume.")
    return splits
