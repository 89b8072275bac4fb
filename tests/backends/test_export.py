"""`--backend` and `export`, over every architecture."""

import json
import shutil
import sys

import pytest
import torch

import hier_hf as package
from hier_hf import InputError, load
from hier_hf.backends import stock_encoders
from hier_hf.runs.export import BackendComparison, compare_backends
from hier_hf.tasks import TASKS

from ..backbones import SAMPLES
from ..subjects import Subject
from ..support import assert_same, hier_hf, json_lines

pytestmark = pytest.mark.slow

pytest.importorskip("onnxruntime")

REVIEWS = SAMPLES / "reviews_test.csv"
TEXT = {"text": "The soup was cold.", "aspects": ["soup"]}


@pytest.fixture(scope="module")
def subject(backbone):
    return Subject(TASKS["hag-moe"], backbone)


@pytest.fixture(scope="module")
def exported(subject, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    subject.decisive_pipeline().save_pretrained(folder / "model")
    (folder / "model" / "README.md").write_text("---\nlicense: mit\n---\nThe card.")
    (folder / "model" / "notes.txt").write_text("Private.")
    return folder / "out", hier_hf("export", folder / "model", "--out", folder / "out", "--data", REVIEWS)


@pytest.fixture
def nothing_is_exported(monkeypatch, tmp_path):
    monkeypatch.setattr("hier_hf.backends.onnx_encoder.cached_assets_path", lambda *names: tmp_path)
    monkeypatch.setattr("hier_hf.backends.onnx_export.export_graph", None)


@pytest.mark.parametrize("name", TASKS)
def test_every_architecture_runs_on_onnx_or_says_why_not(name, backbone_for, tmp_path):
    subject = Subject(TASKS[name], backbone_for(name))
    (pipe := subject.decisive_pipeline()).save_pretrained(tmp_path)
    if not any(stock_encoders(pipe.model)):
        with pytest.raises(InputError, match=r"onnx has nothing to run, since .*Use the back end torch"):
            load(tmp_path, backend="onnx")
        return
    fast = load(tmp_path, backend="onnx")
    for encoder in stock_encoders(fast.model):
        encoder.forward = None
    assert_same(fast(subject.records, explain=True), pipe(subject.records, explain=True), 1e-3)


def test_export_reports_its_check_and_leaves_an_ordinary_model(exported):
    out, printed = exported
    check = json.loads((out / "onnx" / "check.json").read_text())
    assert check["items"] == len(package.predict(out, REVIEWS).dropna(subset="aspect"))
    assert f"{check['agreeing']} of {check['items']} decisions" in printed.stdout
    assert f"{check['speed_up']:.2f} times" in printed.stdout
    assert (out / "README.md").read_text().endswith("The card.") and not (out / "notes.txt").exists()
    assert load(out)(TEXT, explain=True) == load(out.with_name("model"))(TEXT, explain=True)
    assert b".py" not in b"".join(onnx.read_bytes()[:5000] for onnx in out.glob("onnx/*.onnx"))


def test_commands_use_the_exported_graph_only_when_asked(exported, nothing_is_exported):
    out, _ = exported
    plain, fast = (
        json_lines(hier_hf("predict", out, REVIEWS, *how).stdout) for how in ([], ["--backend", "onnx-int8"])
    )
    scores = [[aspect["scores"] for result in results for aspect in result["aspects"]] for results in (plain, fast)]
    assert scores[0] != scores[1]
    assert_same(*scores, 0.3)
    assert "accuracy" in hier_hf("evaluate", out, REVIEWS, "--backend", "onnx-int8").stdout
    table = package.predict(out, REVIEWS, backend="onnx-int8")
    assert sorted(table["score"].dropna()) == pytest.approx(sorted(max(one.values()) for one in scores[1]), abs=1e-5)


def test_pushed_graph_is_fetched_from_the_hub(exported, hub, nothing_is_exported):
    hier_hf("push", exported[0], "org/fast")
    assert load("org/fast", backend="onnx-int8")(TEXT) == load(exported[0], backend="onnx-int8")(TEXT)


def test_graph_of_other_weights_is_not_used(exported, tmp_path, nothing_is_exported):
    pipe = load(shutil.copytree(exported[0], tmp_path / "changed"))
    with torch.no_grad():
        pipe.model.backbone.encoder.layer[1].output.dense.bias[0] += 1
    pipe.save_pretrained(tmp_path / "changed")
    with pytest.raises(TypeError, match="not callable"):  # It tries to export.
        load(tmp_path / "changed", backend="onnx-int8")


def test_damaged_graph_is_named(exported, tmp_path):
    [graph] = shutil.copytree(exported[0], tmp_path / "damaged").glob("onnx/*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    with pytest.raises(InputError, match=f"{graph.name} could not be opened. Delete it"):
        load(tmp_path / "damaged", backend="onnx-int8")


def test_check_counts_the_decisions_that_differ(subject, exported):
    plain, other = load(exported[0]), load(exported[0])
    other.model.config.label_biases = {"neutral": 100.0}
    labels = [aspect["label"] for result in plain(subject.records) for aspect in result["aspects"]]
    check = compare_backends(subject.task, plain, other, subject.records, "onnx")
    assert (check.items, check.agreeing) == (len(labels), labels.count("neutral"))
    assert check.agreeing < check.items


@pytest.mark.parametrize(
    ("items", "agreeing", "speed_up", "words"),
    [
        (100, 99, 2, []),
        (100, 97, 2, ["Fewer than 98%"]),
        (100, 99, 1.1, ["gains little"]),
        (0, 0, 2, ["found nothing"]),
    ],
)
def test_check_warns_where_agreement_or_speed_is_poor(items, agreeing, speed_up, words):
    warnings = BackendComparison("onnx-int8", 10, items, agreeing, 0.0, speed_up).warnings()
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


def test_mistakes_are_refused_before_any_work(exported, tmp_path, monkeypatch):
    out, new = exported[0], tmp_path / "new"
    assert "no back end" in hier_hf("export", out, "--out", new, "--backend", "int8-onnx", status=2).stderr
    assert "is not empty" in hier_hf("export", out, "--out", out, status=2).stderr
    assert "CPU only" in hier_hf("predict", out, REVIEWS, "--backend", "onnx", "--device", "cuda", status=2).stderr
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in hier_hf("export", out, "--out", new, status=2).stderr
    assert not new.exists()


def test_export_for_torch_is_a_plain_copy(exported, tmp_path):
    hier_hf("export", exported[0], "--out", tmp_path, "--backend", "torch")
    assert not (tmp_path / "onnx").exists()
    assert load(tmp_path)(TEXT) == load(exported[0])(TEXT)
