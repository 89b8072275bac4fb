"""The models that the package ships, assembled from their real bases, give their pinned results."""

import json
import re
import subprocess
import sys

import pytest

from hier_hf.pretrained.catalogue import CHANGES_FILE, ready_made_models

from .. import OUTER_ENVIRONMENT
from ..support import ROOT, assert_same

# For each model: a review, and for each of its aspects the term, the opinions, the category, the label and the score.
PINNED = {
    "hag-moe": (
        "The soup was cold but the staff were kind.",
        [["soup", ["cold"], "food", "negative", 0.95], ["staff", ["kind"], "service", "positive", 0.987]],
    ),
    "hag-moe-multilingual": (
        "菜很好吃，但是价格太贵了。",
        [["菜", ["很好吃"], "food", "positive", 0.979], ["价格", ["太贵了"], "price", "negative", 0.984]],
    ),
}
CODE = """
import json, sys, hier_hf
name, review = sys.argv[1:]
pipe = hier_hf.load(name, "cpu")
aspects = pipe(review, categories=["food", "price", "service"])["aspects"]
rows = [[a["term"], [o["text"] for o in a["opinions"]], a.get("category"), a["label"], a["score"]] for a in aspects]
print(json.dumps({"aspects": rows, "groups": pipe.topics.group({"price": 3, "prices": 2, "cost": 1, "battery": 1})}))
"""


@pytest.fixture(scope="module")
def as_a_user(tmp_path_factory):
    """Run Python code with the user's own Hub and cache of downloads, but with nothing assembled yet."""
    if OUTER_ENVIRONMENT.get("HF_HUB_OFFLINE", "0") != "0":
        pytest.skip("HF_HUB_OFFLINE is set, so the bases cannot be downloaded")
    folder = tmp_path_factory.mktemp("user")
    environment = {**OUTER_ENVIRONMENT, "HF_ASSETS_CACHE": str(folder / "assets"), "HF_HUB_DISABLE_TELEMETRY": "1"}

    def run(*arguments):
        command = [sys.executable, "-W", "error:The topic encoder", "-c", *arguments]
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("name", ready_made_models())
def test_shipped_model_gives_its_pinned_results(as_a_user, name):
    review, aspects = PINNED[name]
    groups = {"price": "price", "prices": "price", "cost": "price", "battery": "battery"}
    assert_same(json.loads(as_a_user(CODE, name, review)), {"aspects": aspects, "groups": groups}, 0.005)


def test_readme_shows_the_real_output(as_a_user):
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S).groups()
    assert as_a_user(code) == shown


def test_weights_stay_small():
    sizes = [(model.folder / CHANGES_FILE).stat().st_size for model in ready_made_models().values()]
    assert max(sizes) < 6.3e6
    assert sum(sizes) < 30e6
