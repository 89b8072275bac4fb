"""Store what a release leaves in a user's working folder. Run it in a checkout of that release.

python -m tests.stored.write_work ARCHIVE
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from ready_made import pack

import hier_hf as package
from hier_hf.pretrained import catalogue
from hier_hf.runs.predict_to_file import Journal
from hier_hf.runs.recipe_files import load_recipe

from ..backbones import build_backbone
from ..stand_in_hub import HUB, Repo
from ..support import contents, hier_hf, json_lines, power_cut

BASE = "org/base"
RECIPE = f"""architecture: hag-moe
backbone: {BASE}
data: {{train: "sample:reviews_train.csv", test: "sample:reviews_test.csv", max_train: 24, validation_share: 0}}
model: {{dropout: 0.0}}
training: {{num_train_epochs: 2, learning_rate: 1e-2, lora_rank: 2, save_strategy: epoch, disable_tqdm: true}}
"""
REVIEWS = "text,stars\n" + "".join(
    f"The {thing} was good but the staff were slow.,3\n" for thing in ("soup", "room") * 3
)


def write_work(patch):
    build_backbone("bert", "base", width=8)
    HUB.repos[BASE] = Repo(contents(Path("base")))
    Path("recipe.yaml").write_text(RECIPE)
    Path("reviews.csv").write_text(REVIEWS)
    hier_hf("train", "recipe.yaml", "--out", "whole")
    shutil.copytree("whole/adapter", "adapter")
    with power_cut():
        hier_hf("train", "recipe.yaml", "--out", "stopped", status=2)

    pack(Path("whole"), load_recipe("recipe.yaml"), Path("catalogue/tiny"), "Tiny answers", {})
    patch.setattr(catalogue, "HOME", Path("catalogue"))
    shutil.copytree(package.pretrained("tiny"), "assembled", ignore=shutil.ignore_patterns("plots"))
    hier_hf("export", "assembled", "--out", "export", "--backend", "onnx")
    for sheet in ("sheet.csv", "sheet.xlsx"):
        hier_hf("suggest", "assembled", "reviews.csv", "--out", sheet)
    with mock.patch.object(Journal, "draft", side_effect=KeyboardInterrupt):
        hier_hf("predict", "assembled", "reviews.csv", "--out", "results.csv", status=130)

    given = {"text": "The soup was good but the staff were slow.", "aspects": ["soup", "staff"]}
    Path("records.jsonl").write_text(json.dumps(given) + "\n")
    results = {
        name: json_lines(hier_hf("predict", name, "records.jsonl").stdout) for name in ("whole", "assembled", "adapter")
    }
    Path("expected.json").write_text(json.dumps(results))
    for folder in ("whole", "catalogue"):
        shutil.rmtree(folder)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_work(patch)
        shutil.make_archive(archive.with_suffix(""), "zip", folder)
