import gc
import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings

from hier_hf.tasks import TASKS

from . import support
from .backbones import build_backbone
from .stand_in_hub import HUB, TOKEN

# The browser would otherwise call on its maker's hosts. No name but loopback's resolves.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Trainer collects garbage at every run, and would go through all that was imported each time."""
    gc.freeze()


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames or "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    """The folder of a tiny backbone of the given kind, built on first use."""
    root = tmp_path_factory.mktemp("backbones")

    def backbone(kind):
        if not (root / kind).exists():
            build_backbone(kind, root / kind)
        return str(root / kind)

    return backbone


@pytest.fixture(scope="session")
def backbone(backbones):
    return backbones("bert")


@pytest.fixture(autouse=True)
def topic_encoder(backbones, monkeypatch):
    """A tiny encoder stands in for the one that categories use by default."""
    monkeypatch.setattr("hier_hf.models.common.named_categories._TOPIC_ENCODER", backbones("bert"))


@pytest.fixture(scope="session")
def backbone_for(backbones):
    """A tiny backbone of the kind that an architecture starts from."""
    return lambda architecture: backbones("bart" if TASKS[architecture].model_class.can_generate() else "bert")


@pytest.fixture(scope="session")
def trained(backbone_for, tmp_path_factory):
    """The folder of a model trained from an architecture's sample recipe. Workers share it."""
    base = tmp_path_factory.getbasetemp()
    (root := (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained").mkdir(exist_ok=True)

    def folder(architecture):
        with FileLock(root / f"{architecture}.lock"):
            if not (root / architecture).exists():
                licence = support.settings("card.data_license=CC BY-NC 4.0")
                support.train(f"{architecture}/sample", backbone_for(architecture), root / architecture, *licence)
        return root / architecture

    return folder


@pytest.fixture(scope="session")
def run(trained):
    return trained("hag-moe")


@pytest.fixture
def hub(monkeypatch):
    """The stand-in hub, empty, with the user logged in."""
    HUB.reset()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    return HUB


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("HIER_HF_DATA"):
        pytest.skip("HIER_HF_DATA is not set, so the real data sets are not at hand")
    return Path(os.environ["HIER_HF_DATA"])


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_QUIET, _LOOPBACK_ONLY])
