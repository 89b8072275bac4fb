"""`predict --out`: check the whole input, predict into a journal, and then write the table or the report."""

import hashlib
import json
import logging
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from ..backends import graphs_in_use
from ..data.formats.conversations.table import Interleaved
from ..data.io.hub_data import is_hub_id
from ..data.io.locations import Location, files_at
from ..data.io.reading import LocatedRecord
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.saving import writing_to
from ..reports.json_files import json_line, partial_path
from . import folder
from .devices import on_main
from .notices import report_counts
from .predict import CHUNK_CHARACTERS, Outcome, Prediction, PredictionInput, chunks_of
from .results import InputSummary, Output, ResultTable, summarise_input

logger = logging.getLogger("hier_hf")

INPUT, MODEL, RELEASE = "the input's checksum", "the model's checksum", "hier-hf's version"


class Journal:
    """The results so far, in a hidden folder beside the file that will be written.

    Each line holds those of one chunk of records. A line that a kill cut short is dropped.
    """

    def __init__(self, out: Path) -> None:
        self.out, self.folder = out, partial_path(out)
        self._results = self.folder / "results.jsonl"
        self._may_replace = self.folder / "may-replace"
        self._draft = self.folder / f"draft{out.suffix}"

    def check_free(self, location: object, resume: bool, overwrite: bool) -> None:
        """Refuse to write over the input, or unasked over anything else."""
        if self.out.is_dir():
            raise InputError(f"{self.out} is a folder. Give --out a file's name.")
        is_local = isinstance(location, str) and location != "-" and not is_hub_id(location)
        if self.out.exists() and is_local and any(map(self.out.samefile, files_at(str(location)))):
            raise InputError(f"{self.out} is the input, which is never overwritten. Choose another --out.")
        if self.out.exists() and not overwrite and not (resume and self._may_replace.exists()):
            raise InputError(f"{self.out} exists. Pass --overwrite to replace it, or choose another --out.")
        if self._results.exists() and not (resume or overwrite):
            raise InputError(f"an earlier run for {self.out} was stopped. Pass --resume to go on, or --overwrite.")
        if self.folder.exists():
            folder.require_unlocked(self.folder)
            if not (resume and self._results.exists()):
                shutil.rmtree(self.folder)

    @contextmanager
    def opened(self, made_from: Mapping[str, Any], overwrite: bool) -> Iterator[None]:
        """Keep other runs out, and refuse results that were made from anything else. Success clears the folder away."""
        on_main(lambda: self._compare(made_from))
        try:
            with folder.claimed(self.folder, made_from, resume=True):
                if overwrite:
                    on_main(self._may_replace.touch)
                yield
        except OSError as error:
            raise InputError(f"{error} Then run the same command with --resume.") from error
        on_main(lambda: shutil.rmtree(self.folder))

    def _compare(self, made_from: Mapping[str, Any]) -> None:
        before = folder.started_with(self.folder, dict(made_from))
        if before[RELEASE] != made_from[RELEASE]:  # Its results may have other keys, and other values.
            logger.warning("The stopped run was begun by hier-hf %s, so its records are done again.", before[RELEASE])
            self._results.unlink(missing_ok=True)
            folder.note_start(self.folder, made_from)
            return
        for key, what in {INPUT: "input", MODEL: "model"}.items():
            if before[key] != made_from[key]:
                raise InputError(
                    f"the {what} has changed since the run for {self.out} was stopped. Put it back as it was, or pass "
                    "--overwrite in place of --resume to start again."
                )

    def count_finished(self) -> int:
        """The number of records that are done. A last line that is not whole is cut off."""
        size = count = 0
        with self._results.open("a+b") as file:
            file.seek(0)
            for line in file:
                if line.endswith(b"\n"):
                    size, count = size + len(line), count + len(json.loads(line))
            file.truncate(size)
        return count

    def append(self, results: Sequence[Record]) -> None:
        with writing_to(self.out), self._results.open("ab") as file:
            file.write(json_line(results).encode())

    def results(self) -> Iterator[Record]:
        with self._results.open("rb") as file:
            for line in file:
                yield from json.loads(line)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to. It becomes the output once it is whole."""
        try:
            with writing_to(self.out):
                yield self._draft
            if self.out.exists() and not self._may_replace.exists():
                raise InputError(f"{self.out} has appeared meanwhile. Pass --resume --overwrite to replace it.")
            self._may_replace.touch()
            self._draft.replace(self.out)
        finally:
            self._draft.unlink(missing_ok=True)


class Spool:
    """The records of the input, kept on disk. A file may be saved again at any time, and a pipe lasts for one pass."""

    def __init__(self, source: PredictionInput, scratch: Path) -> None:
        self._source, self._scratch, self._path = source, scratch, scratch / "records"
        self.checksum = ""

    def fill(self, output: Output) -> InputSummary:
        """Read the input. Chats are held in memory all at once only if they turn out to interleave."""
        source, reading = self._source, self._source.reading
        if isinstance(source.location, str) and source.location == "-":
            reading.saved_stdin = self._scratch / "input"
            with reading.saved_stdin.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        if isinstance(source.location, str) and not is_hub_id(source.location) and not reading.options.streaming:
            try:
                source.reading = reading.restarted(replace(reading.options, streaming=True))
                return summarise_input(source, self._read_and_keep(), output)
            except Interleaved:
                source.reading = reading
        return summarise_input(source, self._read_and_keep(), output)

    def records(self) -> Iterator[LocatedRecord]:
        with self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def _read_and_keep(self) -> Iterator[LocatedRecord]:
        digest = hashlib.sha256()
        with self._path.open("wb") as file:
            for place, record in self._source.read():
                with writing_to(f"a copy of the input in {tempfile.gettempdir()} (TMPDIR moves it)"):
                    pickle.dump((place, record), file)
                    file.flush()
                content = None if isinstance(record, InputError) else record
                digest.update(json_line([self._source.rows_of(place, record), content]).encode())
                yield place, record
        self.checksum = digest.hexdigest()


def check_output(output: Output, location: Location) -> None:
    """Refuse to write over the input, or unasked over anything else."""
    on_main(lambda: Journal(output.path).check_free(location, output.resume, output.overwrite))


def predict_to_file(
    prediction: Prediction,
    output: Output,
    collect: Callable[[ResultTable], Any] | None = None,
) -> Any:
    """Write the output, and give what `collect` makes of the table.

    The journal holds whole chunks, and a resumed run cuts the same ones, so its scores agree to the last digit.
    """
    source, journal = prediction.source, Journal(output.path)
    source.task.require_items(source.config, prediction.options)

    def outcomes() -> Iterator[Outcome]:
        return (Outcome(*pair, result) for pair, result in zip(spool.records(), journal.results(), strict=True))

    def finish() -> Any:
        table = ResultTable(prediction, summary, outcomes)
        with journal.draft() as draft:
            table.write(draft)
        report_counts(source.name, source.reading)
        return collect(table) if collect else None

    with tempfile.TemporaryDirectory() as scratch:
        spool = Spool(source, Path(scratch))
        summary = spool.fill(output)
        with journal.opened(_fingerprint(prediction, spool.checksum), output.overwrite):
            done = on_main(journal.count_finished)
            chunks = chunks_of(islice(spool.records(), done, None), CHUNK_CHARACTERS, grows=False)
            for outcome in islice(outcomes(), done):
                if outcome.is_answered:
                    prediction.known.put(outcome.record, outcome.result)
            with prediction.progress(summary.records, done) as progress:
                for chunk in chunks:
                    results = [outcome.result for outcome in prediction.outcomes(chunk)]
                    on_main(partial(journal.append, results))
                    progress.advance(len(results))
            progress.print_line()
            return on_main(finish)


def _fingerprint(prediction: Prediction, input_checksum: str) -> Record:
    """What a resumed run must share with the first. The reading settings count through the records they give.

    The backbone's configuration is left out, since it holds the model's path. Its weights stand for it.
    """
    model = prediction.pipe.model
    digest = hashlib.sha256(json_line({**model.config.settings(), "text_config": None}).encode())
    for tensor in model.state_dict().values():
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return {
        INPUT: input_checksum[:16],
        MODEL: digest.hexdigest()[:16],
        RELEASE: metadata.version("hier-hf"),
        "device": prediction.pipe.device.type,
        "the ONNX graph": ", ".join(graphs_in_use(model)) or None,
        **prediction.options,
    }
