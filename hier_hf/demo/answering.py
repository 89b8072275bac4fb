"""From a visitor's text or files to a page and downloads. Whatever a visitor gave stays text in the page."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ..data.io.reading import LocatedRecord, ReadContext, ReadOptions, rows_at
from ..models.common.conversations import speaker_of
from ..models.common.errors import InputError
from ..reports.json_files import json_line
from ..runs.pool import MAX_CHARACTERS, PooledModel
from ..runs.predict import Outcome, Prediction, PredictionInput, checked_options, predict_records
from ..runs.results import Output, ResultTable, summarise_input
from ..tasks.tab import Job, Request, Tab
from .uploads import MAX_UPLOAD_BYTES, Upload, saved_upload

# A message may advise a setting or a flag, and a visitor of the page can give neither.
_SETTING = rf"(?:\bdata\.(?:{'|'.join(vars(ReadOptions()))})\b|--(?:set|skip-invalid|backbone)\b|the model's max_\w+)"
_ADVICE_CLAUSE = re.compile(rf' \(see "\w+"\)| \([^()]*{_SETTING}[^()]*\)|, or \w+ {_SETTING}(?=\.)')
_ADVICE_SENTENCE = re.compile(rf"(?<=\.) (?:(?!\. ).)*{_SETTING}.*?\.(?= |$)")
_PAGE_WORDS = {"candidate labels": "class names", "categories:": "the names:"}
_OUR_NAME = re.compile("|".join(_PAGE_WORDS))

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)

logger = logging.getLogger("hier_hf")

OnStatus = Callable[[str], None]
_CHUNK_CHARACTERS = 15_000


def for_visitors(message: str) -> str:
    """A message without the advice that a visitor cannot follow, and with the page's own words for our names."""
    message = _ADVICE_SENTENCE.sub("", _ADVICE_CLAUSE.sub("", message))
    return _OUR_NAME.sub(lambda match: _PAGE_WORDS[match[0]], message)


_TEMPLATES.filters |= {
    "percent": lambda share: f"{100 * share:.0f}%",
    "number": lambda number: f"{number:,}",
    "speaker": speaker_of,
    "for_visitors": for_visitors,
}


def render(template_name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template_name}.html").render(**values)


@cache
def tab_template(path: Path) -> jinja2.Template:
    return _TEMPLATES.from_string(path.read_text(encoding="utf-8"))


class Answer(NamedTuple):
    """The page's HTML, and the content of each download by its name. One that has no downloads failed."""

    page: str
    downloads: dict[str, bytes]


def answer(
    tab: Tab, models: Sequence[PooledModel], request: Request, on_status: OnStatus = lambda text: None
) -> Answer:
    """Bad input gives its message, and leaves the other jobs their results. `on_status` hears what is being done."""
    try:
        with saved_upload(tab, request) as upload:
            jobs, notices = tab.plan(models, request)
            parts = [_attempt(tab, job, request, upload, on_status) for job in jobs]
    except InputError as error:
        return _failure(error)
    except Exception:
        logger.exception("The %s tab failed.", tab.title)
        return _failure("something went wrong with this input. The server's log says what.")
    if not any(part.downloads for part in parts):
        return parts[0]
    if request.files and request.text.strip():
        notices = [*notices, "The upload was read, and the typed text was not. Remove the upload to use the text."]
    page = render("results", notices=notices, parts=[part.page for part in parts])
    return Answer(page, {name: content for part in parts for name, content in part.downloads.items()})


def _failure(cause: object) -> Answer:
    return Answer(render("error", message=str(cause)), {})


def _attempt(tab: Tab, job: Job, request: Request, upload: Upload, on_status: OnStatus) -> Answer:
    try:
        return _run_job(tab, job, request, upload, on_status)
    except InputError as error:
        return _failure(upload.unnamed(str(error)))


def _run_job(tab: Tab, job: Job, request: Request, upload: Upload, on_status: OnStatus) -> Answer:
    columns = {ours: theirs for ours, theirs in request.columns.items() if theirs and request.files}
    settings = ReadOptions(upload.format, columns, max_file_bytes=MAX_UPLOAD_BYTES, skip_invalid=True)
    reading, per = ReadContext(settings, usual_columns=job.model.columns), job.per if job.questions else None
    source = PredictionInput(job.model.task, job.model.config, str(upload.path), reading, job.questions, per)
    records = _within_limits(tab, source)
    has_report = len(records) > max(1, tab.shown_records) or (not tab.shown_records and bool(request.files))
    with job.model.borrowed(on_status) as pipe:
        prediction = Prediction(job.model.title, pipe, source, checked_options(pipe, job.options))
        outcomes = list(_outcomes(prediction, records, upload, on_status))
        errors = [outcome.result["error"] for outcome in outcomes if "error" in outcome.result]
        errors = list(dict.fromkeys([*errors, *map(upload.unnamed, source.reading.invalid)]))
        if not (answered := [outcome for outcome in outcomes if outcome.is_answered]):
            raise InputError(errors[0] if errors else f"{source.name} holds no text.")
        shown = [
            {"record": record, "result": result, **tab.view(pipe, record, result, request)}
            for _, record, result in answered[: 0 if per else tab.shown_records if has_report else None]
        ]
        tables = _tables(job, prediction, outcomes, upload)
        downloads = _downloads(job, tables, outcomes, has_report)
        lines = [{**row.cells, **cells} for row, cells in [*tables.values()][-1].lines()] if job.per else []
    page = render(
        "job",
        template=tab_template(tab.folder / f"{job.name}.html"),
        lines=lines,
        shown=shown,
        count=len(answered),
        columns=columns,
        counts=source.reading.notes(),
        errors=errors,
        report=downloads[f"{job.name}.html"].decode() if has_report and not per else None,
    )
    return Answer(page, downloads)


def _outcomes(
    prediction: Prediction, records: Sequence[LocatedRecord], upload: Upload, on_status: OnStatus
) -> Iterator[Outcome]:
    """With explanations, and without the server's own path in any error."""
    options, reading = {**prediction.options, "explain": True}, prediction.source.reading
    on_status("Reading")
    outcomes = predict_records(prediction.pipe, records, options, reading, chunk_characters=_CHUNK_CHARACTERS)
    for count, outcome in enumerate(outcomes, 1):
        if count < len(records):
            on_status(f"Read {count:,} of {len(records):,} records")
        if "error" in outcome.result:
            outcome.result["error"] = upload.unnamed(outcome.result["error"])
        yield outcome


def _tables(job: Job, prediction: Prediction, outcomes: Sequence[Outcome], upload: Upload) -> dict[Path, ResultTable]:
    """By the paths to write them to. A table is a workbook where the upload was one."""
    source, folder = prediction.source, upload.scratch / f"{upload.path.name}-{job.name}"
    source.task.require_items(source.config, prediction.options)
    folder.mkdir()
    sources, tables = {job.name: source}, {}
    if job.per and not job.questions:
        sources[f"per-{job.per}"] = replace(source, per=job.per, reading=replace(source.reading, counts=Counter()))
    for name, own in sources.items():
        output = Output(folder / (name + (".xlsx" if upload.path.suffix.lower() == ".xlsx" else ".csv")))
        summary = summarise_input(own, ((place, record) for place, record, _ in outcomes), output)
        further = job.further if own is source else None
        tables[output.path] = ResultTable(
            replace(prediction, source=own), summary, lambda: outcomes, further, for_visitors
        )
    return tables


def _downloads(
    job: Job, tables: Mapping[Path, ResultTable], outcomes: Sequence[Outcome], has_report: bool
) -> dict[str, bytes]:
    """The JSON lines hold the explanations too, after the cells of each record's first row."""
    first = next(iter(tables))
    written = {**tables, **({first.with_suffix(".html"): tables[first]} if has_report else {})}
    for path, table in written.items():
        table.write(path)
    rows = (rows_at(outcome.place)[0] for outcome in outcomes)
    lines = (
        json_line({"row": row.number, "input": row.cells, **one.result})
        for row, one in zip(rows, outcomes, strict=True)
    )
    return {path.name: path.read_bytes() for path in written} | {f"{job.name}.jsonl": "".join(lines).encode()}


def _within_limits(tab: Tab, source: PredictionInput) -> list[LocatedRecord]:
    records = list(islice(source.read(), tab.most_records + 1))
    if len(records) > tab.most_records or sum(len(str(record)) for _, record in records) > 2 * MAX_CHARACTERS:
        raise InputError(
            f"that is too much for this tab, which takes {tab.most_records:,} records and about "
            f"{MAX_CHARACTERS:,} characters. Give a part of it."
        )
    return records
