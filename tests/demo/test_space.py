"""The Space, started from the files that were uploaded, with nothing installed but what it asks for."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

from ..support import ROOT, hier_hf, run_script
from .visitor import call_route

pytestmark = pytest.mark.slow

# As ZeroGPU does, it runs a marked function in a fork, and pickles what goes in and out.
ZERO_GPU = """
import multiprocessing, pathlib, pickle, sys
ORDER = "torch came first" if "torch" in sys.modules else "torch came later"
gradio_auto_wrap = lambda function: function

def GPU(function=None, duration=60):
    if function is None:
        return GPU
    def in_fork(*arguments):
        pathlib.Path("lent.txt").write_text(ORDER)
        ours, theirs = multiprocessing.Pipe()
        work = lambda: theirs.send(function(*pickle.loads(pickle.dumps(arguments))))
        multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
        return ours.recv() if ours.poll(60) else None
    return in_fork
"""
# It waits in os.read, since input() holds a lock on stdin that a fork would wait for without end.
START = "import os, runpy, gradio\ngradio.Blocks.block_thread = lambda page: os.read(0, 1)\nrunpy.run_path('app.py')"


def requirements_in(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


def link_packages(requirements, folder):
    """Fill `folder` with links to those installed packages that pip would install for `requirements`."""
    folder.mkdir()
    waiting, seen = list(map(Requirement, requirements)), set()
    while waiting:
        if (key := ((wanted := waiting.pop()).name, *sorted(wanted.extras))) in seen:
            continue
        seen.add(key)
        package = metadata.distribution(wanted.name)
        for name in {file.parts[0] for file in package.files} - {"..", *(path.name for path in folder.iterdir())}:
            (folder / name).symlink_to(package.locate_file(name))
        for needed in map(Requirement, package.requires or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras}):
                waiting.append(needed)


@pytest.mark.parametrize("zero_gpu", [False, True], ids=["cpu", "zero-gpu"])
def test_space_runs_from_its_own_files_and_requirements(trained, hub, tmp_path, zero_gpu):
    hier_hf("push", trained("hag-moe"), "org/aspects")
    hier_hf("push", trained("conversation-gnn"), "org/threads")
    run_script("publish_space.py", "org/space", "org/aspects", "org/threads", *["--zero-gpu"] * zero_gpu)
    assert hub.repos["org/space"].hardware == ("zero-a10g" if zero_gpu else None)
    (tmp_path / "spaces.py").write_text(ZERO_GPU)
    for name, content in hub.repos["org/space"].files.items():
        (tmp_path / name).write_bytes(content)
    link_packages([*requirements_in((tmp_path / "requirements.txt").read_text()), "gradio"], tmp_path / "site")
    assert not list((tmp_path / "site").glob("*hier_hf*"))

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "SPACES_ZERO_GPU": str(zero_gpu)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-S", "-c", START], cwd=tmp_path, env=environment, **pipes) as space:
        address = space.stdout.readline().split()[-1]
        aspects, _ = call_route(address, "aspects", 0, "Good tea", None, "tea")
        threads, _ = call_route(address, "threads", 0, "Ann: Hello\nBo: Hi", None, 30)
        space.communicate("\n")
    assert address.startswith("http://127.0.0.1:")
    assert ("tea</mark> is " in aspects, "The history for" in threads) == (True, True)
    assert [path.read_text() for path in tmp_path.glob("lent.txt")] == ["torch came later"] * zero_gpu


def test_space_asks_for_what_the_package_needs():
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    listed = requirements_in((ROOT / "spaces" / "requirements.txt").read_text())
    assert listed == project["dependencies"] + extras["gnn"] + extras["excel"] + extras["pdf"] + extras["onnx"]
    card = SpaceCard.load(ROOT / "spaces" / "README.md").data
    assert f">={card.sdk_version.removesuffix('.0')}," in extras["demo"][0]
    assert len(card.short_description) <= 60
    assert card.python_version in ("3.12.12", "3.10.13")  # ZeroGPU has no others.
