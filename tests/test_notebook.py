"""The notebook, run cell by cell against the stand-in hub. A tiny model stands in for the ready-made one."""

import json
import shlex
import shutil
from pathlib import Path

import pandas
import pytest
from huggingface_hub import ModelCard

import hier_hf as package

from .support import ROOT, assert_same, hier_hf, settings

pytestmark = pytest.mark.slow

SHORT = settings("training.max_steps=2", "training.disable_tqdm=true")


def run_notebook(path):
    """Give its variables. A cell that starts with `!` is one command, with variables in braces, as in Jupyter."""
    names = {"__name__": "__main__"}
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] != "code":
            continue
        if (code := "".join(cell["source"])).startswith("!hier-hf "):
            words = shlex.split(code.format_map(names))[1:]
            hier_hf(*words, *SHORT * (words[0] == "train"))
        else:
            exec(code, names)
    return names


def test_notebook_goes_from_a_ready_made_model_through_fifty_labels_to_a_push(run, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run, "hag-moe", ignore=shutil.ignore_patterns("recipe.yaml"))  # It names the sample as labelled.
    names = run_notebook(ROOT / "notebooks/fifty_labels.ipynb")

    assert pandas.read_csv("corrected.csv")["text"].nunique() == 50
    pushed = hub.repos["org/my-aspects"]
    assert pushed.private
    assert ModelCard(pushed.files["README.md"].decode()).data.license == "apache-2.0"
    weights = [Path(folder, "model.safetensors").read_bytes() for folder in ("runs/mine", "hag-moe")]
    assert pushed.files["model.safetensors"] == weights[0] != weights[1]
    assert_same(names["result"], package.load("runs/mine")({"text": names["review"], "aspects": ["sound", "ear pads"]}))
