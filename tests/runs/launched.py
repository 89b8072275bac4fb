"""What the two processes of `test_processes.py` do. It takes a JSON file of commands and scripts, and runs them all."""

import json
import os
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path

from hier_hf.cli import app
from hier_hf.models.common.base_pipeline import HierPipeline

jobs, rank = Path(sys.argv[1]), os.environ["RANK"]
notes = {"written": [], "scored": {}, "status": {}}
stock = HierPipeline.preprocess


def note_writing(event, arguments):
    if event == "open" and str(arguments[0]).startswith(str(jobs.parent / "two")) and arguments[2] & os.O_CREAT:
        notes["written"].append(str(arguments[0]))


def preprocess(pipe, examples):
    notes["scored"].setdefault(name, []).extend(example.record.get("id") for example in examples)
    return stock(pipe, examples)


sys.addaudithook(note_writing)
HierPipeline.preprocess = preprocess
for name, arguments in json.loads(jobs.read_text()).items():
    with jobs.with_name(f"{name}.{rank}.out").open("w") as printed, redirect_stdout(printed):
        if arguments[0].endswith(".py"):
            sys.argv = arguments
            runpy.run_path(arguments[0])
        else:
            notes["status"][name] = app(arguments, standalone_mode=False) or 0
jobs.with_name(f"notes.{rank}.json").write_text(json.dumps(notes))
