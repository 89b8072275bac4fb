"""Pushing with the real client to the stand-in hub, and loading from it where our package is not."""

import json
import re
import shutil

import pytest
from huggingface_hub import ModelCard

import hier_hf as package
from hier_hf.runs.loading import load_model, make_pipeline
from hier_hf.tasks import TASKS

from ..backbones import SAMPLES
from ..stand_in_hub import TOKEN, Repo
from ..support import SHORT, assert_same, contents, hier_hf, run_script, run_without_package, settings

pytestmark = pytest.mark.slow

NEVER_PUSHED = re.compile(r"checkpoint|logs/|predictions/|\.bin$|\.pt$|notes")


def assert_loads_from_the_hub(repo_id, pipe, example, folder):
    code = f"""
import json
from transformers import AutoModel, pipeline
model = AutoModel.from_pretrained({repo_id!r}, trust_remote_code=True)
pipe = pipeline({pipe.task!r}, model={repo_id!r}, trust_remote_code=True)
print(json.dumps([type(model).__name__, pipe({example!r})]))
"""
    assert_same(run_without_package(code, folder, offline=False), [type(pipe.model).__name__, pipe(example)], 1e-5)


def trainer_for(backbone, out, **arguments):
    model = package.HAGMoEModel.from_backbone(backbone)
    records = package.read_records("hag-moe", SAMPLES / "reviews_test.csv")
    arguments = package.HierTrainingArguments(str(out), max_steps=4, save_steps=2, disable_tqdm=True, **arguments)
    processor = package.HAGMoEProcessor.from_backbone(backbone, model.config)
    return package.HierTrainer(model, arguments, None, records, records, processor)


@pytest.mark.parametrize("architecture", TASKS)
def test_pushed_model_loads_from_an_empty_cache_without_the_package(architecture, trained, hub, tmp_path):
    folder = trained(architecture)
    assert f"{hub.url}/org/model" in hier_hf("push", folder, "org/model").stdout
    files = hub.repos["org/model"].files
    assert not list(filter(NEVER_PUSHED.search, files))
    assert set(re.findall(r"\]\((plots/.*)\)", files["README.md"].decode())) <= set(files)
    assert b'model="org/model"' in files["README.md"]
    assert [name for name, content in files.items() if str(tmp_path.parent).encode() in content] == []
    example = TASKS[architecture].description.example
    assert_loads_from_the_hub("org/model", make_pipeline(*load_model(str(folder))), example, tmp_path)


@pytest.mark.parametrize("architecture", TASKS)
def test_model_and_processor_push_a_repository_that_loads(architecture, trained, hub, tmp_path):
    model, processor = load_model(str(trained(architecture)))
    model.push_to_hub("org/parts")
    processor.push_to_hub("org/parts")
    example = TASKS[architecture].description.example
    assert_loads_from_the_hub("org/parts", make_pipeline(model, processor), example, tmp_path)


def test_commands_take_a_hub_id(run, hub):
    hier_hf("push", run, "org/mine", "--private")
    assert hub.repos["org/mine"].private
    expected = hier_hf("predict", run, "sample:reviews_raw.txt").stdout
    assert hier_hf("predict", "org/mine", "sample:reviews_raw.txt").stdout == expected


def test_dry_run_lists_what_a_push_sends_and_sends_nothing(run, hub, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    (folder / "notes.csv").write_text("mine")
    listed = dict(line.split()[::-1] for line in hier_hf("push", folder, "org/a", "--dry-run").stdout.splitlines()[:-1])
    assert hub.requests == []
    hier_hf("push", folder, "org/a")
    sent = hub.repos["org/a"].files
    assert listed == {name: f"{len(content):,}" for name, content in sent.items()}
    assert "notes.csv" not in sent
    assert not any(b"bright and sharp" in content for content in sent.values())


def test_pushing_again_replaces_the_model_and_keeps_other_files(run, hub):
    hub.repos["org/a"] = Repo({"model.safetensors": b"old", "plots/old.png": b"old", "paper.pdf": b"theirs"})
    hier_hf("push", run, "org/a")
    files = hub.repos["org/a"].files
    assert files["model.safetensors"] == (run / "model.safetensors").read_bytes()
    assert ("plots/old.png" in files, files["paper.pdf"]) == (False, b"theirs")


def test_private_push_into_a_public_repository_is_refused(run, hub):
    hub.repos["org/a"] = Repo()
    assert "exists and is public" in hier_hf("push", run, "org/a", "--private", status=2).stderr
    assert hub.repos["org/a"].files == {}


@pytest.mark.parametrize(
    ("token", "repo_id", "fault", "message"),
    [
        ("", "org/a", None, "no Hub token was found"),
        ("hf_wrong", "org/a", None, "refused the token"),
        (TOKEN, "others/a", None, "may not write to others/a"),
        (TOKEN, "org/a/b", None, "is no repository id"),
        (TOKEN, "org/a", ("/commit/", 429), "limits the rate"),
        (TOKEN, "org/a", ("/commit/", 500), "server error (500)"),
        (TOKEN, "org/a", ("/commit/", 400), "the push was refused"),
        (TOKEN, "org/a", ("/blobs/", "drop"), "the connection to the Hub failed"),
    ],
)
def test_failed_push_gives_one_message_and_changes_nothing(run, hub, monkeypatch, token, repo_id, fault, message):
    before = contents(run)
    monkeypatch.setenv("HF_TOKEN", token)
    hub.faults = [fault] * 500 if fault else []
    result = hier_hf("push", run, repo_id, status=2)
    assert message in result.stderr.splitlines()[-1]
    assert "hf_wrong" not in result.output
    assert TOKEN not in result.output
    assert contents(run) == before
    assert not any(repo.files for repo in hub.repos.values())


@pytest.mark.parametrize("fault", [("/create", 429), ("/commit/", 502), ("/commit/", "drop"), ("/blobs/", "drop")])
def test_passing_fault_is_tried_again(run, hub, fault):
    hub.faults = [fault]
    hier_hf("push", run, "org/a")
    assert (hub.faults, len(hub.repos["org/a"].commits)) == ([], 1)


def test_trainer_pushes_a_complete_repository_and_saves_no_token(backbone, hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    trainer = trainer_for(backbone, tmp_path / "out", push_to_hub=True, hub_model_id="org/own", hub_token=TOKEN)
    trainer.train()
    repo = hub.repos["org/own"]
    assert repo.commits == ["Training, step 2", "Training, step 4", "End of training"]
    assert not list(filter(NEVER_PUSHED.search, repo.files))
    assert any(name.startswith("plots/") for name in repo.files)
    figures = json.loads(repo.files["metrics.json"])["validation"]["metrics"]
    assert ModelCard(repo.files["README.md"].decode()).data.eval_results[0].metric_value == figures["accuracy"]["value"]
    assert not any(TOKEN.encode() in content for content in [*contents(tmp_path).values(), *repo.files.values()])
    pipe = make_pipeline(trainer.model.eval(), trainer.processing_class)
    assert_loads_from_the_hub("org/own", pipe, {"text": "Good tea", "aspects": ["tea"]}, tmp_path)


def test_trainer_goes_on_when_a_checkpoint_cannot_be_pushed(backbone, hub, tmp_path):
    hub.faults = [("/commit/", 500)] * 3
    trainer_for(backbone, tmp_path, push_to_hub=True, hub_model_id="org/own").train()
    assert hub.repos["org/own"].commits == ["Training, step 4", "End of training"]


def test_trainer_pushes_on_request_with_the_cards_settings(backbone, hub, tmp_path):
    trainer_for(backbone, tmp_path / "tea").push_to_hub(license="mit", private=True)
    assert hub.repos["org/tea"].private
    assert ModelCard(hub.repos["org/tea"].files["README.md"].decode()).data.license == "mit"


def test_recipe_cannot_hold_a_token(tmp_path):
    result = hier_hf("train", "hag-moe/sample", "--out", tmp_path, *settings(f"training.hub_token={TOKEN}"), status=2)
    assert "holds no Hub settings" in result.stderr
    assert TOKEN not in result.output


def test_release_goes_on_where_it_stopped(backbone, hub, tmp_path, capsys):
    recipes = ["hag-moe/sample", "hier-utterance/sample"]
    short = settings(*SHORT, "training.max_steps=2", f"backbone={backbone}")
    hub.faults = [("/hag-moe-sample/commit/", 400)]
    with pytest.raises(SystemExit, match=r"Not released: hag-moe/sample\."):
        run_script("release.py", "org", "--out", tmp_path, "--recipes", *recipes, *short)
    run_script("release.py", "org", "--out", tmp_path, "--recipes", *recipes, *short)
    assert capsys.readouterr().err.count("already finished") == 2
    assert [name for name, repo in hub.repos.items() if "metrics.json" in repo.files] == [
        "org/hag-moe-sample",
        "org/hier-utterance-sample",
    ]
