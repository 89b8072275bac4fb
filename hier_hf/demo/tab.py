"""What every tab does alike: a visitor's text or file to records, results, a page and a download."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from ..data.io.reading import Reading, ReadOptions
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..reports.json_files import json_line
from ..runs.pool import MAX_CHARACTERS, MAX_RECORDS, MAX_UPLOAD_BYTES, PooledModel

logger = logging.getLogger("hier_hf")

_SHOWN_RECORDS = 5

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters["percent"] = lambda share: f"{100 * share:.0f}%"


@dataclass(frozen=True)
class Tab:
    """
    Args:
        title: Its name. Its template is that in lower case.
        pipeline_tasks: The models that it serves.
        hint: What to type, and what a file may be.
        examples: Each is a text, followed by the value of the tab's own control if it has one.
        typed_as: The name of a file that the typed text is read as, or a function to its record.
        view: From the pipeline, a record, its result and the control's value, what the template needs besides.
        control: The tab's own control: the name of a Gradio component, and its settings.
    """

    title: str
    pipeline_tasks: tuple[str, ...]
    hint: str
    examples: list[list[Any]]
    typed_as: str | Callable[[PooledModel, str, Any], Any]
    view: Callable[[Any, Record, Record, Any], Record]
    control: tuple[str, dict[str, Any]] | None = None

    def answer(self, model: PooledModel, text: str, upload: str | None, setting: Any) -> tuple[str, str | None]:
        """The page, and the results as JSON lines. Bad input gives a page with its message, and no results."""
        try:
            reading = Reading(ReadOptions(max_file_bytes=MAX_UPLOAD_BYTES), with_labels=False)
            records = self._read(model, text, upload, setting, reading)
            with model.borrowed() as pipe:
                records = pipe.processor.check_all(records)
                results = pipe(records, explain=True)
                shown = [
                    {"record": record, "result": result, **self.view(pipe, record, result, setting)}
                    for record, result in islice(zip(records, results, strict=True), _SHOWN_RECORDS)
                ]
        except InputError as error:
            return render("message", message=str(error)), None
        except Exception:
            logger.exception("The %s tab failed.", self.title)
            return render("message", message="Something went wrong with this input. The server's log says what."), None
        page = render("results", template=self.title.lower(), shown=shown, count=len(results), counts=reading.counts)
        return page, "".join(map(json_line, results))

    def _read(self, model: PooledModel, text: str, upload: str | None, setting: Any, reading: Reading) -> list[Any]:
        if upload is None and not text.strip():
            raise InputError("there is nothing to read. Type a text, choose an example, or give a file.")
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the text has more than {MAX_CHARACTERS:,} characters. Give a part of it.")
        if upload is None and not isinstance(self.typed_as, str):
            return [self.typed_as(model, text, setting)]
        name = Path(upload).name if upload else str(self.typed_as)
        with _alone(name, Path(upload).read_bytes() if upload else text.encode(errors="replace")) as path:
            records = list(islice(model.task.read(path, reading, model.config), MAX_RECORDS + 1))
        if len(records) > MAX_RECORDS or sum(len(str(record)) for record in records) > 2 * MAX_CHARACTERS:
            raise InputError(
                f"{name} is too much for the demo, which takes {MAX_RECORDS} records and about {MAX_CHARACTERS:,} "
                "characters. Give a part of it, or use `hier-hf predict`."
            )
        return records


def render(template_name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template_name}.html").render(**values)


@contextmanager
def _alone(name: str, content: bytes) -> Iterator[Path]:
    """A file in a folder of its own, so that no reader finds another beside it. Messages do not name that folder."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        try:
            yield Path(folder, name)
        except InputError as error:
            raise InputError(str(error).replace(str(Path(folder, name)), name).replace(folder, name)) from None
