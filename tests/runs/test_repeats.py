"""Repeated texts are computed once, and a long job names the faster back end once."""

import hier_hf
from hier_hf.runs import notices


def texts_encoded(pipe, monkeypatch):
    seen, encode = [], pipe.processor.encode
    monkeypatch.setattr(pipe.processor, "encode", lambda some: seen.extend(one["text"] for one in some) or encode(some))
    return seen


def test_pipeline_gives_each_repeat_its_own_id_and_its_own_copy(trained, monkeypatch):
    pipe = hier_hf.load(trained("hier-document"))
    seen = texts_encoded(pipe, monkeypatch)
    first, _, second = pipe(
        [{"id": name, "text": text} for name, text in zip("abc", ["tea", "cake", "tea"], strict=True)]
    )
    assert (seen, first | {"id": "c"}) == (["tea", "cake"], second)
    assert first["scores"] is not second["scores"]


def test_repeats_are_known_across_the_chunks_of_a_long_job(trained, monkeypatch):
    pipe = hier_hf.load(trained("hier-document"))
    seen = texts_encoded(pipe, monkeypatch)
    monkeypatch.setattr("hier_hf.runs.predict.CHUNK_CHARACTERS", 300)
    table = hier_hf.predict(pipe, ["tea", "cake"] * 20)
    assert (seen, len(table), table["score"].nunique()) == (["tea", "cake"], 40, 2)


def test_long_job_names_the_faster_back_end_once(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(notices.time, "monotonic", lambda: now[0])
    for seconds_for_ten, times in [(1, 0), (7, 1)]:
        progress = notices.Progress(100, faster="onnx-int8")
        for _ in range(10):
            now[0] += seconds_for_ten
            progress.advance(10)
        assert capsys.readouterr().err.count("--backend onnx-int8") == times
