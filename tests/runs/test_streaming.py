"""Data that is never held whole, and going on past bad records."""

import json
import tracemalloc
from itertools import count, islice

import pytest

from hier_hf.data import record_sets
from hier_hf.data.record_sets import RecordStream
from hier_hf.runs.loading import load_model, make_pipeline
from hier_hf.runs.predict import PredictOptions, open_prediction, stream_results
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import read_splits

from ..support import hier_hf, json_lines, power_cut, reader, settings, train

pytestmark = pytest.mark.slow

STREAMING = settings("data.streaming=true", "training.train_sampling_strategy=random")
ROWS = "text,aspect,label\nGood tea,tea,pos\nBad tea,coffee,neg\nA, b,b,neg\nTea \u200b,\u200b,neg\nBad cake,cake,neg\n"


def test_first_result_needs_one_record_of_an_endless_input(run):
    taken = count()
    results = make_pipeline(*load_model(str(run)))({"id": number, "text": "Good tea"} for number in taken)
    assert (next(results)["id"], next(taken)) == (0, 1)
    assert [result["id"] for result in islice(results, 50)] == list(range(2, 52))


def test_memory_of_predict_does_not_grow_with_the_file(run, write, monkeypatch):
    monkeypatch.setattr("hier_hf.runs.predict.CHUNK_CHARACTERS", 20_000)
    monkeypatch.setattr("hier_hf.data.io.source._HEAD_BYTES", 4096)
    line = json.dumps({"id": "x" * 1000, "text": "Good tea", "aspects": ["tea"]}) + "\n"

    def peak(records):
        results = stream_results(open_prediction(str(run), write("many.jsonl", line * records), PredictOptions("cpu")))
        next(results)
        tracemalloc.start()
        assert sum(1 for _ in results) == records - 1
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1000) - peak(100) < 900 * len(line) / 2


def test_streamed_table_gives_each_conversation_as_it_ends(write):
    read, table = reader("hier-utterance"), "chat_id,text\n1,a\n1,b\n2,c\n"
    assert read(write("c.csv", table), streaming=True) == read(write("c.csv", table))
    with pytest.raises(ValueError, match='row 5: conversation "1" goes on after another began'):
        read(write("c.csv", table + "1,d\n"), streaming=True)


def test_stream_is_shuffled_within_blocks_anew_each_epoch(monkeypatch):
    monkeypatch.setattr(record_sets, "BLOCK_RECORDS", 10)
    stream = RecordStream(lambda: range(25), seed=1)
    first = list(stream)
    assert (len(stream), list(stream), sorted(first[10:20])) == (25, first, list(range(10, 20)))
    stream.set_epoch(1)
    assert list(stream) != first != sorted(first)


def test_streamed_splits_hold_the_same_records(monkeypatch):
    recipe = load_recipe("hag-moe/sample")
    held, streamed = read_splits(recipe), read_splits(recipe.with_settings({"data.streaming": True}))
    assert {name: part.describe() for name, part in streamed.items()} == {n: p.describe() for n, p in held.items()}
    monkeypatch.setattr(record_sets, "BLOCK_RECORDS", 30)
    train_texts, validation_texts, _ = (
        {record["text"] for record in part.records}
        for part in read_splits(recipe.with_settings({"data.streaming": True})).values()
    )
    assert len(validation_texts) < 5
    assert not train_texts & validation_texts


@pytest.mark.parametrize("architecture", ["hier-utterance", "hier-document-qa"])
def test_model_trains_on_a_stream(architecture, backbone_for, tmp_path):
    small = settings("data.max_train=16", "data.test=null", "training.eval_strategy=no", "data.validation_share=0.2")
    train(f"{architecture}/sample", backbone_for(architecture), tmp_path, *STREAMING, *small)
    assert json_lines((tmp_path / "logs" / "history.jsonl").read_text())[-1]["epoch"] == 2


def test_streamed_run_resumes_to_the_same_weights(backbone, tmp_path):
    given = [*STREAMING, *settings("data.max_train=60", "data.test=null", "training.eval_strategy=no")]
    given += settings("training.save_strategy=steps", "training.save_steps=1")
    train("hag-moe/sample", backbone, tmp_path / "plain", *given)
    with power_cut():
        train("hag-moe/sample", backbone, tmp_path / "broken", *given, status=2)
    train("hag-moe/sample", backbone, tmp_path / "broken", *given, "--resume")
    assert len({path.read_bytes() for path in tmp_path.glob("*/model.safetensors")}) == 1


def test_predict_writes_a_line_for_each_bad_record_too(run, write):
    path = write("r.csv", ROWS)
    assert "r.csv, row 3: aspect" in hier_hf("predict", run, path, status=2).stderr
    result = hier_hf("predict", run, path, "--skip-invalid")
    lines = json_lines(result.stdout)
    assert [line["aspects"][0]["term"] for line in lines[::4]] == ["tea", "cake"]
    assert [line["error"].removeprefix(path)[:8] for line in lines[1:4]] == [", row 3:", ", row 4:", ", row 5:"]
    assert "invalid records, skipped: 3" in result.stderr
    assert result.stderr.count("Skipped: ") == 3


def test_training_and_evaluation_skip_bad_records(backbone, write, tmp_path):
    path = write("r.csv", ROWS)
    said = train("hag-moe/sample", backbone, tmp_path / "out", "--train", path, "--validation", path, "--skip-invalid")
    assert "validation: 2 labelled items" in said.stdout
    assert json.loads(hier_hf("evaluate", tmp_path / "out", path, "--skip-invalid", "--json").stdout)["n"] == 2


@pytest.mark.parametrize(
    ("architecture", "files", "kept", "place"),
    [
        ("hag-moe", {"r.jsonl": '{"text": "a"\n{"text": "b"}\n{"text": "c"}\n'}, 2, "line 1: it is not valid JSON"),
        ("hag-moe", {"r.txt": "a b####[([0], [1], 'POS')]\nc####[(]\n"}, 1, "line 2: it must read"),
        ("hier-utterance", {"c.jsonl": '{"messages": [{"text": {}}]}\n{"messages": ["b"]}\n'}, 1, "line 1"),
        ("hier-document", {"a.txt": "Fine.", "b.txt": " ", "c.txt": b"\0\1\2" * 9}, 1, "c.txt: it holds NUL"),
        ("hier-document-qa", {"q.jsonl": '{"question": "a"}\n{"question": "a", "context": ["b"]}\n'}, 1, "line 1"),
        ("section-led", {"a.xml": "<article><body>", "b.md": "# Methods\n\nWe did."}, 1, "a.xml: the XML"),
    ],
)
def test_every_reader_goes_on_past_a_bad_record(write, tmp_path, architecture, files, kept, place):
    for name, content in files.items():
        write(f"data/{name}", content)
    hier_hf("convert", architecture, tmp_path / "data", status=2)
    result = hier_hf("convert", architecture, tmp_path / "data", "--skip-invalid")
    assert len(json_lines(result.stdout)) == kept
    assert place in result.stderr


def test_skipping_everything_is_an_error(write):
    said = hier_hf("convert", "hag-moe", write("r.csv", "wording,label\nGood,pos\n"), "--skip-invalid", status=2).stderr
    assert "there is no text column" in said
