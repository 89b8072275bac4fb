"""The demo in a browser and through its API."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard
from huggingface_hub.utils import httpx
from playwright.sync_api import expect

from hier_hf import HierUtteranceModel
from hier_hf.demo.app import TABS
from hier_hf.models.common.records import MULTI_LABEL
from hier_hf.runs.pool import MAX_CHARACTERS, MAX_RECORDS, MAX_UPLOAD_BYTES, PooledModel

from ..support import ROOT, hier_hf, json_lines, run_script, start

HOSTILE = "<img src=x onerror=alert(1)> ${7*7} {{value}} $a$"
TYPED = {
    "Aspects": f"Great screen {HOSTILE}",
    "Conversation": f"Ann: Hello\nBo: {HOSTILE}",
    "Threads": f"[10:00] <ann> Hello\n[10:01] <bo> {HOSTILE}",
    "Documents": f"The tap drips. {HOSTILE}",
    "Papers": f"{HOSTILE}\n\n1 Introduction\nWe ask what shade does.\n\n2 Results\nIt slows basil.",
}
FILES = {
    "Aspects": ("r.csv", "text;aspect\nCafé was good;Café\nBad tea;tea\n".encode("cp1252"), 2),
    "Conversation": ("c.csv", b"chat_id,speaker,text\n1,A,Hi\n1,B,Hello\n2,A,Bye\n", 2),
    "Threads": ("t.log", b"[10:00] <ann> Hello\r\n[10:01] <bo> ann: hi\r\n", 1),
    "Documents": ("d.md", "# Tap\n\nIt drips.".encode("utf-16"), 1),
    "Papers": ("p.tex", rb"\begin{document}\section{Methods}We grew basil.\end{document}", 1),
}
expect.set_options(timeout=60_000)


def ask_for_aspects(address, text, aspects):
    """The page and the download, as a client of its own gets them."""
    with httpx.Client(base_url=f"{address.rstrip('/')}/gradio_api/call/", timeout=120) as client:
        event = client.post("aspects", json={"data": [0, text, None, aspects]}).json()["event_id"]
        return json.loads(client.get(f"aspects/{event}").text.rpartition("\ndata: ")[2])


class Visitor:
    def __init__(self, page):
        self.page, self.alerts = page, []
        page.set_default_timeout(60_000)
        page.on("dialog", lambda dialog: (self.alerts.append(dialog.message), dialog.dismiss()))

    def open(self, title):
        self.page.get_by_role("tab", name=title).click()
        self.tab = self.page.locator(f"#{title.lower()}")
        self.results, self.text = self.tab.locator(".hh-results"), self.tab.locator("textarea").first

    def run(self):
        self.tab.get_by_role("button", name="Run").click()

    def download(self):
        with self.page.expect_download() as started:
            self.tab.get_by_text("Download the results").click()
        return json_lines(Path(started.value.path()).read_text())


@pytest.fixture(scope="module")
def visitor(browser, address):
    page = browser.new_page()
    page.goto(address)
    return Visitor(page)


@pytest.mark.parametrize("tab", TABS, ids=lambda tab: tab.title)
def test_tab_takes_an_example_typed_text_and_a_file(visitor, tab, write):
    visitor.open(tab.title)
    visitor.run()
    expect(visitor.tab.get_by_role("alert")).to_contain_text("there is nothing to read")

    visitor.tab.locator(".gallery-item").first.click()
    expect(visitor.text).to_have_value(tab.examples[0][0])
    visitor.run()
    expect(visitor.results).to_be_visible()

    visitor.text.fill(TYPED[tab.title])
    visitor.run()
    expect(visitor.results).to_contain_text(HOSTILE)
    assert (visitor.alerts, visitor.results.locator("img").count()) == ([], 0)

    name, content, records = FILES[tab.title]
    visitor.tab.locator("input[type=file]").set_input_files(write(name, content))
    expect(visitor.tab.locator(".file-preview")).to_be_visible()
    visitor.run()
    expect(visitor.results).not_to_contain_text(HOSTILE)
    expect(visitor.results.locator("section")).to_have_count(records)
    assert len(visitor.download()) == records


def test_slider_changes_the_history(visitor):
    visitor.open("Threads")
    visitor.tab.locator("input[type=range]").fill("500")
    visitor.run()
    expect(visitor.tab.locator(".hh-history")).to_contain_text("Hello")
    visitor.tab.locator("input[type=range]").click(position={"x": 0, "y": 2})
    expect(visitor.tab.locator(".hh-history")).to_contain_text("None fits")


def test_notice_stays_text(visitor):
    expect(visitor.page.locator(".hh-notice").first).to_have_text("Toy <b>models</b>")


def test_twenty_clients_each_get_their_own_answer(address, run):
    reviews = [f"The {'very ' * number}good item{number} arrived." for number in range(20)]

    def ask(number):
        _, download = ask_for_aspects(address, reviews[number], f"item{number}")
        return json_lines(httpx.get(download["value"]["url"], timeout=120).text)[0]["aspects"][0]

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


@pytest.mark.parametrize(
    ("text", "file", "message"),
    [
        ("a" * (MAX_CHARACTERS + 1), None, "Give a part of it"),
        ("", b"text\n" + b"Good tea\n" * (MAX_RECORDS + 1), "too much for the demo"),
        ("", b"text,aspect\nGood tea,coffee\n", ": r.csv, row 2: aspect &#34;coffee&#34; is not in the text"),
        ("", bytes(range(256)), "not text"),
    ],
    ids=["long", "many", "wrong", "binary"],
)
def test_bad_input_gives_a_message(run, write, text, file, message):
    page, results = TABS[0].answer(PooledModel(str(run), "cpu"), text, file and write("r.csv", file), "")
    assert message in page
    assert results is None


@pytest.mark.parametrize(
    ("layout", "threshold", "shown", "times"),
    [
        ("utterance", 0.0, "asks</mark>&nbsp;", 2),
        ("utterance", 1.0, "No label", 2),
        ("conversation", 0.0, "<h3>asks, thanks</h3>", 1),
        ("conversation", 1.0, "<h3>No label</h3>", 1),
    ],
)
def test_conversation_may_get_several_labels_or_none(backbone, tmp_path, layout, threshold, shown, times):
    labels = {"labels": ["asks", "thanks"], "label_thresholds": {"asks": threshold, "thanks": threshold}}
    for part in start(HierUtteranceModel, backbone, layout=layout, problem_type=MULTI_LABEL, num_layers=1, **labels):
        part.save_pretrained(tmp_path)
    page, _ = TABS[1].answer(PooledModel(str(tmp_path), "cpu"), "Ann: Hello\nBo: Hi", None, None)
    assert page.count(shown) == times


def test_question_is_answered_with_its_sentences(trained):
    model, (text, question) = PooledModel(str(trained("hier-document-qa")), "cpu"), TABS[3].examples[1]
    page, results = TABS[3].answer(model, text, None, question)
    assert page.count("<mark") == len(json_lines(results)[0]["supporting_facts"]) > 0
    assert "Type one" in TABS[3].answer(model, text, None, "")[0]


# As ZeroGPU does, it runs a marked function in a fork, and pickles what goes in and out.
ZERO_GPU = """
import multiprocessing, pathlib, pickle, sys
ORDER = "torch came first" if "torch" in sys.modules else "torch came later"
gradio_auto_wrap = lambda function: function

def GPU(function):
    def in_fork(*arguments):
        pathlib.Path("lent.txt").write_text(ORDER)
        ours, theirs = multiprocessing.Pipe()
        work = lambda: theirs.send(function(*pickle.loads(pickle.dumps(arguments))))
        multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
        return ours.recv() if ours.poll(60) else None
    return in_fork
"""


def test_space_runs_from_the_uploaded_files(run, hub, tmp_path):
    hier_hf("push", run, "org/aspects")
    run_script("publish_space.py", "org/space", "org/aspects", "--zero-gpu")
    assert hub.repos["org/space"].hardware == "zero-a10g"
    (tmp_path / "spaces.py").write_text(ZERO_GPU)
    for name, content in hub.repos["org/space"].files.items():
        (tmp_path / name).write_bytes(content)
    # The installed package must not stand in for the wheel, so the app says where its own came from.
    # It waits in os.read, since input() holds a lock on stdin that a fork would wait for without end.
    code = "import os, runpy, sys, gradio\ngradio.Blocks.block_thread = lambda page: "
    code += "(print(sys.modules['hier_hf'].__file__, flush=True), os.read(0, 1))\nrunpy.run_path('app.py')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as space:
        address, origin = space.stdout.readline().split()[-1], space.stdout.readline()
        page, _ = ask_for_aspects(address, "Good tea", "tea")
        space.communicate("\n")
    assert address.startswith("http://127.0.0.1:")
    assert not origin.startswith(str(ROOT))
    assert "Opinion words" in page
    assert (tmp_path / "lent.txt").read_text() == "torch came later"


def test_space_asks_for_what_the_package_needs():
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    listed = [line for line in (ROOT / "spaces" / "requirements.txt").read_text().splitlines() if line[0] != "#"]
    assert listed == project["dependencies"] + extras["gnn"] + extras["excel"] + extras["pdf"]
    card = SpaceCard.load(ROOT / "spaces" / "README.md").data
    assert f">={card.sdk_version.removesuffix('.0')}," in extras["demo"][0]
    assert len(card.short_description) <= 60
    assert card.python_version in ("3.12.12", "3.10.13")  # ZeroGPU has no others.


def test_model_without_a_tab_is_refused(run, monkeypatch):
    monkeypatch.setattr("hier_hf.demo.app.TABS", TABS[1:])
    assert "the demo has no tab for aspect-sentiment" in hier_hf("demo", run, status=2).stderr
