import json

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers import AutoModel

from hier_hf import HierUtteranceConfig
from hier_hf.data.io.reading import ReadContext
from hier_hf.models.hier_utterance.processing_hier_utterance import target_labels
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import read_splits
from hier_hf.tasks import TASKS

from ..support import hier_hf, json_lines, settings

TASK = TASKS["hier-utterance"]
QUICK = settings(
    "training.max_steps=3", "model.num_layers=1", "model.feedforward_width=16", "training.disable_tqdm=true"
)
# Model-written, in the shape of a cockpit voice recorder table.
CALLS = ["Flaps fifteen.", "Gear down.", "Speed checked.", "We are a little low.", "Going around.", "Pull up!"]
COCKPIT = "case_id,speaker,message\n" + "".join(
    f"{case},{'CA' if turn % 2 else 'FO'},Flight {case} turn {turn}. {CALLS[turn * 6 // length]}\n"
    for case, length in enumerate(range(30, 50, 2))
    for turn in range(length)
)


def conversation(*labels, **fields):
    return {"messages": [{"text": str(turn), "label": label} for turn, label in enumerate(labels)], **fields}


@pytest.mark.parametrize(
    ("records", "given", "expected"),
    [
        ([conversation("a", "b")], {}, {"layout": "utterance", "labels": ["a", "b"]}),
        ([conversation("a", "a"), conversation("b")], {}, {"layout": "conversation", "labels": ["a", "b"]}),
        ([conversation("a", "b", label="c")], {}, {"layout": "conversation", "labels": ["c"]}),
        ([conversation("a", "b", label="c")], {"layout": "window"}, {"layout": "window", "labels": ["a", "b"]}),
        (
            [conversation(["a", "b"], [], ["c"])],
            {},
            {"layout": "utterance", "labels": ["a", "b", "c"], "problem_type": "multi_label_classification"},
        ),
    ],
)
def test_layout_and_labels_follow_the_data(records, given, expected):
    assert TASK.settings_from(records, given) == {
        "problem_type": None,
        "outcomes": [],
        "outcome_temperature": 1.0,
        **expected,
    }


@pytest.mark.parametrize("layout", ["utterance", "window"])
@pytest.mark.parametrize("turns", [1, 10, 26, 31, 47, 3000])
def test_training_pieces_are_bounded_and_hold_every_target_once(layout, turns):
    config, whole = HierUtteranceConfig(layout=layout, context_turns=25), conversation(*map(str, range(turns)))
    pieces = TASK.training_records([whole], ReadContext(), config)
    assert max(len(piece["messages"]) for piece in pieces) <= 25
    assert [label for piece in pieces for label in target_labels(piece, layout, 10, 5)] == target_labels(
        whole, layout, 10, 5
    )


def test_no_conversation_has_windows_on_both_sides_of_the_held_out_share(write):
    recipe = load_recipe("hier-utterance/cvr").with_settings({"data.train": write("cvr.csv", COCKPIT)})
    splits, config = read_splits(recipe), HierUtteranceConfig(**recipe.model)
    pieces = TASK.training_records(splits["train"].records, ReadContext(), config)
    trained, held = (
        {message["text"].split(" turn")[0] for record in records for message in record["messages"]}
        for records in (pieces, splits["validation"].records)
    )
    assert (len(trained), len(held), trained & held) == (9, 1, set())


def test_cvr_recipe_trains_on_a_table_without_labels(backbone, write, tmp_path):
    table, out = write("cvr.csv", COCKPIT), tmp_path / "out"
    hier_hf("train", "hier-utterance/cvr", "--backbone", backbone, "--train", table, "--out", out, *QUICK)
    config = AutoModel.from_pretrained(out).config
    assert config.labels == ["critical", "early_warning", "elevated", "normal"]
    assert config.class_weights["elevated"] > 1 > config.class_weights["normal"]
    windows = json_lines(hier_hf("predict", out, table).stdout)[0]["windows"]
    assert [(window["start"], window["end"]) for window in windows] == [
        (start, start + 10) for start in range(0, 21, 5)
    ]


def test_odd_labels_and_classes_that_validation_lacks_show_rightly_in_the_card(backbone, write, tmp_path):
    labels = ['fo_o_fw_"_by_bc', "%", "^2", "$\\x$", "<b>*x*", "only_in_train"]
    for name, count in [("train/1.txt", 6), ("train/2.txt", 6), ("val/3.txt", 5)]:
        write(name, "".join(f"A|{name} turn {turn}|{label}\n" for turn, label in enumerate(labels[:count])))
    data = ["--train", tmp_path / "train", "--validation", tmp_path / "val"]
    printed = hier_hf(
        "train", "hier-utterance", "--backbone", backbone, *data, "--out", tmp_path / "out", *QUICK
    ).stdout
    assert "5 labelled items" in printed
    assert AutoModel.from_pretrained(tmp_path / "out").config.labels == sorted(labels)

    tokens = MarkdownIt("commonmark").enable("table").parse(ModelCard.load(tmp_path / "out" / "README.md").text)
    texts = [part.content for token in tokens for part in token.children or [] if part.type == "text"]
    assert set(labels[:5]) <= set(texts)
    assert f"Its labels: {', '.join(sorted(labels))}." in texts


def test_labels_that_do_not_fit_the_layout_are_refused(backbone, tmp_path):
    arguments = ["--backbone", backbone, "--out", tmp_path / "out", *settings("model.layout=conversation")]
    assert (
        'do not fit the layout "conversation"' in hier_hf("train", "hier-utterance/sample", *arguments, status=2).stderr
    )


@pytest.mark.slow
def test_compare_reports_all_four_by_length_with_a_picture_of_the_attention(backbone, tmp_path):
    hier_hf("compare", "hier-utterance/sample", "--backbone", backbone, "--out", tmp_path, *QUICK)
    results = json.loads((tmp_path / "results.json").read_text())
    for part in ("metrics", "accuracy by length"):
        assert list(results[part]["means"]) == ["transformer", "lstm", "encoder", "ensemble"]
    assert "plots/transformer_attention.png" in (tmp_path / "report.md").read_text()
    assert [path.name for path in tmp_path.glob("plots/*attention.png")] == ["transformer_attention.png"]
    assert not list(tmp_path.glob("*/seed-1/plots/*attention.png"))
