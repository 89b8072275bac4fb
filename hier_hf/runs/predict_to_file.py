"""`predict --out`: check the whole input, predict into a journal, and then write the table or the page."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ..backends import graphs_in_use
from ..data.io.reading import Reading, WithPlace
from ..data.io.rows import Row
from ..evaluation.items import Item
from ..models.common.base_pipeline import HierPipeline, in_chunks
from ..models.common.errors import InputError, quoted, suggest
from ..models.common.records import Record
from ..reports import excel, tables
from ..reports.columns import Layout
from ..reports.json_files import json_line
from ..reports.page import About
from .by_column import ByColumn
from .devices import on_main
from .journal import INPUT, MODEL, RELEASE, Journal
from .notices import report_counts
from .predict import CHUNK_CHARACTERS, chunk_results
from .prediction_input import PredictionInput, Survey
from .progress import Progress
from .result_rows import Outcome, fill_page, outcomes, table_lines

_TABLE_WRITERS = {
    ".csv": tables.write_csv,
    ".xlsx": excel.write_xlsx,
    ".parquet": tables.write_parquet,
    ".jsonl": tables.write_jsonl,
}
_PAGE = ".html"


@dataclass
class Output:
    """The file to write. `by` names the column whose values a page compares."""

    path: Path
    by: str | None = None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.kind not in (kinds := [*_TABLE_WRITERS, _PAGE]):
            raise InputError(f"--out cannot write a file that ends in {quoted(self.kind)}. {suggest(self.kind, kinds)}")
        if self.by is not None and self.kind != _PAGE:
            raise InputError("--by compares groups in a report. Give --out a name that ends in .html.")
        if self.kind == ".xlsx":
            excel.require_openpyxl()

    @property
    def kind(self) -> str:
        return self.path.suffix.lower()

    def check_free(self, location: object) -> None:
        on_main(lambda: Journal(self.path).check_free(location, self.resume, self.overwrite))


class Prediction:
    """One model over one input. `options` go to the pipeline."""

    def __init__(self, model_name: str, pipe: HierPipeline, source: PredictionInput, options: Record) -> None:
        self._model_name = Path(model_name).name if Path(model_name).is_absolute() else model_name
        self._pipe, self._source, self._options = pipe, source, options
        source.task.require_items(source.config, options)

    def write(
        self, output: Output, collect: Callable[[Layout, Iterator[tuple[Row, Record]]], Any] | None = None
    ) -> Any:
        """Write the output. `collect` gets the table's layout and lines as well, and its result is returned."""
        journal, by = Journal(output.path), None if output.by is None else ByColumn(output.by)
        with self._source.surveyed(partial(_check_row, output, by)) as survey:
            if by is not None:
                by.settle(survey.columns, self._source.settings.options.time_format)
            with journal.opened(self._made_from(survey), output.overwrite):
                self._predict(journal, survey)
                return on_main(lambda: self._finish(journal, survey, output, by, collect))

    def _predict(self, journal: Journal, survey: Survey) -> None:
        """The journal holds whole chunks. A resumed run cuts the same ones, so its scores agree to the last digit."""
        done = on_main(journal.count_finished)
        chunks = _after(in_chunks(self._source.records(), CHUNK_CHARACTERS, size_of=_size), done)
        with closing(Progress(survey.records, done)) as progress:
            for results in self.results_of(chunks, survey.reading):
                on_main(partial(journal.append, results))
                progress.advance(len(results))
        progress.print_line()

    def results_of(self, chunks: Iterable[list[WithPlace]], reading: Reading) -> Iterator[list[Record]]:
        """The results of each chunk, in order. A subclass may have other machines work them out."""
        return (list(chunk_results(self._pipe, chunk, reading, self._options)) for chunk in chunks)

    def write_known(self, results: Sequence[Record], output: Output) -> None:
        """Write the output from the results of all the input's records, where the caller has them already."""
        with self._source.surveyed(partial(_check_row, output, None)) as survey:
            self._write_file(output.path, output.kind, partial(iter, results), survey, None)

    def _finish(self, journal: Journal, survey: Survey, output: Output, by: ByColumn | None, collect: Any) -> Any:
        with journal.draft() as draft:
            layout, cells_of = self._write_file(draft, output.kind, journal.results, survey, by)
        report_counts(self._source.name, survey.reading)
        return collect and collect(layout, table_lines(outcomes(self._source, journal.results(), cells_of, Counter())))

    def _write_file(
        self, path: Path, kind: str, results: Callable[[], Iterable[Record]], survey: Survey, by: ByColumn | None
    ) -> tuple[Layout, Callable[[Item], Record]]:
        task, explains = self._source.task, self._options.get("explain", False)
        cells_of = task.cell_maker(self._pipe, results, self._options)
        added_columns = task.table_columns(self._source.config) | ({"explanation": str} if explains else {})
        layout = Layout(survey.columns.values(), added_columns)

        cells_of = partial(_explained, cells_of) if explains else cells_of
        found = outcomes(self._source, results(), cells_of, survey.reading.counts)
        if kind == _PAGE:
            path.write_bytes(self._page(found, survey, by).encode(errors="backslashreplace"))
        else:
            lines = (layout.line(row.cells, cells) for row, cells in table_lines(found))
            _TABLE_WRITERS[kind](path, layout.columns, lines)
        return layout, cells_of

    def _page(self, found: Iterable[Outcome], survey: Survey, by: ByColumn | None) -> str:
        page = self._source.task.page_class(partial(self._pipe, **{**self._options, "explain": True}))
        about = About(self._model_name, self._source.name)
        if by is not None:
            about.by, about.groups, about.is_trend = by.name, by.groups, by.is_trend
        fill_page(page, about, found, by)
        about.notes = survey.reading.notes()
        return page.render(about)

    def _made_from(self, survey: Survey) -> Record:
        """What a resumed run must share with the first. The reading settings count through the records they give.

        The backbone's configuration is left out, since it holds the model's path. Its weights stand for it.
        """
        model = hashlib.sha256(json_line({**self._source.config.settings(), "text_config": None}).encode())
        for tensor in self._pipe.model.state_dict().values():
            model.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
        return {
            INPUT: survey.checksum[:16],
            MODEL: model.hexdigest()[:16],
            RELEASE: metadata.version("hier-hf"),
            "device": self._pipe.device.type,
            "the ONNX graph": ", ".join(graphs_in_use(self._pipe.model)) or None,
            **self._options,
        }


def _check_row(output: Output, by: ByColumn | None, row: Row) -> None:
    if output.kind == ".xlsx":
        excel.check_fits(row.number, row.cells)
    if by is not None:
        by.see(row.cells)


def _after(chunks: Iterable[list[WithPlace]], records: int) -> Iterator[list[WithPlace]]:
    for chunk in chunks:
        if (records := records - len(chunk)) < 0:
            yield chunk


def _size(placed: tuple[str, Any]) -> int:
    """Neither a place nor an error's message counts, since those hold the input's path as it was typed."""
    return len(str(placed[1])) if isinstance(placed[1], dict) else 0


def _explained(cells_of: Callable[[Item], Record], item: Item) -> Record:
    return {**cells_of(item), "explanation": item.entry}
