"""Settings that follow the data's size, folds, baselines and calibration, through the command line."""

import csv
import json

import pytest
import torch
import yaml
from safetensors.torch import load_file

from hier_hf import load
from hier_hf.evaluation.intervals import Score
from hier_hf.evaluation.metrics import Accuracy
from hier_hf.evaluation.results import Evaluation
from hier_hf.runs import run as sizing
from hier_hf.runs.recipe_files import load_recipe, recipe_with
from hier_hf.runs.run import Run
from hier_hf.runs.scoring import START, warn_where_no_better
from hier_hf.runs.train import Folds
from hier_hf.tasks import TASKS

from ..support import hier_hf, json_lines, power_cut, settings

pytestmark = pytest.mark.slow

QUICK = settings("training.disable_tqdm=true", "training.num_train_epochs=2")
WORDS = {"drink": ["tea", "soup"], "device": ["laptop", "screen"]}


def letters(count, start=0):
    """Rows of two classes that one word tells apart."""
    kinds = list(WORDS)
    return [
        [
            f"the {WORDS[kinds[n % 2]][n // 2 % 2]} was {'great ' * (n // 4 % 30)}food {'it ' * (n // 120)}".strip(),
            kinds[n % 2],
        ]
        for n in range(start, start + count)
    ]


@pytest.fixture
def table(tmp_path):
    def write_table(name, rows, header=("text", "label")):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return str(tmp_path / name)

    return write_table


@pytest.fixture
def train(backbone, tmp_path):
    def run(data, *arguments, out="run", recipe="hier-document/cpu", status=0):
        options = ["--train", data, "--backbone", backbone, "--out", tmp_path / out]
        return hier_hf("train", recipe, *options, *arguments, status=status)

    return run


def saved(folder, name):
    return yaml.safe_load((folder / name).read_bytes())


def resolved(table, backbone, count, overrides=()):
    given = {"data.train": table("train.csv", letters(count)), "backbone": backbone, **dict(overrides)}
    return sizing.resolve_recipe(recipe_with("hier-document/cpu", given), None)


@pytest.mark.parametrize(
    ("count", "folds", "held", "chooses", "epochs"),
    [(40, 3, 0, False, 30), (600, None, 60, False, 4), (1200, None, 120, True, 4)],
)
def test_size_decides_on_folds_the_held_share_and_the_choice_of_checkpoint(
    table, backbone, count, folds, held, chooses, epochs
):
    recipe, splits = resolved(table, backbone, count)
    assert (recipe.data.folds, recipe.training["num_train_epochs"], recipe.defaults) == (folds, epochs, {})
    assert len(splits["validation"].records if "validation" in splits else []) == held
    assert (recipe.training.get("eval_strategy") != "no") == chooses


def test_explicit_settings_win_even_where_they_equal_a_default(table, backbone):
    given = {"training.num_train_epochs": 4, "training.frozen_layers": None, "data.validation_share": 0.1}
    recipe, splits = resolved(table, backbone, 40, given | {"training.early_stopping_patience": 2})
    assert {key: recipe.training[key] for key in ("num_train_epochs", "frozen_layers", "early_stopping_patience")} == {
        "num_train_epochs": 4,
        "frozen_layers": None,
        "early_stopping_patience": 2,
    }
    assert (recipe.data.folds, len(splits["validation"].records), recipe.training.get("eval_strategy")) == (
        None,
        4,
        None,
    )


def test_recipe_without_defaults_is_left_as_it_is(table, backbone, write):
    text = f"architecture: hier-document\nbackbone: {backbone}\ndata: {{train: {table('t.csv', letters(40))}}}"
    recipe, splits = sizing.resolve_recipe(load_recipe(write("run/recipe.yaml", text)), None)
    assert (recipe.training, recipe.data.folds, len(splits["validation"].records), recipe.calibrate) == (
        {},
        None,
        4,
        True,
    )
    write("run/run.json", "{}")
    assert not load_recipe(write("run/recipe.yaml", text)).calibrate


@pytest.mark.parametrize("name", TASKS)
def test_every_architecture_trains_on_few_labels_with_no_settings_of_its_own(name, backbone_for, tmp_path):
    data = load_recipe(f"{name}/sample").data.train
    small = ["model.input_tokens=140", "model.attention_window=64", "model.summary_tokens=8"] * (name == "section-led")
    arguments = ["--train", data, "--backbone", backbone_for(name), "--out", tmp_path, *QUICK[:2]]
    result = hier_hf("train", name, *arguments, *settings("training.max_steps=1", "data.max_train=22", *small))
    training = saved(tmp_path, "recipe.yaml")["training"]
    assert f"training.learning_rate={training['learning_rate']}" in result.stderr
    assert training["learning_rate"] == TASKS[name].few_labels.from_backbone.learning_rate
    assert saved(tmp_path, "metrics.json")
    assert "language:" not in (tmp_path / "README.md").read_text()


def test_folds_score_every_record_calibrate_and_find_the_wrong_label(train, table, tmp_path):
    rows = letters(48)
    rows[17][1] = "drink"
    # The tiny backbone is random, so it has to learn the words.
    learning = ["frozen_layers=0", "learning_rate=5e-3", "learning_rates.head=1e-2", "num_train_epochs=8"]
    steep = settings("model.name_examples=0", *(f"training.{one}" for one in learning))
    test = ["--test", table("test.csv", letters(24, 48))]
    result = train(table("train.csv", rows), "--folds", 4, *test, *QUICK[:2], *steep)
    run = tmp_path / "run"
    figures = saved(run, "metrics.json")["cross-validation"]
    assert (figures["n"], figures["metrics"]["accuracy"]["value"]) == (48, pytest.approx(47 / 48))
    assert figures["baselines"]["the majority class"]["accuracy"]["value"] == pytest.approx(25 / 48)
    with (run / "predictions" / "doubtful_labels.csv").open(encoding="utf-8-sig") as file:
        [doubt] = csv.DictReader(file)
    assert (doubt["row"], doubt["label"], doubt["predicted"]) == ("17", "drink", "device")
    assert doubt["place"].endswith("train.csv, row 19")
    temperature = saved(run, "config.json")["score_temperature"]
    assert temperature == saved(run, "run.json")["calibration"]["score_temperature"] != 1
    card = (run / "README.md").read_text()
    assert all(part in card for part in ("test_reliability.png", "Unchecked at 95%", "the majority class: 50.0"))
    assert (saved(run, "run.json")["data"]["train"]["records"], (run / "folds").exists()) == (48, False)
    assert "no better" not in result.stderr

    hier_hf(
        "train",
        run / "recipe.yaml",
        "--out",
        tmp_path / "again",
        *settings("data.folds=null", "data.validation_share=0"),
    )
    weights = [load_file(folder / "model.safetensors") for folder in (run, tmp_path / "again")]
    assert all(torch.allclose(weights[0][key], weights[1][key], atol=1e-4) for key in weights[0])


def test_a_review_is_never_in_two_folds(backbone, tmp_path):
    given = {"data.train": "sample:reviews_train.csv", "backbone": backbone, "data.folds": 5}
    recipe, splits = sizing.resolve_recipe(recipe_with("hag-moe", given), None)
    folds, records = Folds(Run(recipe, splits, tmp_path, torch.device("cpu"))), splits["train"].records
    pairs = {(record["text"], folds._fold(record)) for record in records}
    assert len(records) > len(pairs) == len(dict(pairs))
    assert set(dict(pairs).values()) == set(range(5))


def test_run_that_stops_in_a_fold_resumes_to_the_same_figures(train, table, tmp_path):
    data = table("train.csv", letters(24))
    train(data, *QUICK, out="whole")
    with power_cut():
        train(data, *QUICK, status=2)
    train(data, *QUICK, "--resume")
    assert saved(tmp_path / "run", "metrics.json") == saved(tmp_path / "whole", "metrics.json")


def test_run_of_a_release_without_sizing_resumes_with_its_own_settings(train, table, tmp_path, write):
    data, earlier = table("train.csv", letters(24)), load_recipe("hier-document/cpu").with_defaults()
    earlier = write("earlier.yaml", yaml.safe_dump(earlier.with_settings({"card.language": "en"}).to_dict()))
    with power_cut():
        train(data, *QUICK, recipe=earlier, status=2)
    train(data, *QUICK, "--resume")
    assert list(saved(tmp_path / "run", "metrics.json")) == ["validation"]


def test_more_folds_than_records_are_refused(train, table):
    assert (
        "9 folds need as many labelled documents, and there are 8"
        in train(table("t.csv", letters(8)), "--folds", 9, status=2).stderr
    )


def test_without_anything_held_out_the_run_says_that_it_cannot_tell(train, table, tmp_path):
    result = train(table("train.csv", letters(12)), *QUICK, "--set", "data.validation_share=0")
    assert "cannot say whether it helped" in result.stderr
    assert (saved(tmp_path / "run", "metrics.json"), load(tmp_path / "run").model.config.score_temperature) == ({}, 1)


def test_model_that_learnt_nothing_is_no_better_than_its_start(train, table, tmp_path):
    data, test = table("train.csv", letters(24)), ["--test", table("test.csv", letters(24, 24))]
    train(data, *QUICK, "--set", "data.validation_share=0", out="first")
    still = settings("training.learning_rate=0", "training.learning_rates={}", "data.validation_share=0")
    upper = table("upper.csv", [[text, label.upper()] for text, label in letters(24)])
    result = train(upper, *QUICK, *still, *test, "--from", tmp_path / "first")
    figures = saved(tmp_path / "run", "metrics.json")["test"]
    assert figures["baselines"]["the starting model"] == figures["metrics"]
    assert "no better than the starting model in accuracy" in result.stderr
    assert "start afresh" not in result.stderr
    assert "no better than the starting model" in (tmp_path / "run" / "README.md").read_text()


def test_saved_predictions_have_a_line_for_each_record_with_its_row_text_and_gold(run, table, tmp_path):
    rows = [
        ["great food", "food", "positive"],
        ["the laptop", "", ""],
        ["", "", ""],
        ["awful screen", "screen", "negative"],
    ]
    hier_hf("evaluate", run, table("test.csv", rows, ["text", "aspect", "label"]), "--out", tmp_path / "out")
    lines = json_lines((tmp_path / "out" / "predictions" / "test.jsonl").read_text())
    found = [(line["row"], line["text"], [one["gold"] for one in line.get("aspects", [])]) for line in lines]
    assert found == [(0, "great food", ["positive"]), (1, "the laptop", []), (3, "awful screen", ["negative"])]


def test_turns_of_a_table_keep_their_own_rows(trained, table, tmp_path):
    label = json.loads((trained("hier-utterance") / "config.json").read_text())["id2label"]["0"]
    rows = [["a", "tea", label], ["b", "soup", label], ["a", "cake", label]]
    data = table("test.csv", rows, ["conversation_id", "text", "label"])
    hier_hf("evaluate", trained("hier-utterance"), data, "--out", tmp_path / "out")
    lines = json_lines((tmp_path / "out" / "predictions" / "test.jsonl").read_text())
    turns = [(turn["row"], turn["text"], turn["gold"]) for line in lines for turn in line["messages"]]
    assert turns == [(0, "tea", label), (2, "cake", label), (1, "soup", label)]


def test_several_labels_for_a_turn_get_thresholds(train, write, tmp_path):
    def turn(n):
        return {
            "text": "tea " * (n % 2) + "laptop " * (n % 3 > 0) + "it",
            "acts": ["drink"] * (n % 2) + ["device"] * (n % 3 > 0),
        }

    chats = [{"messages": [{"text": "great " * n, "acts": []}, *map(turn, range(n, n + 5))]} for n in range(12)]
    data = write("chats.jsonl", "\n".join(map(json.dumps, chats)))
    train(
        data, *QUICK[:2], *settings("training.learning_rate=3e-3", "training.frozen_layers=0"), recipe="hier-utterance"
    )
    pipe = load(tmp_path / "run")
    assert set(pipe.model.config.label_thresholds) == {"device", "drink"}
    assert saved(tmp_path / "run", "metrics.json")["cross-validation"]["metrics"]["micro_f1"]["value"] > 0.9
    assert [turn["label"] for turn in pipe(["it", "tea laptop it", "tea it"])["messages"]] == [
        [],
        ["device", "drink"],
        ["drink"],
    ]


class TestChecksOfTheData:
    def test_records_in_both_training_and_test_are_counted(self, train, table):
        test = table("test.csv", [[text.upper(), label] for text, label in letters(10, 9)])
        result = train(table("train.csv", letters(12)), *QUICK, "--test", test)
        assert "also in a validation or test set, left out: 3" in result.stderr

    def test_scoring_on_the_training_data_is_said_in_the_card(self, train, table, tmp_path):
        train(path := table("train.csv", letters(12)), *QUICK, "--test", path)
        assert "12 of the 12 test records are also in the" in (tmp_path / "run" / "README.md").read_text()

    @pytest.mark.parametrize("header", [("label", "text"), ("text", "theme")])
    def test_texts_or_ids_as_labels_are_refused(self, train, table, tmp_path, header):
        rows = [[*row, f"L{index}"] for index, row in enumerate(letters(60))]
        result = train(table("train.csv", rows, [*header, "kind" if "label" in header else "label"]), status=2)
        assert "nearly every record has a class of its own" in result.stderr
        assert not (tmp_path / "run").exists()

    def test_classes_that_training_never_sees_are_named(self, train, table):
        validation = table("validation.csv", [*letters(4, 20), ["cake", "pastry"]])
        result = train(table("train.csv", letters(20)[::2]), *QUICK, "--validation", validation)
        assert 'training never sees: "device", "pastry"' in result.stderr

    def test_terms_of_the_parents_data_pass_to_every_descendant(self, run, tmp_path):
        parent = run
        for child in (tmp_path / "child", tmp_path / "grandchild"):
            arguments = ["--train", "sample:reviews_test.csv", "--from", parent, "--out", child, *QUICK]
            result = hier_hf("train", "hag-moe", *arguments, "--set", "data.validation_share=0")
            assert "allows no commercial use (CC BY-NC 4.0)" in result.stderr
            assert "allows no commercial use** (CC BY-NC 4.0)" in (child / "README.md").read_text()
            assert str(run.parent) not in (child / "run.json").read_text()
            parent = child

    @pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt"])
    def test_checkpoint_that_was_cut_short_is_named_and_passed_over(self, train, table, tmp_path, file):
        arguments = [
            table("train.csv", letters(24)),
            *QUICK,
            *settings("data.validation_share=0", "training.save_steps=1"),
        ]
        arguments += settings("training.save_total_limit=2")
        train(*arguments, out="whole")
        with power_cut():
            train(*arguments, status=2)
        last = max((tmp_path / "run" / "checkpoints").iterdir())
        (last / file).write_bytes((last / file).read_bytes()[:-100])
        assert f"{last.name} is incomplete" in train(*arguments, "--resume").stderr
        weights = [load_file(tmp_path / name / "model.safetensors") for name in ("run", "whole")]
        assert all(torch.allclose(weights[0][key], weights[1][key], atol=1e-5) for key in weights[0])


@pytest.mark.parametrize(("found", "warns"), [("a", False), ("b", True)])
def test_model_that_gained_in_one_metric_is_not_advised_against(found, warns):
    def scores(**guesses):
        return {metric: Score.of(Accuracy, [guess], ["a"], [0]) for metric, guess in guesses.items()}

    evaluation = Evaluation(1, scores(accuracy="b", span_f1=found))
    evaluation.baselines[START] = scores(accuracy="a", span_f1="b")
    warn_where_no_better(evaluation)
    assert bool(evaluation.warnings) == warns
