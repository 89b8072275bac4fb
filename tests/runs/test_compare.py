"""The fairness check, pretraining, and what the report holds."""

import json
from unittest import mock

import pytest

from hier_hf.runs.recipe import SPLITS
from hier_hf.runs.recipe_files import load_recipe, packaged_recipes

from ..support import hier_hf, json_lines, settings

pytestmark = pytest.mark.slow

SHORT = settings("training.max_steps=2", "training.disable_tqdm=true", "data.max_train=12", "data.max_test=4")


def compare(recipe, backbone, out, *assignments, status=0):
    return hier_hf(
        "compare", recipe, "--backbone", backbone, "--out", out, *SHORT, *settings(*assignments), status=status
    )


def read_json(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            "variants.pretrained.training.learning_rate=0.5",
            'training.learning_rate (zero-shot "0.0001", pretrained "0.5")',
        ),
        ("variants.pretrained.model.window_tokens=32", "model.window_tokens"),
        ("variants.pretrained.training.learning_rates={head: 0.1}", "training.learning_rates"),
    ],
)
def test_undeclared_difference_stops_before_training(backbone, tmp_path, change, named):
    message = compare("hier-document/sample", backbone, tmp_path / "out", change, status=2).stderr
    assert "would not be fair" in message
    assert named in message
    assert not (tmp_path / "out").exists()


def test_another_backbone_does_not_declare_its_tokenizer_or_length(backbones, tmp_path):
    variants = f"variants={{a: null, b: {{backbone: {backbones('roberta')}}}}}"
    message = compare("hier-document/sample", backbones("bert"), tmp_path, variants, "may_differ=null", status=2).stderr
    assert "may_differ: [backbone, tokenizer, model.window_tokens]" in message


def test_variants_that_read_other_records_are_caught(backbone, write, tmp_path):
    rows = "".join(f"{chat},Turn {turn} of {chat}.\n" for chat in range(6) for turn in range(4))
    variants = "variants={a: null, b: {model: {labels_from_end: {late: 0.25, early: 1}}}}"
    data = [
        f"data.train={write('c.csv', 'conversation_id,text' + chr(10) + rows)}",
        "model.labels_from_end={late: 0.5, early: 1}",
    ]
    assert (
        "differ in data.train"
        in compare("hier-utterance", backbone, tmp_path / "out", variants, *data, status=2).stderr
    )


def test_pretrained_arm_is_reported_and_the_zero_shot_arm_refuses_it(backbone, tmp_path):
    report = compare(
        "hier-document/sample", backbone, tmp_path / "out", "variants.pretrained.training.warmup_steps=1"
    ).stdout
    assert all(
        part in report for part in ("zero-shot - pretrained", "## Fairness", "MD5", "sentence_level", "## Pretraining")
    )
    arms = [tmp_path / "out" / name / "seed-42" for name in ("zero-shot", "pretrained")]
    assert [read_json(arm / "config.json")["hierarchy_pretrained"] for arm in arms] == [False, True]
    assert read_json(arms[1] / "run.json")["pretraining"]["records"] == 11

    start = ["train", "hier-document/sample", "--from", arms[1] / "pretraining", *SHORT]
    assert (
        "hierarchy is pretrained"
        in hier_hf(*start, "--out", tmp_path / "no", *settings("model.zero_shot=true"), status=2).stderr
    )
    assert (
        "pretrained only" in hier_hf("predict", arms[1] / "pretraining", "sample:letters_test.jsonl", status=2).stderr
    )
    hier_hf(
        "train",
        "hier-document-qa/sample",
        "--from",
        arms[1],
        "--out",
        tmp_path / "qa",
        *SHORT,
        *settings("pretraining.max_steps=1"),
    )
    assert read_json(tmp_path / "qa" / "config.json")["architectures"] == ["HierDocumentForQuestionAnswering"]


def test_five_summarisers_give_one_report_with_baselines_and_samples(backbones, tmp_path):
    compare(
        "section-led/sample",
        backbones("bart"),
        tmp_path,
        "model.summary_tokens=6",
        f"metrics.bertscore={backbones('bert')}",
    )
    results, report = read_json(tmp_path / "results.json"), (tmp_path / "report.md").read_text()
    assert len(results["metrics"]["means"]) == 5
    assert list(results["metrics"]["differences"]["main - baseline"]) == [
        "rouge1",
        "rouge2",
        "rougeL",
        "rougeLsum",
        "bertscore",
    ]
    assert list(results["baselines"]) == ["first 1 sentences", "LexRank, 1 sentences"]
    assert (
        report.count("Where the variants differ most"),
        report.count("share of attention"),
        report.count("role head"),
    ) == (3, 5, 2)


@pytest.mark.parametrize(
    ("label", "problem", "metric", "kind"),
    [('"[""a"", ""{}""]"', [], "micro_f1", list), ("{}.5", settings("model.problem_type=regression"), "r2", float)],
)
def test_other_heads_train_and_predict(backbone, write, tmp_path, label, problem, metric, kind):
    path = write("d.csv", "text,label\n" + "".join(f"Letter {n}.,{label.format(n % 3)}\n" for n in range(20)))
    arguments = ["train", "hier-document", "--backbone", backbone, "--train", path, "--out", tmp_path / "out", *SHORT]
    if problem:
        assert "may be amounts or classes" in hier_hf(*arguments, status=2).stderr
    assert metric in hier_hf(*arguments, *problem).stdout
    assert {type(line["label"]) for line in json_lines(hier_hf("predict", tmp_path / "out", path).stdout)} == {kind}
    assert metric in json.loads(hier_hf("evaluate", tmp_path / "out", path, "--json").stdout)["metrics"]


@pytest.mark.parametrize("name", [name for name in packaged_recipes() if load_recipe(name).variants])
def test_every_packaged_variant_is_ready_to_train(name, backbone_for, tmp_path, monkeypatch):
    """All the checks come before the first variant trains, and so before this stand-in for training ends the run."""
    monkeypatch.setattr("hier_hf.runs.compare.train", mock.Mock(side_effect=OSError("ready")))
    architecture = load_recipe(name).architecture
    data = load_recipe(f"{architecture}/sample").data.test
    given = ["--backbone", backbone_for(architecture), "--train", data, "--validation", data, "--test", data]
    fitting = settings(
        "data.columns={}", "training.frozen_layers=0", *["model.layout=utterance"] * (architecture == "hier-utterance")
    )
    fitting += settings(*(f"data.max_{split}=2" for split in SPLITS if architecture == "section-led"))
    fitting += settings(*(f"data.sources.{source}=null" for source in load_recipe(name).data.sources))
    said = hier_hf("compare", name, "--out", tmp_path, *given, *fitting, status=2).stderr
    assert said.splitlines()[-1] == "Error: ready"


def test_fault_of_a_later_variant_shows_before_any_is_trained(backbone, tmp_path):
    variants = settings("variants={good: {}, bad: {training: {frozen_layers: 9}}}", "may_differ=null")
    said = hier_hf(
        "compare", "hag-moe/sample", "--backbone", backbone, "--out", tmp_path / "out", *variants, status=2
    ).stderr
    assert "variant bad: frozen_layers cannot be 9" in said
    assert not (tmp_path / "out").exists()


def test_variants_train_on_data_that_is_saved_once_and_checked(backbone_for, tmp_path):
    arguments = ["compare", "section-led/sample", "--backbone", backbone_for("section-led"), "--out", tmp_path, *SHORT]
    arguments += settings("variants={a: null, b: {model: {routing: false}}}", "model.summary_tokens=4")
    with mock.patch("hier_hf.runs.run.resolve_recipe", side_effect=AssertionError("a variant read the files again")):
        hier_hf(*arguments)
    known = read_json(tmp_path / "data/checksums.json")
    assert [read_json(tmp_path / name / "seed-42/run.json")["data"] for name in "ab"] == [known] * 2
    assert len(json_lines((tmp_path / "data/test.jsonl").read_text())) == known["test"]["records"] == 4

    saved = tmp_path / "data/train.jsonl"
    saved.write_text(saved.read_text().replace("Results", "Methods", 1))
    assert "train.jsonl has changed since it was saved" in hier_hf(*arguments, "--resume", status=2).stderr
