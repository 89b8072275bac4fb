"""The commands, end to end, on a tiny backbone."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from datasets import DatasetDict
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from transformers import AutoModel

from hier_hf import InputError, read_records
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.scoring import MAJORITY
from hier_hf.tasks import TASKS

from ..backbones import SAMPLES
from ..support import SCRIPTS, hier_hf, json_lines, power_cut, run_script, run_without_package, settings, train

TEST_FILE = SAMPLES / "reviews_test.csv"
TWO_CLASSES = "review;about;stars\n" + "".join(
    f"The {thing} is {word}.;{thing};{stars}\n"
    for thing in ("food", "room", "screen", "battery", "view", "bed")
    for word, stars in [("great", 5), ("awful", 1)]
)
TWO_CLASS_SETTINGS = settings("data.columns={aspect: about, label: stars}", "data.labels={1: negative, 5: positive}")


def read_json(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("architecture", TASKS)
def test_saved_model_reproduces_the_runs_figures(trained, architecture, tmp_path):
    folder = trained(architecture)
    data = re.search(r"test: (\S+)", (folder / "recipe.yaml").read_text())[1]
    printed = json.loads(hier_hf("evaluate", folder, data, "--json", "--out", tmp_path / "out").stdout)
    recorded = read_json(folder / "metrics.json")
    assert printed == {key: recorded["test"][key] for key in ("n", "metrics")}
    recorded["test"]["baselines"].pop(MAJORITY, None)  # That takes the training data, which `evaluate` does not have.
    recorded["test"]["warnings"] = [text for text in recorded["test"]["warnings"] if "is no better than" not in text]
    assert read_json(tmp_path / "out" / "metrics.json")["test"] == recorded["test"]
    assert all(figure["low"] <= figure["value"] <= figure["high"] for figure in printed["metrics"].values())

    history = json_lines((folder / "logs" / "history.jsonl").read_text())
    best = min((entry for entry in history if "eval_loss" in entry), key=lambda entry: entry["eval_loss"])
    for name, figure in recorded["validation"]["metrics"].items():
        assert best[f"eval_{name}"] == pytest.approx(figure["value"])


@pytest.mark.parametrize("architecture", TASKS)
@pytest.mark.slow
def test_card_holds_the_figures_and_an_example_that_runs(trained, architecture, tmp_path):
    folder = trained(architecture)
    card = ModelCard.load(folder / "README.md")
    listed = {
        result.metric_type: result.metric_value for result in card.data.eval_results if result.dataset_split == "test"
    }
    assert listed == {
        name: figure["value"] for name, figure in read_json(folder / "metrics.json")["test"]["metrics"].items()
    }
    assert (card.data.license, card.data.language) == ("apache-2.0", "en")
    assert "allows no commercial use" in card.text
    assert "model-written" in card.text
    assert all(
        (folder / image).read_bytes().startswith(b"\x89PNG") for image in re.findall(r"\]\((plots/.*)\)", card.text)
    )

    example = re.search(r"```python\n(.*?)```", card.text, flags=re.DOTALL)[1]
    as_json = (
        f"import builtins, json\nMODEL = {str(folder)!r}\nprint = lambda value: builtins.print(json.dumps(value))\n"
    )
    assert re.search('"(score|summary_text)"', json.dumps(run_without_package(as_json + example, tmp_path)))


def test_top_of_the_folder_holds_no_pickle_and_no_training_text(run):
    files = [path for path in run.iterdir() if path.is_file()]
    assert {path.suffix for path in files} == {".py", ".json", ".safetensors", ".md", ".yaml", ".txt"}
    assert [path.name for path in files if path.suffix == ".txt"] == ["requirements.txt"]
    assert not any(b"bright and sharp" in path.read_bytes() for path in files)
    facts = read_json(run / "run.json")
    assert facts["versions"]["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert len({part["sha256"] for part in facts["data"].values()}) == 3


def test_predict_gives_a_line_for_each_row_from_a_file_or_standard_input(run):
    results = json_lines(hier_hf("predict", run, TEST_FILE).stdout)
    assert len(results) == len(TEST_FILE.read_text().splitlines()) - 1
    assert results[0]["aspects"][0]["term"] == "room"
    assert json_lines(hier_hf("predict", run, "-", stdin=TEST_FILE.read_bytes()).stdout) == results
    assert "opinion_words" in json_lines(hier_hf("predict", run, TEST_FILE, "--explain").stdout)[0]["aspects"][0]


def test_convert_puts_records_on_stdout_and_counts_on_stderr(write):
    result = hier_hf(
        "convert", "hag-moe", write("r.csv", "text,aspect,label\nGood tea,tea,POS\nSo-so tea,tea,conflict\n")
    )
    assert json_lines(result.stdout)[0] == {
        "text": "Good tea",
        "aspects": [{"term": "tea", "start": 5, "end": 8, "label": "positive"}],
    }
    assert "aspects without a label: 1" in result.stderr
    assert "2 records, 1 labels (positive 1)" in result.stderr


def test_printed_recipe_can_be_copied_and_trained(backbone, write, tmp_path):
    assert "hag-moe/rest14" in hier_hf("recipes").stdout
    copied = write("mine.yaml", hier_hf("recipes", "hag-moe/sample").stdout)
    result = train(copied, backbone, tmp_path / "out", *settings("training.max_steps=2", "training.lora_rank=2"))
    assert result.stdout.startswith("validation:")
    assert not any("lora" in key for key in load_file(tmp_path / "out" / "model.safetensors"))


@pytest.mark.parametrize("architecture", TASKS)
@pytest.mark.slow
def test_recipe_for_own_data_trains(architecture, backbone_for, tmp_path):
    backbone = backbone_for(architecture)
    sample = load_recipe(f"{architecture}/sample").data
    data = ["--train", sample.test, "--validation", sample.test]
    printed = train(architecture, backbone, tmp_path / "out", *data, *settings("training.max_steps=1")).stdout
    assert TASKS[architecture].main_metric in printed


@pytest.mark.slow
def test_fine_tuning_keeps_the_weights_and_renews_the_head_only_for_other_labels(run, write, tmp_path):
    still = settings("training.max_steps=1", "training.learning_rate=0", "training.learning_rates={head: 0}")
    two_classes = ["--train", write("two.txt", TWO_CLASSES), *TWO_CLASS_SETTINGS]
    hier_hf("train", "hag-moe", "--from", run, "--out", tmp_path / "two", *two_classes, *still)
    hier_hf("train", "hag-moe", "--from", run, "--out", tmp_path / "three", "--train", TEST_FILE, *still)

    before, two, three = (
        load_file(folder / "model.safetensors") for folder in (run, tmp_path / "two", tmp_path / "three")
    )
    torch.testing.assert_close(three, before)
    assert [key for key in before if not torch.equal(two[key], before[key])] == ["classifier.bias", "classifier.weight"]
    assert AutoModel.from_pretrained(tmp_path / "two").config.labels == ["negative", "positive"]
    assert json.loads(hier_hf("evaluate", tmp_path / "two", tmp_path / "two.txt", "--json").stdout)["n"] == 12


def test_interrupted_run_resumes_to_the_same_weights(run, backbone, tmp_path):
    out, licence = tmp_path / "out", settings("card.data_license=CC BY-NC 4.0")
    with power_cut():
        train("hag-moe/sample", backbone, out, *licence, status=2)
    (out / "checkpoints" / "checkpoint-999").mkdir()
    (out / "checkpoints" / "checkpoint-999" / "trainer_state.json").write_text('{"global_st')

    assert "Pass --resume" in train("hag-moe/sample", backbone, out, *licence, status=2).stderr
    changed = train("hag-moe/sample", backbone, out, *licence, "--resume", *settings("training.seed=5"), status=2)
    assert "training.seed was None and is now 5" in changed.stderr
    train("hag-moe/sample", backbone, out, *licence, "--resume")
    assert (out / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()
    assert "already finished" in train("hag-moe/sample", backbone, out, *licence, "--resume").stderr


@pytest.mark.parametrize(
    ("option", "content", "arguments", "message"),
    [
        ("--train", "text,aspect,label\na b,a,positive\na b,b,postive\n", [], 'bad.csv, row 3: the label "postive"'),
        ("--test", "text,aspect\nGood food,food\n", [], "nothing in it is labelled"),
        ("--train", "text,aspect,label\na b,a,pos\nb c,c,pos\n", [], "Give two classes"),
        ("--train", "text,aspect,label\na b,a,pos\na b,b,neg\n", [], "too few labelled records"),
        (None, "", ["--backbone", "no-such-folder/nor/model"], "could not be loaded"),
        (None, "", ["--device", "tpu"], "not available here"),
        (None, "", settings("training.metric_for_best_model=rouge1"), "must be one of: loss, accuracy"),
        (None, "", settings("training.learning_rates={top: 1}"), 'no setting "top"'),
        (None, "", settings("training.lr_scheduler_type=wavy"), "training: wavy is not a valid"),
    ],
)
def test_mistake_is_reported_before_anything_is_written(backbone, write, tmp_path, option, content, arguments, message):
    data = [option, write("bad.csv", content)] if option else []
    assert message in train("hag-moe/sample", backbone, tmp_path / "out", *data, *arguments, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_folder_of_other_files_is_never_written_into(backbone, write, tmp_path):
    write("out/notes.txt", "mine")
    assert "is not empty" in train("hag-moe/sample", backbone, tmp_path / "out", "--resume", status=2).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["notes.txt"]


def test_model_that_is_not_ours_is_refused(backbone):
    assert "not one of ours" in hier_hf("predict", backbone, TEST_FILE, status=2).stderr


@pytest.mark.slow
def test_compare_gives_means_over_seeds_and_their_paired_difference(backbone, tmp_path):
    arguments = [
        "compare",
        "hag-moe/sample",
        "--backbone",
        backbone,
        "--out",
        tmp_path,
        *settings("training.max_steps=6"),
    ]
    assert "experts - base" in hier_hf(*arguments).stdout
    results = read_json(tmp_path / "results.json")["metrics"]
    means = {}
    for variant in ("experts", "base"):
        runs = [read_json(tmp_path / variant / f"seed-{seed}" / "metrics.json")["test"] for seed in (1, 2)]
        means[variant] = sum(run["metrics"]["macro_f1"]["value"] for run in runs) / 2
        assert results["means"][variant]["macro_f1"]["value"] == pytest.approx(means[variant])
    assert results["differences"]["experts - base"]["macro_f1"]["value"] == pytest.approx(
        means["experts"] - means["base"]
    )
    assert read_json(tmp_path / "base" / "seed-2" / "config.json")["mode"] == "base"
    assert len({path.read_bytes() for path in tmp_path.glob("*/seed-*/model.safetensors")}) == 4
    assert hier_hf(*arguments, "--resume").stderr.count("already finished") == 4


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", str(Path(sys.executable).with_name("hier-hf")), "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "typer" in done.stderr
    assert "torch" not in done.stderr


@pytest.mark.parametrize("architecture", SCRIPTS)
def test_plain_trainer_script_saves_a_model(architecture, backbone_for, tmp_path, capsys):
    sample, script = load_recipe(f"{architecture}/sample").data, SCRIPTS[architecture]
    run_script(script, sample.train, sample.test, tmp_path, "--backbone", backbone_for(architecture), "--epochs", "1")
    assert TASKS[architecture].main_metric in capsys.readouterr().out
    assert type(AutoModel.from_pretrained(tmp_path)) is TASKS[architecture].model_class


@pytest.mark.parametrize(
    ("architecture", "setting"), [("hier-utterance", "utterance_tokens"), ("conversation-gnn", "message_tokens")]
)
def test_messages_that_are_cut_are_counted_before_training(architecture, setting, backbone, write, tmp_path):
    messages = [{"text": text, "label": text[0], "links": [0]} for text in ["a " * 9, "b " * 9, "a"]]
    data = write("chat.jsonl", json.dumps({"messages": messages}))
    options = ["--train", data, "--validation", data, *settings(f"model.{setting}=6", "training.max_steps=1")]
    assert (
        "train: messages that are read in part: 2" in train(architecture, backbone, tmp_path / "run", *options).stderr
    )


@pytest.mark.slow
def test_fine_tuning_reads_the_same_columns_as_before_and_other_files_as_they_are(backbone, write, tmp_path):
    one_step, table = settings("training.max_steps=1"), write("two.txt", TWO_CLASSES)
    train("hag-moe", backbone, tmp_path / "first", "--train", table, *TWO_CLASS_SETTINGS, *one_step)
    for name, data, labels in [("same", table, 2), ("other", TEST_FILE, 3)]:
        train("hag-moe", backbone, tmp_path / name, "--train", data, "--from", tmp_path / "first", *one_step)
        assert len(read_json(tmp_path / name / "config.json")["id2label"]) == labels
    assert load_recipe(str(tmp_path / "same" / "recipe.yaml")).data.columns == {"aspect": "about", "label": "stars"}


def test_other_training_data_warns_of_the_recipes_test_set_and_credit(backbone, tmp_path):
    options = ["--train", TEST_FILE, *settings("training.max_steps=1", "card.data=mine")]
    warned = train("hag-moe/sample", backbone, tmp_path / "mine", *options).stderr
    assert "left out: data.test, card.data_credit, card.data_license" in warned


def test_predict_counts_papers_that_it_read_in_part(trained):
    command = ["predict", trained("section-led"), "sample:papers_test.jsonl", *settings("model.summary_tokens=4")]
    counted = 'papers that were read in part (see "tokens_read"): 4'
    assert counted in hier_hf(*command, *settings("model.input_tokens=20")).stderr


def test_weights_can_be_read_by_whoever_can_read_the_configuration(run):
    assert (run / "model.safetensors").stat().st_mode == (run / "metrics.json").stat().st_mode


def test_column_that_may_hold_the_speakers_is_named(write):
    counts = hier_hf(
        "convert", "hier-utterance", write("c.csv", "Ticket ID,Who,Message\n1,Ann,Hi\n1,Bo,Hello\n")
    ).stderr
    assert 'rows without a speaker (data.columns.speaker can name one of "Who"): 2' in counts


def test_dictionary_of_splits_is_refused():
    with pytest.raises(InputError, match="a DatasetDict cannot be read"):
        read_records("hag-moe", DatasetDict())
