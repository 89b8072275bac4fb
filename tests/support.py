"""What several test modules do alike."""

import json
import multiprocessing
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from packaging.version import Version
from typer.testing import CliRunner

from hier_hf import HierTrainer
from hier_hf.cli import app
from hier_hf.data.io.reading import ReadContext, ReadOptions
from hier_hf.evaluation.items import Item
from hier_hf.tasks import TASKS

ROOT = Path(__file__).parents[1]
# The architectures that have a script, and its path.
SCRIPTS = {path.stem.removeprefix("train_").replace("_", "-"): path for path in sorted(ROOT.glob("scripts/train_*.py"))}
ON_OLDER_VERSIONS = Version(transformers.__version__) < Version("5.27")
SHORT = ["training.num_train_epochs=2", "training.learning_rate=3e-3", "training.disable_tqdm=true"]
# The settings that turn off what depends on how a batch is divided.
WITHOUT_BATCH_TERMS = {
    "hag-moe": {"balance_loss_weight": 0.0},
    "conversation-gnn": {"contrastive_weight": 0.0, "ranking_weight": 0.0, "triplet_weight": 0.0},
}


def start(model_class, backbone, **settings):
    """A model in evaluation mode, and its processor."""
    model = model_class.from_backbone(backbone, **{"dropout": 0.0, **settings}).eval()
    return model, model_class.processor_class.from_backbone(backbone, model.config)


def with_large_head_weights(model):
    """Scale up the new layers, whose first outputs are so near uniform that a fault could hide in a tolerance."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith("backbone.") and parameter.ndim > 1:
                parameter.normal_(std=0.2 / 10 ** name.endswith(".of_place"))
            elif name.endswith((".strength", ".of_content")):  # Gates start shut.
                parameter.normal_(std=0.05)
    return model


def items_of(pairs):
    """An item for each pair of a predicted and a true label."""
    return [Item({}, "document", {}, predicted, None, true, {}) for predicted, true in pairs]


def pipeline_of(model, processor):
    return model.pipeline_class(model, processor=processor, device="cpu")


def assert_same(actual, expected, tolerance=1e-4, more_keys=False):
    """Equal nested results, with floats to within `tolerance`. With `more_keys`, `actual` may have gained some."""
    if isinstance(expected, dict):
        assert actual.keys() >= expected.keys() if more_keys else actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key], tolerance, more_keys)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance, more_keys)
    else:
        assert actual == (pytest.approx(expected, abs=tolerance) if isinstance(expected, float) else expected)


@cache
def _bare_python():
    home = Path(os.environ["HF_HOME"], "bare")
    command, environment = [sys.executable, ROOT / "tests" / "bare_python.py"], {**os.environ, "HF_HOME": str(home)}
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True), home


def run_without_package(code, folder, offline=True):
    """Run `code` with an empty cache, where our package cannot be imported. It prints JSON last."""
    process, home = _bare_python()
    shutil.rmtree(home, ignore_errors=True)
    print(json.dumps({"code": code, "folder": str(folder), "offline": offline}), file=process.stdin, flush=True)
    status, printed = process.stdout.readline(), (folder / "job.out").read_text()
    assert status == "0\n", printed
    return json.loads(printed.splitlines()[-1])


def run_script(name, *arguments):
    with mock.patch.object(sys, "argv", [name, *map(str, arguments)]):
        runpy.run_path(str(ROOT / "scripts" / name), run_name="__main__")


def hier_hf(*arguments, status=0, stdin=None):
    """Run a command in this process, and check its exit status."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def train(recipe, backbone, out, *arguments, status=0):
    return hier_hf("train", recipe, "--backbone", backbone, "--out", out, *settings(*SHORT), *arguments, status=status)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forked(folder, *arguments, before=lambda: None):
    """Run a command in a fork of this process, after `before()` there. Give its exit status and its stderr."""

    def run():
        sys.stdout, sys.stderr = Path(os.devnull).open("w"), (folder / "stderr.txt").open("w", buffering=1)  # noqa: SIM115
        before()
        app([str(argument) for argument in arguments])

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return process.exitcode, (folder / "stderr.txt").read_text()


@contextmanager
def power_cut():
    """Training fails a little way into its second epoch."""
    stock = HierTrainer.training_step

    def failing_step(trainer, *arguments):
        if trainer.state.epoch > 1.2:
            raise OSError("the power went")
        return stock(trainer, *arguments)

    with mock.patch.object(HierTrainer, "training_step", failing_step):
        yield


def settings(*assignments):
    return [part for assignment in assignments for part in ("--set", assignment)]


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def reader(architecture):
    """A function from a path and the settings under `data` to the records and the counts of what was dropped."""

    def read(path, with_labels=True, model=None, **options):
        task, reading = TASKS[architecture], ReadContext(ReadOptions(**options), with_labels)
        return list(task.read(path, reading, task.config_class(**(model or {})))), dict(reading.counts)

    return read
