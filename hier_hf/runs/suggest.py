"""`hier-hf suggest`: a sample of the records, as a sheet to label with the model's guesses filled in."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..data.formats.sheets import CONFIRMED, SUGGESTED, sheet_row
from ..data.io.locations import paths_at
from ..data.io.reading import LocatedRecord, ReadContext, rows_at
from ..data.public_data import locate
from ..models.common.errors import InputError, quoted, require
from ..models.common.saving import writing_to
from ..reports.excel import write_xlsx
from ..reports.page import TopK
from ..reports.tables import Column, write_csv
from ..tasks.base import Task
from .notices import Progress, report_counts
from .predict import Outcome, PredictionInput, PredictOptions, open_prediction
from .records import trained_with

logger = logging.getLogger("hier_hf")

# The model reads this many records for each that goes into the sheet, to find those in which it sees nothing.
_DRAWN_FOR_EACH = 3
_WRITERS = {".xlsx": write_xlsx, ".csv": write_csv}


def write_sheet(model: str, data: str, out: Path, count: int, labelled: Sequence[str], options: PredictOptions) -> int:
    """Write the sheet, and give the number of records in it. Those in the files `labelled` are left out."""
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"a sheet cannot be {quoted(out.name)}. Give --out a name that ends in .xlsx or .csv.")
    if options.per == "thread":
        raise InputError("a sheet has a row for each message, and none for a thread. Leave out --per.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold someone's work. Choose another --out.")
    if out.suffix.lower() == ".xlsx":
        require("writing .xlsx", "openpyxl")
    prediction = open_prediction(model, locate(data), options)
    source, task = prediction.source, prediction.source.task
    task.require_items(source.config, prediction.options)

    drawn = _random_sample(source, _labelled_keys(model, source, labelled), _DRAWN_FOR_EACH * count)
    with closing(Progress(len(drawn))) as progress:
        outcomes = [outcome for outcome in prediction.outcomes(drawn, progress.advance) if outcome.is_answered]
    report_counts(str(source.location), source.reading)
    if not (chosen := choose(task, outcomes, count)):
        raise InputError(f"{data}: everything in it is labelled already. Give records without labels.")
    rows = [
        sheet_row({**cells, "row": rows_at(place)[0].number})
        for place, record, result in chosen
        for cells in task.sheet_rows(record, result, source.config)
    ]
    filled = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in filled if name not in ("score", "row", SUGGESTED) and ", part " not in name]
    names += [name for name in filled if name not in names]
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        _WRITERS[out.suffix.lower()](out, list(map(Column, names)), iter(rows))
    logger.info('Correct what is wrong, and write "yes" under %s where a guess is right.', CONFIRMED)
    return len(chosen)


def choose(task: Task[Any], outcomes: Sequence[Outcome], count: int) -> list[Outcome]:
    """The first with findings, and for up to a third of the sheet, the longest in which nothing was found."""
    found = [one for one in outcomes if task.items(one.record, one.result)]
    empty = [one for one in outcomes if not task.items(one.record, one.result)]
    empty.sort(key=lambda one: -len(task.text_key(one.record)))
    misses = min(len(empty), max(round(count / 3), count - len(found)))
    return found[: count - misses] + empty[:misses]


def _random_sample(source: PredictionInput, labelled: set[str], count: int) -> list[LocatedRecord]:
    """`count` distinct records that are not `labelled`. A hash picks them, so the same file gives the same ones."""
    sample, seen = TopK(count), set[bytes]()
    for place, record in source.read():
        if not isinstance(record, dict):
            continue
        key = source.task.text_key(record)
        digest = hashlib.blake2b(ascii(key).encode(), digest_size=8).digest()
        if key in labelled:
            source.reading.counts["records that are labelled already, left out"] += 1
        elif digest not in seen:
            seen.add(digest)
            sample.add(int.from_bytes(digest, "big"), (place, record))
    return sample.values()


def _labelled_keys(name: str, source: PredictionInput, files: Sequence[str]) -> set[str]:
    """The text keys of `files`, of the model's training data if it is still there, and of labelled input."""
    task, config, trained = source.task, source.config, trained_with(name)
    classes = {label.casefold() for label in task.class_names(config)}

    def keys(location: Any, reading: ReadContext, of_any_class: bool = True) -> Iterator[str]:
        for record in task.read(location, reading, config):
            labels = {label.casefold() for label in task.labels_of(record)}
            if labels and (of_any_class or not classes or labels & classes):
                yield task.text_key(record)

    found = {key for file in files for key in keys(locate(file), ReadContext(usual_columns=trained.columns))}
    if trained.train and paths_at(Path(trained.train)):
        with suppress(InputError):
            found.update(keys(trained.train, ReadContext(trained)))
    if source.location != "-":
        with suppress(InputError):  # Raw input may have columns that look like labels, and are none.
            given = source.reading
            found.update(
                keys(source.location, ReadContext(given.options, True, given.usual_columns), of_any_class=False)
            )
    return found
