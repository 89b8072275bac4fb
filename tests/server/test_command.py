"""`hier-hf serve`, from its start to its end."""

import multiprocessing
import re
import signal
import socket
import sys

import pytest

from hier_hf.cli import app
from hier_hf.models.hag_moe.processing_hag_moe import HAGMoEProcessor

from ..support import assert_same, hier_hf
from .client import answer_of, ask, is_listening, metric, review, send
from .conftest import wait_until

pytest.importorskip("uvicorn")


@pytest.fixture
def folder(pipe, tmp_path):
    pipe.save_pretrained(tmp_path / "reviews")
    return tmp_path / "reviews"


def test_sigterm_lets_open_requests_finish_and_no_text_is_printed(pipe, folder, tmp_path):
    context, printed = multiprocessing.get_context("fork"), tmp_path / "printed.txt"
    may_answer, stock = context.Event(), HAGMoEProcessor.encode

    def run():
        sys.stdout = sys.stderr = printed.open("w", buffering=1)
        HAGMoEProcessor.encode = lambda *arguments: may_answer.wait(60) and stock(*arguments)
        app(["serve", str(folder), "--port", "0"])

    (server := context.Process(target=run)).start()
    try:
        wait_until(lambda: printed.exists() and "/models/reviews" in printed.read_text())
        url = re.search(r"http://127\.0\.0\.1:\d+", printed.read_text())[0]
        assert ask(f"{url}/models/Soup", {"inputs": review(0)}).status == 404
        waiting = [send(url, {"inputs": review(number)}) for number in range(3)]
        wait_until(lambda: metric(url, "hier_hf_open_requests") == 3)
        server.terminate()
        wait_until(lambda: not is_listening(url))
        may_answer.set()
        assert_same([answer_of(one).body for one in waiting], pipe(list(map(review, range(3)))))
        server.join(60)
    finally:
        server.kill()
    assert server.exitcode == -signal.SIGTERM
    assert printed.read_text() == f"reviews is at {url}/models/reviews\n"


def test_mistakes_are_told_before_it_listens(pipe, folder, tmp_path):
    pipe.save_pretrained(tmp_path / "other" / "reviews")
    assert "both be served" in hier_hf("serve", folder, tmp_path / "other" / "reviews", status=2).stderr
    assert "token is empty" in hier_hf("serve", folder, "--token", " ", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in hier_hf("serve", folder, "--port", taken.getsockname()[1], status=2).stderr


def test_among_several_models_a_summariser_stays_on_torch(subjects, folder, tmp_path, caplog):
    pytest.importorskip("onnxruntime")
    from hier_hf.backends import graphs_in_use
    from hier_hf.server.command import load_served

    subjects("section-led")[0].save_pretrained(tmp_path / "papers")
    pipes = load_served([str(folder), str(tmp_path / "papers")], None, "onnx-int8")
    assert {name: len(graphs_in_use(pipe.model)) for name, pipe in pipes.items()} == {"reviews": 1, "papers": 0}
    assert "papers stays on torch" in caplog.text
    assert "decodes a token at a time" in hier_hf("serve", tmp_path / "papers", "--backend", "onnx", status=2).stderr
