"""However an export is damaged, reading it gives records or an `InputError`."""

import shutil
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from hier_hf import InputError
from hier_hf.data.io.reading import ReadContext, ReadOptions
from hier_hf.data.record_sets import to_dataset
from hier_hf.reports.json_files import json_line
from hier_hf.tasks import TASKS

from .mutations import mutated
from .test_chat_exports import EXPORTS

CHAT_FOLDERS = "whatsapp captions irc telegram messenger assistant-chats convokit slack discord faults documents"
FOLDERS = {
    "conversation-gnn": CHAT_FOLDERS.split(),
    "hier-utterance": ["hub-tables", "document-labels"],
    "hag-moe": ["span-exports", "review-exports", "hub-tables", "faults"],
    "hier-document": ["document-labels", "documents", "captions", "faults", "hub-tables"],
    "hier-document-qa": ["squad", "hub-tables"],
    "section-led": ["jats", "documents", "hub-tables"],
}
EXPORTED = [
    (architecture, path)
    for architecture, folders in FOLDERS.items()
    for folder in folders
    for path in sorted((EXPORTS / folder).iterdir())
]


def read_mutated(architecture, export, seed, folder):
    """The records of a damaged copy of `export`, read for training or for prediction. None if it is refused."""
    random, task = Random(f"{export.name} {seed}"), TASKS[architecture]
    copy = Path((shutil.copytree if export.is_dir() else shutil.copy)(export, folder / export.name))
    for _ in range(random.choice([1, 1, 2, 3])):
        file = random.choice(sorted(copy.rglob("*.json*")) or [copy])
        file.write_bytes(mutated(file.read_bytes(), random))
    predicts = random.random() < 0.3
    reading = ReadContext(ReadOptions(skip_invalid=random.random() < 0.3), not predicts, keeps_rows=predicts)
    try:
        with suppress(InputError):
            records = list(task.read(copy, reading, task.config_class()))
            json_line(records).encode()
            return to_dataset(records) if records and seed % 4 == 0 else records
    finally:
        shutil.rmtree(copy) if export.is_dir() else copy.unlink()


@pytest.mark.parametrize("architecture", FOLDERS)
@pytest.mark.parametrize("seeds", [8, pytest.param(400, marks=pytest.mark.stress)])
def test_damaged_export_gives_records_or_our_own_error(tmp_path, architecture, seeds):
    exports = [export for name, export in EXPORTED if name == architecture]
    results = [read_mutated(architecture, export, seed, tmp_path) for export in exports for seed in range(seeds)]
    assert 0 < results.count(None) < len(results)
