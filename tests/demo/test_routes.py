"""The demo as a program reaches it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub.utils import httpx

from hier_hf.demo.app import TABS, build
from hier_hf.demo.uploads import MAX_UPLOAD_BYTES
from hier_hf.pretrained.catalogue import ready_made_models
from hier_hf.runs.pool import PooledModel

from ..support import ROOT, hier_hf, json_lines
from .visitor import call_route


def results_of(address, name, *data):
    _, download = call_route(address, name, *data)
    return json_lines(httpx.get(download["value"]["url"], timeout=120).text)


@pytest.mark.parametrize(
    ("name", "data", "key"),
    [
        ("aspects", [0, "Good tea", None, "tea"], "aspects"),
        ("conversation", [0, "Ann: Hello\nBo: Hi", None], "attention"),
        ("threads", [0, "Ann: Hello\nBo: Hi", None, 30], "context"),
        ("documents", [0, "The tap drips.", None, "Is it used?"], "sentences"),
        ("documents", [1, "The tap drips.", None, "What drips?"], "answer"),
        ("papers", [0, "1 Introduction\nWe ask.", None], "summary_text"),
    ],
)
def test_route_takes_a_model_a_text_a_file_and_a_setting(address, name, data, key):
    [result] = results_of(address, name, *data)
    assert key in result


def test_route_reads_a_file_in_place_of_the_text(address):
    [path] = httpx.post(f"{address}/gradio_api/upload", files={"files": ("r.txt", b"Good tea\nBad tea\n")}).json()
    upload = {"path": path, "meta": {"_type": "gradio.FileData"}}
    assert len(results_of(address, "aspects", 0, "One review", upload, "")) == 2


def test_twenty_clients_each_get_their_own_answer(address, run):
    reviews = [f"The {'very ' * number}good item{number} arrived." for number in range(20)]

    def ask(number):
        return results_of(address, "aspects", 0, reviews[number], None, f"item{number}")[0]["aspects"][0]

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(ask, range(20)))
    with PooledModel(str(run), "cpu").borrowed() as pipe:
        expected = [pipe({"text": text, "aspects": [f"item{n}"]})["aspects"][0] for n, text in enumerate(reviews)]
    assert [(a["term"], a["score"]) for a in answers] == [(e["term"], pytest.approx(e["score"])) for e in expected]


def test_no_file_is_served_but_results_and_uploads_are_limited(address, run, write):
    for path in (write("private.txt", "mine"), run / "config.json", ROOT / "README.md"):
        assert httpx.get(f"{address}/gradio_api/file={path}").status_code == 403
    for size, status in [(100, 200), (MAX_UPLOAD_BYTES + 1, 413)]:
        assert httpx.post(f"{address}/gradio_api/upload", files={"files": ("a.txt", b"a" * size)}).status_code == status


def test_without_names_every_ready_made_model_is_served_and_none_is_loaded_yet(monkeypatch):
    monkeypatch.setattr("hier_hf.runs.pool.load_pipeline", None)
    parts = build([]).get_config_file()["components"]
    assert [part["props"]["label"] for part in parts if part["type"] == "tabitem"] == [tab.title for tab in TABS]
    offered = {name for part in parts if part["props"].get("label") == "Model" for name, _ in part["props"]["choices"]}
    assert offered == set(ready_made_models())


def test_model_without_a_tab_is_refused(run, monkeypatch):
    monkeypatch.setattr("hier_hf.demo.app.TABS", TABS[1:])
    assert "the demo has no tab for aspect-sentiment" in hier_hf("demo", run, status=2).stderr
