"""Run a ready-made model through every way out, and print what each gave as JSON.

`test_ways_out.py` starts it as a script, so that it has the user's own Hub.
"""

import json
import runpy
import sys
from functools import cache
from pathlib import Path

import pandas
from starlette.testclient import TestClient
from typer.testing import CliRunner

import hier_hf
from hier_hf.cli import app
from hier_hf.demo.answering import answer
from hier_hf.demo.app import TABS
from hier_hf.runs import loading
from hier_hf.runs.pool import PooledModel
from hier_hf.server.app import build_app
from hier_hf.server.bodies import Limits
from hier_hf.tasks.tab import Request

READERS = {".csv": pandas.read_csv, ".xlsx": pandas.read_excel, ".parquet": pandas.read_parquet}
READERS[".jsonl"] = lambda path: pandas.read_json(path, lines=True)


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def ways_out(name, text, column, options, forms, parameters, settings):
    """`options` are those of the command, `parameters` the pipeline's, and `settings` the demo's."""
    Path("input.txt").write_text(text, encoding="utf-8")
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    predict = ("predict", name, "input.txt", *flags)
    tables = {"predict": hier_hf.predict(name, "input.txt", **options)}
    for ending, read in READERS.items():
        command(*predict, "--out", f"out{ending}")
        tables[ending] = read(f"out{ending}")
    command(*predict, "--out", "out.html")

    pipe, folder = hier_hf.load(name, "cpu"), hier_hf.pretrained(name)
    bodies = [{"inputs": form, **({"parameters": parameters} if parameters else {})} for form in forms]
    with TestClient(build_app({name: pipe}, Limits(2_000_000, 8))) as client:
        served = [client.post("/", json=body).json() for body in bodies]
    handler = runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)
    [tab] = [tab for tab in TABS if pipe.task_name in tab.pipeline_tasks]
    demo = answer(tab, [PooledModel(name, "cpu")], Request(text, settings=settings))
    return {
        "columns": {way: table[column].tolist() for way, table in tables.items()},
        "texts": {
            "lines": command(*predict),
            "table": command(*predict, "--table"),
            "report": Path("out.html").read_text(encoding="utf-8"),
            "demo": demo.page,
        },
        "downloads": list(demo.downloads),
        "pipeline": pipe(forms[0], **parameters),
        "served": served,
        "handled": handler({"inputs": forms[-1:], "parameters": parameters}),
    }


if __name__ == "__main__":
    load_model = loading.load_model
    once = cache(load_model)
    loading.load_model = lambda name, overrides=None: load_model(name, overrides) if overrides else once(name)
    print(json.dumps(ways_out(**json.loads(sys.argv[1]))))
