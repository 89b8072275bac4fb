import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from hier_hf.tasks import TASKS

from .backbones import build_backbone

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The tests' models are too small to gain from more.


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


@pytest.fixture(scope="session")
def backbone_for(backbones):
    """A tiny backbone of the kind that an architecture starts from."""
    return lambda architecture: backbones("bart" if TASKS[architecture].model_class.can_generate() else "bert")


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
