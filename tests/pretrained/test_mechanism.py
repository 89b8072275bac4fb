"""Packing, assembling and using a ready-made model, with a tiny base on the stand-in hub."""

import json
import multiprocessing
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
import torch
from huggingface_hub import ModelCard, constants
from ready_made import changes_between, pack

import hier_hf as package
from hier_hf import InputError
from hier_hf.pretrained import assembly, catalogue
from hier_hf.pretrained.assembly import apply_changes
from hier_hf.runs.recipe_files import load_recipe

from ..hub.test_pushing import assert_loads_from_the_hub
from ..stand_in_hub import HUB, Repo
from ..support import assert_same, contents, hier_hf, json_lines, run_script, settings, train

BASE = "org/base"
REVIEW = {"text": "Great screen, awful battery.", "aspects": ["screen", "battery"]}
EXAMPLES = {"tiny-aspects": REVIEW, "tiny-documents": "The heating is broken. Please send someone."}
RECIPES = {"tiny-aspects": "hag-moe/sample", "tiny-documents": "hier-document/sample"}


@pytest.fixture(scope="module")
def packed(backbone, tmp_path_factory):
    """A folder with `catalogue`, which holds two ready-made models, and the run that each was packed from."""
    root = tmp_path_factory.mktemp("packed")
    HUB.reset()
    HUB.repos[BASE] = Repo(contents(Path(backbone)))
    for name, recipe in RECIPES.items():
        train(recipe, BASE, root / name, *settings("training.lora_rank=2", "training.max_steps=4"))
        recipe = load_recipe(recipe).with_settings({"backbone": BASE})
        pack(root / name, recipe, root / "catalogue" / name, "Tiny answers", {"Accuracy": "test/accuracy"})
    return root


@pytest.fixture(autouse=True)
def new_user(packed, backbone, hub, tmp_path, monkeypatch):
    """Empty caches, and the tiny models in place of the package's."""
    hub.repos[BASE] = Repo(contents(Path(backbone)))
    monkeypatch.setattr(catalogue, "HOME", shutil.copytree(packed / "catalogue", tmp_path / "catalogue"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.chdir(tmp_path)


def in_fork(action):
    process = multiprocessing.get_context("fork").Process(target=action)
    process.start()
    return process


def test_changes_hold_thin_factors_and_nothing_that_is_unchanged():
    start = {name: torch.randn(40, 30) for name in ("same", "adapted", "new")} | {"flags": torch.zeros(2).bool()}
    adapter = 0.01 * torch.randn(40, 3) @ torch.randn(3, 30)
    trained = start | {"adapted": start["adapted"] + adapter, "new": torch.randn(40, 30), "flags": torch.ones(2).bool()}
    changes = changes_between(start, trained)
    shapes = {name: tuple(change.shape) for name, change in changes.items()}
    assert shapes == {"adapted:left": (40, 3), "adapted:right": (3, 30), "new": (40, 30), "flags": (2,)}
    apply_changes(start, changes)
    torch.testing.assert_close(start, trained, atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", RECIPES)
def test_assembled_model_answers_as_the_run_did(name, packed):
    assert_same(package.load(name)(EXAMPLES[name]), package.load(packed / name)(EXAMPLES[name]), 1e-3)


def test_first_use_tells_the_size_and_later_ones_need_no_hub(hub):
    first = hier_hf("predict", "tiny-aspects", "sample:reviews_raw.txt")
    assert f"downloading {BASE} (0 MB)" in first.stderr
    assert "100%" in first.stderr
    hub.requests.clear()
    again = hier_hf("predict", "tiny-aspects", "sample:reviews_raw.txt")
    assert (again.stdout, hub.requests) == (first.stdout, [])
    assert "Assembling" not in again.stderr


def test_models_lists_job_size_licence_and_figures(hub):
    accuracy = json.loads(Path("catalogue/tiny-aspects/metrics.json").read_text())["test"]["metrics"]["accuracy"]
    listed = hier_hf("models").stdout
    assert all(part in listed for part in ("Tiny answers", "MB", "apache-2.0", f"{100 * accuracy['value']:.1f}"))
    assert hub.requests == []


def test_local_folder_wins_and_a_misspelt_name_gets_the_right_one(packed):
    assert 'Did you mean "tiny-aspects"' in hier_hf("predict", "tiny-aspect", "any.txt", status=2).stderr
    with pytest.raises(InputError, match='Did you mean "tiny-aspects"'):
        package.pretrained("tiny-aspect")
    shutil.copytree(packed / "tiny-documents", "tiny-aspects")
    assert package.load("tiny-aspects").task == "document-classification"


def test_offline_with_nothing_cached_gets_one_message(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    [message] = hier_hf("predict", "tiny-aspects", "sample:reviews_raw.txt", status=2).stderr.splitlines()
    assert f"needs {BASE}" in message
    assert "Run this once with a connection" in message


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_base_with_another_checksum_is_refused(hub, file):
    hub.repos[BASE].files[file] = hub.repos[BASE].files[file][:-1] + b" "
    with pytest.raises(InputError, match=f"{file} of {BASE} is not the file.*Delete .* and try again"):
        package.pretrained("tiny-aspects")
    assert not list(Path("assets").rglob("config.json"))


def test_killed_assembly_leaves_no_half_folder():
    def killed_while_saving():
        package.HAGMoEProcessor.save_pretrained = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        package.pretrained("tiny-aspects")

    (process := in_fork(killed_while_saving)).join()
    assert process.exitcode == -signal.SIGKILL
    assert [path.parent.name for path in Path("assets").rglob("config.json")] == ["partial"]
    assert package.load("tiny-aspects")(REVIEW)["aspects"][1]["term"] == "battery"
    assert not list(Path("assets").rglob("partial"))


def test_two_processes_at_once_assemble_once(monkeypatch):
    def noted(*arguments, write_model=assembly.write_model):
        Path(f"assembled-by-{os.getpid()}").touch()
        write_model(*arguments)

    monkeypatch.setattr(assembly, "write_model", noted)
    processes = [in_fork(lambda: package.load("tiny-aspects")(REVIEW)) for _ in range(2)]
    assert [process.join() or process.exitcode for process in processes] == [0, 0]
    assert len(list(Path().glob("assembled-by-*"))) == 1


def test_another_release_never_gets_the_cached_copy(monkeypatch, tmp_path):
    folders = [package.pretrained("tiny-aspects")]
    config = Path("catalogue/tiny-aspects/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"span_threshold": 0.9}))
    folders.append(package.pretrained("tiny-aspects"))
    assert package.load("tiny-aspects").model.config.span_threshold == 0.9
    monkeypatch.setattr(assembly, "metadata", mock.Mock(version=lambda name: "99.0"))
    assert len({*folders, package.pretrained("tiny-aspects")}) == 3


def test_release_pushes_each_and_they_load_without_the_package(hub, tmp_path):
    run_script("release.py", "org", "--space")
    assert {Path(name).suffix for name in hub.repos["org/demo"].files} == {".md", ".py", ".txt", ".whl"}
    for name, example in EXAMPLES.items():
        files = hub.repos[f"org/{name}"].files
        assert ModelCard(files["README.md"].decode()).data.base_model == BASE
        assert [file for file, content in files.items() if str(tmp_path.parent).encode() in content] == []
        assert_loads_from_the_hub(f"org/{name}", package.load(name), example, tmp_path)


def test_training_goes_on_from_a_name():
    still = settings("training.max_steps=1", "training.learning_rate=0", "training.learning_rates={}")
    hier_hf("train", "hag-moe/sample", "--from", "tiny-aspects", "--out", "mine", *still)
    outputs = [hier_hf("predict", model, "sample:reviews_test.csv").stdout for model in ("mine", "tiny-aspects")]
    assert_same(*map(json_lines, outputs))
    assert ModelCard.load("mine/README.md").data.base_model == BASE


def test_unknown_back_end_is_refused():
    with pytest.raises(InputError, match="no back end"):
        package.load("tiny-aspects", backend="abacus")


@pytest.mark.parametrize("damage", ["deleted", "cut", "zeroed"])
def test_damaged_folder_is_assembled_again(damage):
    before = package.load("tiny-aspects")(REVIEW)
    whole = (weights := Path(package.pretrained("tiny-aspects"), "model.safetensors")).read_bytes()
    weights.unlink()
    if damage != "deleted":
        weights.write_bytes(whole[:-4000] + bytes(4000 * (damage == "zeroed")))
    assert package.load("tiny-aspects")(REVIEW) == before


def test_base_is_asked_for_at_the_commit_that_was_trained_on(hub):
    package.pretrained("tiny-aspects")
    revision = catalogue.find_ready_made("tiny-aspects").revisions[BASE]
    assert {request.split("/resolve/")[1].partition("/")[0] for request in hub.requests} == {revision}
