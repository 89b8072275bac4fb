import os
import subprocess
import sys

import pytest

from .. import OUTER_ENVIRONMENT


@pytest.fixture
def as_a_user(tmp_path_factory, tmp_path):
    """Run Python with the user's own Hub and cache of downloads. The workers share what they assemble."""
    if OUTER_ENVIRONMENT.get("HF_HUB_OFFLINE", "0") != "0":
        pytest.skip("HF_HUB_OFFLINE is set, so the bases cannot be downloaded")
    base = tmp_path_factory.getbasetemp()
    assets = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "assets"
    environment = {**OUTER_ENVIRONMENT, "HF_ASSETS_CACHE": str(assets), "HF_HUB_DISABLE_TELEMETRY": "1"}

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
