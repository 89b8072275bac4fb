"""`hier-hf suggest`: the records that are most worth labelling, as a sheet with the model's guesses filled in."""

import heapq
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer

from ..data.formats.sheets import CONFIRMED, SUGGESTED, sheet_row
from ..data.io.locations import paths_at
from ..data.io.reading import Reading, WithPlace
from ..data.io.rows import rows_at
from ..data.public_data import locate
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.errors import InputError, quoted
from ..models.common.records import Record
from ..models.common.saving import writing_to
from ..reports.columns import Column
from ..reports.excel import require_openpyxl, write_xlsx
from ..reports.tables import write_csv
from ..tasks.base import Task
from .devices import choose_device
from .loading import load_model, make_pipeline
from .notices import report_counts
from .predict import CHUNK_CHARACTERS, checked_options, chunk_results
from .prediction_input import PredictionInput
from .progress import Progress
from .trained_reading import reading_for, trained_with

logger = logging.getLogger("hier_hf")

_WRITERS = {".xlsx": write_xlsx, ".csv": write_csv}
# The choice is made among this many times as many of the least sure records.
_SHORTLIST = 4
_COMPARED_CHARACTERS = 5000


class Candidate(NamedTuple):
    doubt: float | None
    row: int
    record: Record
    result: Record


def suggest_saved(
    name: str,
    location: str,
    out: Path,
    count: int,
    labelled: Sequence[str],
    overrides: Mapping[str, Any],
    device: str | None,
    options: Mapping[str, Any] | None = None,
) -> int:
    """Write the sheet, and give the number of records in it. Those in the files `labelled` are left out."""
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"a sheet cannot be {quoted(out.name)}. Give --out a name that ends in .xlsx or .csv.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold someone's work. Choose another --out.")
    if out.suffix.lower() == ".xlsx":
        require_openpyxl()
    recipe, reading = reading_for(name, overrides, with_labels=False)
    pipe = make_pipeline(*load_model(name, recipe.model), choose_device(device))
    source = PredictionInput(recipe.task, pipe.model.config, locate(location), reading)

    source.task.require_items(source.config, options := checked_options(pipe, options or {}))
    chosen = choose(source.task, _candidates(pipe, source, _labelled_keys(name, source, labelled), options), count)
    if not chosen:
        raise InputError(f"{location}: everything in it is labelled already. Give records without labels.")
    rows = [
        sheet_row({**cells, "row": one.row})
        for one in chosen
        for cells in source.task.sheet_rows(one.record, one.result, source.config)
    ]
    filled = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in filled if name not in ("score", "row", SUGGESTED) and ", part " not in name]
    names += [name for name in filled if name not in names]
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        _WRITERS[out.suffix.lower()](out, list(map(Column, names)), iter(rows))
    logger.info('Correct what is wrong, and write "yes" under %s where a guess is right.', CONFIRMED)
    return len(chosen)


def choose(task: Task[Any], candidates: Iterator[Candidate], count: int) -> list[Candidate]:
    """The least sure records, and for a third of the sheet the longest in which nothing was found."""
    doubtful: list[tuple[float, int, Candidate]] = []
    empty: list[tuple[float, int, Candidate]] = []
    for order, one in enumerate(candidates):
        heap, worth = (empty, len(task.text_key(one.record))) if one.doubt is None else (doubtful, one.doubt)
        (heapq.heappush if len(heap) < _SHORTLIST * count else heapq.heappushpop)(heap, (worth, -order, one))
    misses = min(len(empty), max(round(count / 3), count - len(doubtful)))
    shares = [(doubtful, count - misses), (empty, misses)]
    return [one for heap, share in shares for one in _unlike(task, [e[2] for e in sorted(heap, reverse=True)], share)]


def _unlike(task: Task[Any], shortlist: list[Candidate], count: int) -> list[Candidate]:
    """The records are put into `count` groups by their wording, and each gives its first."""
    if len(shortlist := shortlist[: _SHORTLIST * count]) <= count:
        return shortlist
    texts = [str(task.group_of(one.record))[:_COMPARED_CHARACTERS] for one in shortlist]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), max_features=10_000, sublinear_tf=True)
    groups = KMeans(count, n_init=1, random_state=0).fit_predict(vectors.fit_transform(texts)).tolist()
    firsts = {groups.index(group) for group in groups}
    # Where records are so alike that groups stay empty, the next least sure ones fill the sheet.
    places = sorted(range(len(shortlist)), key=lambda place: place not in firsts)[:count]
    return [shortlist[place] for place in sorted(places)]


def _candidates(
    pipe: HierPipeline, source: PredictionInput, labelled: set[str], options: Record
) -> Iterator[Candidate]:
    reading, task, seen = source.fresh_reading(), source.task, set[int]()

    def unlabelled() -> Iterator[WithPlace]:
        for place, record in source.read(reading):
            if not isinstance(record, dict):
                continue
            if (key := task.text_key(record)) in labelled:
                reading.counts["records that are labelled already, left out"] += 1
            elif hash(key) not in seen:
                seen.add(hash(key))
                yield place, record

    with closing(Progress(None)) as progress:
        for chunk in in_chunks(unlabelled(), CHUNK_CHARACTERS):
            for (place, record), result in zip(chunk, chunk_results(pipe, chunk, reading, options), strict=True):
                if "error" not in result:
                    yield Candidate(task.doubt(record, result), rows_at(place)[0].number, record, result)
            progress.advance(len(chunk))
    report_counts(str(source.location), reading)


def _labelled_keys(name: str, source: PredictionInput, files: Sequence[str]) -> set[str]:
    """Of `files`; of the model's own training data, if it is still there; and of the input's labelled records."""
    task, config, trained = source.task, source.config, trained_with(name)
    classes = {label.casefold() for label in task.class_names(config)}

    def keys(location: Any, reading: Reading, of_any_class: bool = True) -> Iterator[str]:
        for record in task.read(location, reading, config):
            labels = {label.casefold() for label in task.labels_of(record)}
            if labels and (of_any_class or not classes or labels & classes):
                yield task.text_key(record)

    found = {key for file in files for key in keys(locate(file), Reading(usual_columns=trained.columns))}
    if trained.train and paths_at(Path(trained.train)):
        with suppress(InputError):
            found.update(keys(trained.train, Reading(trained)))
    if source.location != "-":
        with suppress(InputError):  # Raw input may have columns that look like labels, and are none.
            given = source.settings
            found.update(keys(source.location, Reading(given.options, True, given.usual_columns), of_any_class=False))
    return found
