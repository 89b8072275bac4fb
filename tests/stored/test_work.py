"""A working folder, as the release of format 1 left it. `write_work.py` says what is in it."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook
from ready_made import pack
from safetensors.torch import save_file

from hier_hf.pretrained import catalogue
from hier_hf.runs.recipe_files import load_recipe

from ..stand_in_hub import Repo
from ..support import assert_same, contents, hier_hf, json_lines


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch, hub):
    shutil.unpack_archive(Path(__file__).parent / "format-1-work" / "work.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    hub.repos["org/base"] = Repo(contents(Path("base")))
    return json.loads(Path("expected.json").read_text())


def predicted(model, *options):
    return json_lines(hier_hf("predict", model, "records.jsonl", *options).stdout)


@pytest.mark.parametrize("model", ["assembled", "adapter"])
def test_model_gives_its_results(model, expected):
    assert_same(predicted(model), expected[model], more_keys=True)


def test_export_runs_on_its_own_graph(expected):
    before = contents(Path("export"))
    assert_same(predicted("export", "--backend", "onnx"), expected["assembled"], more_keys=True)
    assert contents(Path("export")) == before


def test_stopped_run_ends_as_the_unbroken_one_did(expected):
    hier_hf("train", "recipe.yaml", "--out", "stopped", "--resume")
    assert_same(predicted("stopped"), expected["whole"], 2e-3, more_keys=True)


def test_stopped_prediction_ends_as_an_unbroken_one_does():
    hier_hf("predict", "assembled", "reviews.csv", "--out", "results.csv", "--resume")
    hier_hf("predict", "assembled", "reviews.csv", "--out", "unbroken.csv")
    assert Path("results.csv").read_bytes() == Path("unbroken.csv").read_bytes()


def test_corrected_sheets_are_training_data():
    rows = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    rows[0] |= {"aspect": "staff", "label": "negative", "confirmed": "yes"}
    with Path("sheet.csv").open("w") as file:
        csv.writer(file).writerows([rows[0], *map(dict.values, rows)])
    book = load_workbook("sheet.xlsx")
    for column, value in enumerate(rows[0].values(), 1):
        book.active.cell(2, column, value)
    book.save("sheet.xlsx")
    for sheet in ("sheet.csv", "sheet.xlsx"):
        [aspect] = json_lines(hier_hf("convert", "hag-moe", sheet).stdout)[0]["aspects"]
        assert (aspect["term"], aspect["label"]) == ("staff", "negative")


@pytest.fixture
def retrained(monkeypatch, tmp_path):
    """A catalogue in which `tiny` has other weights today. In 0.1.0 its backbone was the base as it is."""
    monkeypatch.setattr(catalogue, "HOME", tmp_path / "catalogue")
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    hier_hf("train", "recipe.yaml", "--out", "today", "--set", "training.seed=5")
    pack(Path("today"), load_recipe("recipe.yaml"), today := Path("catalogue/tiny"), "Tiny answers", {})
    earlier = shutil.copytree(today, Path("catalogue/format-1/tiny"))
    shutil.copy("adapter/config.json", earlier)
    save_file({}, earlier / catalogue.CHANGES_FILE)


def rewrite(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def test_what_was_trained_from_a_ready_made_model_finds_the_backbone_that_it_had(retrained, expected):
    rewrite("adapter/base.json", name="tiny")
    assert_same(predicted("adapter"), expected["adapter"], more_keys=True)

    rewrite("stopped/logs/started.json", **{"from": "tiny"})
    hier_hf("train", "recipe.yaml", "--from", "tiny", "--out", "stopped", "--resume")
    for model in ("stopped", "stopped/adapter"):
        assert_same(predicted(model), expected["whole"], 2e-3, more_keys=True)
