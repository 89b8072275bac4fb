"""The server against its own pipeline."""

import json
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from typing import Any

import hier_hf

from .reviews import MAMS
from .timing import race, records

_OURS = "import sys, _hier_hf_launcher as launcher; sys.argv[1:1] = 'serve hag-moe --port 0'.split(); launcher.main()"


@contextmanager
def _server(code: str, *options: str) -> Iterator[str]:
    """Its host with the port."""
    with subprocess.Popen([sys.executable, "-c", code, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


def _ask(host: str, inputs: Sequence[Any], clients: int) -> list[tuple[int, Any]]:
    """The status and the body of each answer. Each client keeps its connection, and asks again when it is answered."""
    own = threading.local()

    def post(one: Any) -> tuple[int, Any]:
        own.connection = getattr(own, "connection", None) or HTTPConnection(host)
        own.connection.request("POST", "/", json.dumps({"inputs": one}).encode(), {"Content-Type": "application/json"})
        response = own.connection.getresponse()
        return response.status, json.loads(response.read())

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(post, inputs))


def server() -> None:
    """The ready-made hag-moe on 192 raw sentences of MAMS test, from 16 clients that each send one at a time."""
    texts = [review["text"] for review in records("hag-moe", MAMS)][:192]

    for backend in ("torch", "onnx-int8"):
        pipe = hier_hf.load("hag-moe", "cpu", backend)
        with _server(_OURS, "--backend", backend) as host:
            contenders = {"the pipeline on the whole list": pipe, "the server": partial(_all_answered, host)}
            for warm_up in contenders.values():
                warm_up(texts[:16])
            race(backend, {name: partial(run, texts) for name, run in contenders.items()}, rounds=7)


def _all_answered(host: str, texts: Sequence[str]) -> None:
    assert {status for status, _ in _ask(host, texts, 16)} == {200}
