"""What several test modules do alike."""

import json
import os
import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

from hier_hf.cli import app
from hier_hf.data.reading import Reading, ReadOptions
from hier_hf.tasks import TASKS

WITHOUT_PACKAGE = """
import sys
for name in ("hier_hf", "peft", "datasets", "evaluate", "lxml", "matplotlib", "charset_normalizer", "sklearn"):
    sys.modules[name] = None
"""


def start(model_class, backbone, **settings):
    """A model in evaluation mode, and its processor."""
    model = model_class.from_backbone(backbone, **{"dropout": 0.0, **settings}).eval()
    return model, model_class.processor_class.from_backbone(backbone, model.config)


def sharpen(model):
    """Scale up the new layers, whose first outputs are so near uniform that a fault could hide in a tolerance."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith("backbone.") and parameter.ndim > 1:
                parameter.normal_(std=0.2)
    return model


def pipeline_of(model, processor):
    return model.pipeline_class(model, processor=processor, device="cpu")


def assert_same(actual, expected, tolerance=1e-4):
    """Equal nested results, with floats to within `tolerance`."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key], tolerance)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert actual == (pytest.approx(expected, abs=tolerance) if isinstance(expected, float) else expected)


def run_without_package(code, folder):
    """Run `code` offline, with an empty cache, where our package cannot be imported. It prints JSON last."""
    environment = {**os.environ, "HF_HOME": str(folder / "empty-cache"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", WITHOUT_PACKAGE + code]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def hier_hf(*arguments, status=0, stdin=None):
    """Run a command in this process, and check its exit status."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def settings(*assignments):
    return [part for assignment in assignments for part in ("--set", assignment)]


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def reader(architecture):
    """A function from a path and the settings under `data` to the records and the counts of what was dropped."""

    def read(path, with_labels=True, model=None, **options):
        task, reading = TASKS[architecture], Reading(ReadOptions(**options), with_labels)
        return list(task.read(path, reading, task.config_class(**(model or {})))), dict(reading.counts)

    return read
