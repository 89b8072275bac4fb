"""Training under default settings learns what is true, and its figures promise no more than they show."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from transformers import Trainer, TrainingArguments

import hier_hf as package
from hier_hf import InputError
from hier_hf.evaluation.calibration import reliability
from hier_hf.evaluation.results import Evaluation
from hier_hf.runs import scoring as baselines
from hier_hf.runs.recipe import Recipe
from hier_hf.runs.recipe_files import recipe_with
from hier_hf.runs.splits import read_splits
from hier_hf.tasks import TASKS

from ..support import hier_hf, items_of, json_lines, reader, settings, start, train

read_reviews = reader("hag-moe")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def documents(write, name, pairs):
    return write(name, "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in pairs))


def test_rows_of_one_review_are_read_as_one_record(write):
    path = write("rows.csv", "text,aspect,label\nGood soup bad tea,soup,positive\nGood soup bad tea,tea,negative\n")
    [review] = package.read_records("hag-moe", path)
    assert [aspect["term"] for aspect in review["aspects"]] == ["soup", "tea"]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_processor_and_configuration_have_the_defaults_of_a_new_model(task, backbone_for):
    model, fitted = start(task.model_class, backbone_for(task.name))
    plain = task.model_class.processor_class.from_backbone(backbone_for(task.name))
    for name in ("reader", "capitalised_names", "read_back_matter"):
        assert getattr(plain, name, None) == getattr(fitted, name, None)
    for name in ("scorer", "span_threshold", "gated_levels", "list_unsupported"):
        assert getattr(task.config_class(), name, None) == getattr(model.config, name, None)


def test_near_copies_stay_on_one_side_and_held_texts_leave_training(write):
    copies = [(form.format(n), "ab"[n % 2]) for n in range(40) for form in ("Letter {}.", "LETTER  {}!")]
    data = {
        "train": documents(write, "train.jsonl", copies),
        "test": documents(write, "test.jsonl", [("letter 3", "b")]),
    }
    splits = read_splits(Recipe.from_dict({"architecture": "hier-document", "data": data}))
    keys = {name: set(map(TASKS["hier-document"].text_key, part.records)) for name, part in splits.items()}
    assert keys["train"].isdisjoint(keys["validation"] | keys["test"])
    assert len(keys["train"] | keys["validation"] | keys["test"]) == 40


def test_streamed_file_that_is_sorted_by_class_holds_out_every_class(write, monkeypatch):
    monkeypatch.setattr("hier_hf.data.record_sets.BLOCK_RECORDS", 50)
    path = documents(write, "sorted.jsonl", [(f"Letter {n}", "ab"[n // 100]) for n in range(200)])
    splits = read_splits(
        Recipe.from_dict({"architecture": "hier-document", "data": {"train": path, "streaming": True}})
    )
    assert {one["label"] for one in splits["validation"].records} == {"a", "b"}


def test_only_checked_rows_of_a_table_of_results_are_learnt(write):
    table = "text,row,aspect,start,end,label,score{}\n"
    table += "Good soup,0,soup,5,9,positive,0.9{}\nBad tea,1,tea,4,7,positive,0.5{}\n"
    with pytest.raises(InputError, match="Add a column confirmed"):
        read_reviews(path := write("guesses.csv", table.format("", "", "")))
    checked = write("checked.csv", table.format(",confirmed", ",yes", ","))
    labels = TASKS["hag-moe"].labels_of
    assert list(map(labels, read_reviews(checked)[0])) == [["positive"], []]
    assert list(map(labels, read_reviews(path, trust_guesses=True)[0])) == [["positive"]] * 2


def test_readers_keep_opinions_conflicts_and_questions_without_an_answer(write):
    [review], _ = read_reviews(write("aste.txt", "The soup was cold####[([1], [3], 'NEG')]\n"))
    assert review["aspects"][0]["opinions"][0]["text"] == "cold"
    [review], _ = read_reviews(write("mixed.csv", "text,aspect,label\nGood but cold soup,soup,conflict\n"))
    assert review["aspects"] == [{"term": "soup", "start": 14, "end": 18}]
    row = {"question": "Who?", "context": "It rained.", "answers": {"text": []}}
    assert reader("hier-document-qa")(write("squad.jsonl", json.dumps(row)))[0][0]["answer"] == ""


def test_training_on_categories_keeps_the_finder(run, write):
    rows = "".join(
        f"The {term} {n} was good,{name},positive\n"
        for n in range(4)
        for term, name in [("soup", "food"), ("bed", "room")]
    )
    path = write("topics.csv", f"text,category,label\n{rows}Bad soup,food,negative\n")
    hier_hf("train", "hag-moe", "--from", run, "--train", path, "--out", "out", *settings("data.validation_share=0"))
    config = package.load("out").model.config
    assert (config.find_aspects, config.category_names) == (True, ["food", "room"])


def test_adapter_is_calibrated_as_its_model_is(backbone):
    train("hag-moe/sample", backbone, "out", *settings("training.lora_rank=2", "data.validation_share=0.3"))
    temperatures = {
        json.loads(Path(one, "config.json").read_text())["score_temperature"] for one in ("out", "out/adapter")
    }
    assert len(temperatures - {1.0}) == len(temperatures) == 1


def test_starting_weights_are_kept_where_training_only_loses(run, monkeypatch):
    monkeypatch.setattr(baselines, "start_wins", lambda evaluation: True)
    done = hier_hf("train", "hag-moe/sample", "--from", run, "--out", "out", *settings("training.max_steps=3"))
    assert "the starting model are kept" in done.stderr
    before, after = (json_lines(hier_hf("predict", one, "sample:reviews_test.csv").stdout) for one in (run, "out"))
    assert after == before


def judged(now, before):
    evaluation, old = (Evaluation.of_classes(items_of(pairs), range(len(pairs)), "abc") for pairs in (now, before))
    evaluation.baselines[baselines.START] = old.scores
    baselines.warn_where_no_better(evaluation)
    return baselines.start_wins(evaluation), bool(evaluation.warnings)


def test_verdict_ignores_a_class_too_rare_to_score():
    common = [("a", "a"), ("b", "b")] * 20
    better, worse = [*common, ("a", "c")], [("b", "a")] * 3 + [*common[3:], ("c", "c")]
    assert judged(better, worse) == (False, False)
    assert judged([("b", "a")] * 10 + common[10:], common) == (True, True)


def test_few_right_answers_promise_nothing():
    def shares(count, finding=1.0):
        items = [replace(item, score=0.99) for item in items_of([("a", "a")] * count)]
        return [one["share"] for one in reliability(items, finding)["unchecked"]]

    assert (shares(30), shares(50), shares(100), shares(100, finding=0.55)) == ([0, 0], [1, 0], [1, 1], [])


def test_other_training_data_takes_the_recipes_test_set_and_terms_away():
    recipe = recipe_with("hag-moe/sample", {"data.train": "mine.csv", "card.data": "My reviews"})
    assert (recipe.data.test, recipe.card.data_license, recipe.card.data_credit) == (None, None, None)
    assert recipe.card.data == "My reviews"


def test_evaluating_on_other_labels_lists_both_sets(trained, write):
    path = documents(write, "other.jsonl", [("A letter.", "spam")])
    message = hier_hf("evaluate", trained("hier-document"), path, status=2).stderr
    assert all(word in message for word in ("none of the model's labels", "spam", "repair"))


def test_stock_trainer_is_refused_what_would_drop_the_auxiliary_losses(backbone):
    model, processor = start(package.HAGMoEModel, backbone)
    arguments = TrainingArguments("out", label_smoothing_factor=0.1, use_cpu=True, remove_unused_columns=False)
    with pytest.raises(InputError, match="auxiliary losses"):
        Trainer(model, arguments, processor, [{"text": "Good tea", "aspect": "tea", "label": "positive"}]).train()


def test_own_categories_may_come_with_reviews_that_have_only_implicit_opinions():
    task, config = TASKS["hag-moe"], package.HAGMoEConfig(find_aspects=True, find_opinions=True)
    opinion = {"text": "Too dear", "start": 0, "end": 8, "label": "negative", "category": "price"}
    records = [{"text": "Too dear", "implicit": [opinion]}, {"text": "Fine", "aspects": []}]
    rehearsed = task.rehearsed(records, config, lambda: lambda texts: [{"aspects": []}] * len(texts))
    assert rehearsed[0]["implicit"] == [opinion]


def test_own_categories_stay_where_the_starting_weights_are_kept(backbone, write, monkeypatch):
    monkeypatch.setattr(baselines, "start_wins", lambda evaluation: True)
    train("hag-moe/sample", backbone, "start", *settings(f"model.topic_encoder={backbone}", "model.find_opinions=true"))
    rows = "".join(
        f"The {term} {n} was good,The {term} {n} was good,{term},{name},praise\n"
        for n in range(4)
        for term, name in [("soup", "food"), ("bed", "room")]
    )
    sheet = write("sheet.csv", f"text,quote,aspect,category,kind\n{rows}Bad soup,Bad soup,soup,food,problem\n")
    done = hier_hf(
        "train", "hag-moe", "--from", "start", "--train", sheet, "--out", "out", *settings("training.max_steps=1")
    )
    assert "the starting model are kept" in done.stderr
    assert package.load("out").model.config.own_categories == ["food", "room"]
