import json
import os
import subprocess
import sys

import pytest

import hier_hf

from .. import OUTER_ENVIRONMENT

_FOLDERS = """
import json, sys, hier_hf, huggingface_hub, pathlib
folder = pathlib.Path(hier_hf.pretrained(sys.argv[1]))
revisions = json.loads((folder / "config.json").read_text())["auxiliary_revisions"]
find = huggingface_hub.try_to_load_from_cache
cached = {name: find(name, "config.json", revision=one) for name, one in revisions.items()}
print(json.dumps([str(folder), {name: str(pathlib.Path(path).parent) for name, path in cached.items()}]))
"""


@pytest.fixture
def as_a_user(tmp_path_factory, tmp_path):
    return runner_in(tmp_path, tmp_path_factory)


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    """Load a ready-made model into this process, which cannot reach the Hub, with its companions as folders."""
    run = runner_in(tmp_path_factory.mktemp("real"), tmp_path_factory)

    def load(name):
        folder, companions = json.loads(run("-c", _FOLDERS, name))
        pipe = hier_hf.load(folder, "cpu")
        settings = pipe.model.config.settings().items()
        pipe.model.config.update({key: companions[value] for key, value in settings if str(value) in companions})
        return pipe

    return load


def users_environment(tmp_path_factory):
    """The user's own Hub and cache of downloads. The workers share what they assemble."""
    if OUTER_ENVIRONMENT.get("HF_HUB_OFFLINE", "0") != "0":
        pytest.skip("HF_HUB_OFFLINE is set, so the bases cannot be downloaded")
    base = tmp_path_factory.getbasetemp()
    assets = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "assets"
    return {**OUTER_ENVIRONMENT, "HF_ASSETS_CACHE": str(assets), "HF_HUB_DISABLE_TELEMETRY": "1"}


def runner_in(tmp_path, tmp_path_factory):
    environment = users_environment(tmp_path_factory)

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
