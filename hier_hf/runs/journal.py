"""The results of a long prediction so far, in a hidden folder beside the file that it will write."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.io.locations import files_at, is_hub_id
from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.saving import writing_to
from ..reports.json_files import json_line, partial_path
from . import folder
from .devices import on_main

logger = logging.getLogger("hier_hf")

INPUT, MODEL, RELEASE = "the input's checksum", "the model's checksum", "hier-hf's version"


class Journal:
    """Each line holds the results of one chunk of records. A line that a kill cut short is dropped."""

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
            with writing_to(self.out), folder.claimed(self.folder, made_from, resume=True):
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
        with self._results.open("ab") as file:
            file.write(json_line(results).encode())

    def results(self) -> Iterator[Record]:
        with self._results.open("rb") as file:
            for line in file:
                yield from json.loads(line)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to. It becomes the output once it is whole."""
        try:
            yield self._draft
            if self.out.exists() and not self._may_replace.exists():
                raise InputError(f"{self.out} has appeared meanwhile. Pass --resume --overwrite to replace it.")
            self._may_replace.touch()
            self._draft.replace(self.out)
        finally:
            self._draft.unlink(missing_ok=True)
