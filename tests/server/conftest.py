import threading
import time
from contextlib import ExitStack
from functools import cache

import pytest

from hier_hf.server.bodies import Limits
from hier_hf.tasks import TASKS

from ..subjects import Subject


@pytest.fixture(scope="package")
def subjects(backbone_for):
    """An architecture's pipeline, and records for it."""

    @cache
    def subject(name):
        made = Subject(TASKS[name], backbone_for(name))
        return made.decisive_pipeline(), made.records

    return subject


@pytest.fixture
def pipe(subjects):
    return subjects("hag-moe")[0]


@pytest.fixture
def serve():
    """Start a real server on loopback, and give its address."""
    uvicorn = pytest.importorskip("uvicorn")
    from hier_hf.server.app import build_app
    from hier_hf.server.command import listening

    with ExitStack() as stack:

        def start(pipes, token=None, **limits):
            app = build_app(pipes, Limits(**{"body_bytes": 100_000, "queue": 64, **limits}), token)
            listener = stack.enter_context(listening("127.0.0.1", 0))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield start


class Gate:
    """It notes the texts of each batch, and holds the model up until it is opened."""

    def __init__(self, encode):
        self.batches, self.opened, self._encode = [], threading.Event(), encode

    def __call__(self, records):
        self.batches.append([record["text"] for record in records])
        assert self.opened.wait(60)
        return self._encode(records)


@pytest.fixture
def gate(pipe, serve, monkeypatch):
    monkeypatch.setattr(pipe.processor, "encode", gate := Gate(pipe.processor.encode))
    yield gate
    gate.opened.set()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
