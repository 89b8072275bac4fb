"""From a visitor's request to a page and downloads, through the readers, tables and reports of `hier-hf predict`."""

import logging
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..data.io.reading import Reading, ReadOptions, WithPlace
from ..models.common.base_pipeline import in_chunks
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..reports.json_files import json_line
from ..runs.asking import QuestionsOnFiles
from ..runs.pool import MAX_CHARACTERS, MAX_UPLOAD_BYTES, PooledModel
from ..runs.predict import checked_options, chunk_results
from ..runs.predict_to_file import Output, Prediction
from ..runs.prediction_input import PredictionInput
from .rendering import render
from .tab import Job, Request, Tab
from .uploads import Place, placed

logger = logging.getLogger("hier_hf")

Tell = Callable[[str], None]
_CHUNK_CHARACTERS = 15_000


class Answer(NamedTuple):
    """The page's HTML, and the content of each download by its name."""

    page: str
    downloads: dict[str, bytes]


def answer(tab: Tab, models: Sequence[PooledModel], request: Request, tell: Tell = lambda text: None) -> Answer:
    """Bad input gives a page with its message, and no downloads. `tell` hears what is being done."""
    try:
        with placed(tab, request) as place:
            jobs, notices = tab.plan(models, request)
            parts = [_do(tab, job, request, place, tell) for job in jobs]
    except InputError as error:
        return Answer(render("error", message=str(error)), {})
    except Exception:
        logger.exception("The %s tab failed.", tab.title)
        return Answer(render("error", message="something went wrong with this input. The server's log says what."), {})
    if request.files and request.text.strip():
        notices = [*notices, "The upload was read, and the typed text was not. Remove the upload to use the text."]
    page = render("results", notices=notices, parts=[part.page for part in parts])
    return Answer(page, {name: content for part in parts for name, content in part.downloads.items()})


def _do(tab: Tab, job: Job, request: Request, place: Place, tell: Tell) -> Answer:
    source = _source(job, request, place)
    reading = source.fresh_reading()
    records = _within_limits(tab, source, reading)
    with job.model.borrowed(tell) as pipe:
        options, results = checked_options(pipe, job.options), list[Record]()
        for chunk in in_chunks(records, _CHUNK_CHARACTERS):
            tell(f"Read {len(results):,} of {len(records):,} records" if len(records) > 1 else "Reading")
            results += chunk_results(pipe, chunk, reading, {**options, "explain": True})
        results = [{"error": place.unnamed(result["error"])} if "error" in result else result for result in results]
        errors = [result["error"] for result in results if "error" in result]
        done = [
            (record, result)
            for (_, record), result in zip(records, results, strict=True)
            if isinstance(record, dict) and "error" not in result
        ]
        if not done:
            raise InputError(errors[0] if errors else f"{source.name} holds no text.")
        has_report = len(records) > max(1, tab.shown_records) or (not tab.shown_records and bool(request.files))
        shown = [
            {"record": record, "result": result, **tab.view(pipe, record, result, request)}
            for record, result in done[: tab.shown_records if has_report else None]
        ]
        downloads = _files(job, Prediction(job.model.title, pipe, source, options), results, place, has_report)
    page = render(
        "job",
        template=job.name,
        shown=shown,
        count=len(done),
        counts=reading.notes(),
        errors=errors,
        report=downloads[f"{job.name}.html"].decode() if has_report else None,
    )
    return Answer(page, downloads)


def _source(job: Job, request: Request, place: Place) -> PredictionInput:
    columns = {ours: theirs for ours, theirs in request.columns.items() if theirs and request.files}
    settings = ReadOptions(place.format, columns, max_file_bytes=MAX_UPLOAD_BYTES, skip_invalid=True)
    given = job.model.task, job.model.config, str(place.path), Reading(settings, usual_columns=job.model.columns)
    return QuestionsOnFiles(*given, [job.question]) if job.question else PredictionInput(*given)


def _within_limits(tab: Tab, source: PredictionInput, reading: Reading) -> list[WithPlace]:
    records = list(islice(source.read(reading), tab.most_records + 1))
    if len(records) > tab.most_records or sum(len(str(record)) for _, record in records) > 2 * MAX_CHARACTERS:
        raise InputError(
            f"{source.name} is too much for this tab, which takes {tab.most_records:,} records and about "
            f"{MAX_CHARACTERS:,} characters. Give a part of it."
        )
    return records


def _files(job: Job, prediction: Prediction, results: list[Any], place: Place, has_report: bool) -> dict[str, bytes]:
    """The table is a workbook where the upload was one. The JSON lines hold the explanations too."""
    table = ".xlsx" if place.path.suffix.lower() == ".xlsx" else ".csv"
    (folder := place.scratch / f"{place.path.name}-{job.name}").mkdir()
    for kind in [table, *[".html"] * has_report]:
        prediction.write_known(results, Output(folder / f"{job.name}{kind}"))
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    return files | {f"{job.name}.jsonl": "".join(map(json_line, results)).encode()}
