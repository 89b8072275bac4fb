"""From a visitor's text or files to a page and downloads. Whatever a visitor gave stays text in the page."""

import logging
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ..data.formats.column_names import columns_of
from ..data.io.columns import is_prose
from ..data.io.reading import LocatedRecord, ReadContext, ReadOptions
from ..data.io.source import Source
from ..data.io.tables import read_table
from ..models.common.conversations import speaker_of
from ..models.common.errors import InputError
from ..reports.json_files import json_line
from ..runs.pool import MAX_CHARACTERS, MAX_UPLOAD_BYTES, PooledModel
from ..runs.predict import Outcome, Prediction, PredictionInput, checked_options, predict_records
from ..runs.results import Output, ResultTable, summarise_input
from ..tasks.tab import Job, Request, Tab

# A message may advise a setting or a flag, and a visitor of the page can give neither.
_SETTING = rf"(?:\bdata\.(?:{'|'.join(vars(ReadOptions()))})\b|--(?:set|skip-invalid|backbone)\b)"
_ADVICE_CLAUSE = re.compile(rf" \([^()]*{_SETTING}[^()]*\)|, or \w+ {_SETTING}(?=\.)")
_ADVICE_SENTENCE = re.compile(rf"(?<=\.) (?:(?!\. ).)*{_SETTING}.*?\.(?= |$)")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)

_TABLES, _SAMPLED_ROWS = (".csv", ".tsv", ".xlsx", ".parquet"), 50

logger = logging.getLogger("hier_hf")

OnStatus = Callable[[str], None]
_CHUNK_CHARACTERS = 15_000

_TEMPLATES.filters |= {
    "percent": lambda share: f"{100 * share:.0f}%",
    "number": lambda number: f"{number:,}",
    "speaker": speaker_of,
    "for_visitors": lambda message: _ADVICE_SENTENCE.sub("", _ADVICE_CLAUSE.sub("", message)),
}


def render(template_name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template_name}.html").render(**values)


@cache
def tab_template(path: Path) -> jinja2.Template:
    return _TEMPLATES.from_string(path.read_text(encoding="utf-8"))


class Upload(NamedTuple):
    """`path` lies in `scratch`, a folder that holds nothing of any other visitor's."""

    scratch: Path
    path: Path
    format: str | None = None

    def unnamed(self, text: str) -> str:
        """`text` without the server's own path."""
        return text.replace(str(self.scratch / "_")[:-1], "")


@contextmanager
def saved_upload(tab: Tab, request: Request) -> Iterator[Upload]:
    with tempfile.TemporaryDirectory() as scratch:
        upload = _copied(request.files, Path(scratch)) if request.files else _written(tab, request, Path(scratch))
        try:
            yield upload
        except InputError as error:
            raise InputError(upload.unnamed(str(error))) from None


def table_columns(files: Sequence[str], record_kind: str) -> tuple[list[str], dict[str, str]]:
    """The header of a lone table, and which of its names is each of ours. Any other upload has none.

    Where no name tells which column holds the text, that with the longest prose is proposed.
    """
    if len(files) != 1 or not files[0].lower().endswith(_TABLES):
        return [], {}
    reading, rows, known = ReadContext(), [], dict[str, str]()
    columns = columns_of(record_kind, reading)
    with suppress(InputError), Path(files[0]).open("rb") as stream:  # A run says what is wrong with the file.
        found = read_table(Source(files[0], stream, max_bytes=MAX_UPLOAD_BYTES), columns, reading)
        rows = [row for _, row in islice(found, _SAMPLED_ROWS) if isinstance(row, dict)]
        known = columns.names_in(rows[0]) if rows else {}
    if not rows or known.keys() & {"messages", "paragraphs"}:
        return [], {}
    cells = {name: [row.get(name) or "" for row in rows] for name in rows[0]}
    prose = [name for name in cells if is_prose(cells[name])]
    if record_kind == "reviews" and len(prose) > 1:  # With none named, all are read.
        return list(cells), known
    return list(cells), {"text": max(prose or cells, key=lambda name: len(str(cells[name]))), **known}


def _written(tab: Tab, request: Request, scratch: Path) -> Upload:
    if not request.text.strip():
        raise InputError("there is nothing to read. Type a text, choose an example, or give a file.")
    if len(request.text) > MAX_CHARACTERS:
        raise InputError(f"the text has more than {MAX_CHARACTERS:,} characters. Give a part of it.")
    name, content, layout = tab.typed(request)
    (scratch / name).write_bytes(content.encode(errors="replace"))
    return Upload(scratch, scratch / name, layout)


def _copied(files: Sequence[str], scratch: Path) -> Upload:
    paths = list(map(Path, files))
    if sum(path.stat().st_size for path in paths) > MAX_UPLOAD_BYTES:
        raise InputError(f"the files have more than {MAX_UPLOAD_BYTES // 1024**2} MB together. Give some of them.")
    for name in (name for name, count in Counter(path.name for path in paths).items() if count > 1):
        raise InputError(f"two of the files are named {name}. Remove or rename one.")
    if len(paths) == 1:
        return Upload(scratch, Path(shutil.copyfile(paths[0], scratch / paths[0].name)))
    (folder := scratch / "files").mkdir()
    for path in paths:
        shutil.copyfile(path, folder / path.name)
    return Upload(scratch, folder)


class Answer(NamedTuple):
    """The page's HTML, and the content of each download by its name."""

    page: str
    downloads: dict[str, bytes]


def answer(
    tab: Tab, models: Sequence[PooledModel], request: Request, on_status: OnStatus = lambda text: None
) -> Answer:
    """Bad input gives a page with its message, and no downloads. `on_status` hears what is being done."""
    try:
        with saved_upload(tab, request) as upload:
            jobs, notices = tab.plan(models, request)
            parts = [_run_job(tab, job, request, upload, on_status) for job in jobs]
    except InputError as error:
        return Answer(render("error", message=str(error)), {})
    except Exception:
        logger.exception("The %s tab failed.", tab.title)
        return Answer(render("error", message="something went wrong with this input. The server's log says what."), {})
    if request.files and request.text.strip():
        notices = [*notices, "The upload was read, and the typed text was not. Remove the upload to use the text."]
    page = render("results", notices=notices, parts=[part.page for part in parts])
    return Answer(page, {name: content for part in parts for name, content in part.downloads.items()})


def _run_job(tab: Tab, job: Job, request: Request, upload: Upload, on_status: OnStatus) -> Answer:
    columns = {ours: theirs for ours, theirs in request.columns.items() if theirs and request.files}
    settings = ReadOptions(upload.format, columns, max_file_bytes=MAX_UPLOAD_BYTES, skip_invalid=True)
    reading = ReadContext(settings, usual_columns=job.model.columns)
    source = PredictionInput(job.model.task, job.model.config, str(upload.path), reading, job.questions)
    records = _within_limits(tab, source)
    has_report = len(records) > max(1, tab.shown_records) or (not tab.shown_records and bool(request.files))
    with job.model.borrowed(on_status) as pipe:
        prediction = Prediction(job.model.title, pipe, source, checked_options(pipe, job.options))
        outcomes = list(_outcomes(prediction, records, upload, on_status))
        errors = [outcome.result["error"] for outcome in outcomes if "error" in outcome.result]
        if not (answered := [outcome for outcome in outcomes if outcome.is_answered]):
            raise InputError(errors[0] if errors else f"{source.name} holds no text.")
        shown = [
            {"record": record, "result": result, **tab.view(pipe, record, result, request)}
            for _, record, result in answered[: tab.shown_records if has_report else None]
        ]
        downloads = _downloads(job, prediction, outcomes, upload, has_report)
    page = render(
        "job",
        template=tab_template(tab.folder / f"{job.name}.html"),
        shown=shown,
        count=len(answered),
        counts=source.reading.notes(),
        errors=errors,
        report=downloads[f"{job.name}.html"].decode() if has_report else None,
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


def _downloads(
    job: Job, prediction: Prediction, outcomes: Sequence[Outcome], upload: Upload, has_report: bool
) -> dict[str, bytes]:
    """The table is a workbook where the upload was one. The JSON lines hold the explanations too."""
    source, folder = prediction.source, upload.scratch / f"{upload.path.name}-{job.name}"
    source.task.require_items(source.config, prediction.options)
    folder.mkdir()
    output = Output(folder / (job.name + (".xlsx" if upload.path.suffix.lower() == ".xlsx" else ".csv")))
    summary = summarise_input(source, ((place, record) for place, record, _ in outcomes), output)
    table = ResultTable(prediction, summary, lambda: outcomes)
    table.write(output.path)
    if has_report:
        table.write(output.path.with_suffix(".html"))
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    return files | {f"{job.name}.jsonl": "".join(json_line(outcome.result) for outcome in outcomes).encode()}


def _within_limits(tab: Tab, source: PredictionInput) -> list[LocatedRecord]:
    records = list(islice(source.read(), tab.most_records + 1))
    if len(records) > tab.most_records or sum(len(str(record)) for _, record in records) > 2 * MAX_CHARACTERS:
        raise InputError(
            f"{source.name} is too much for this tab, which takes {tab.most_records:,} records and about "
            f"{MAX_CHARACTERS:,} characters. Give a part of it."
        )
    return records
