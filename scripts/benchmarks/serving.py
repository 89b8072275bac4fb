"""The server against a plain route, and under more load than it takes."""

import json
import re
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import hier_hf

from .reviews import MAMS
from .timing import race, records

_OURS = "import sys, _hier_hf_launcher as launcher; sys.argv[1:1] = 'serve hag-moe --port 0'.split(); launcher.main()"
# A pipeline cannot be shared between threads, so the route takes the requests one at a time.
_PLAIN = """
import sys, fastapi, uvicorn, hier_hf
from hier_hf.server.command import listening

pipe, app, listener = hier_hf.load("hag-moe", "cpu", sys.argv[-1]), fastapi.FastAPI(), listening("127.0.0.1", 0)

@app.post("/")
async def predict(body: dict):
    return pipe(body["inputs"])

print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
"""


@contextmanager
def _server(code: str, *options: str) -> Iterator[tuple[str, int]]:
    """Its host with the port, and the id of its process."""
    with subprocess.Popen([sys.executable, "-c", code, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline())[0], process.pid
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
    """The ready-made hag-moe on 256 raw sentences of MAMS test, from 16 clients that each send one at a time."""
    texts = [review["text"] for review in records("hag-moe", MAMS)][:256]

    for backend in ("torch", "onnx-int8"):
        pipe = hier_hf.load("hag-moe", "cpu", backend)
        with _server(_OURS, "--backend", backend) as (ours, _), _server(_PLAIN, backend) as (plain, _):
            contenders = {
                "our server": partial(_all_answered, ours),
                "a plain route": partial(_all_answered, plain),
                "the pipeline on the whole list": pipe,
            }
            for warm_up in contenders.values():
                warm_up(texts[:16])
            race(backend, {name: partial(run, texts) for name, run in contenders.items()})


def _all_answered(host: str, texts: Sequence[str]) -> None:
    assert {status for status, _ in _ask(host, texts, 16)} == {200}


def server_under_load() -> None:
    """10,000 requests in int8, a tenth of them bad. Of each 1,000, 200 come 100 at a time, to a queue of 32."""
    texts = [review["text"] for review in records("hag-moe", MAMS)]
    expected, outcomes = hier_hf.load("hag-moe", backend="onnx-int8")(texts), Counter[str]()

    def request(number: int) -> dict[str, Any]:
        wrong = {"aspects": [f"absent {number}"]} if number % 10 == 0 else {}
        return {"id": number, "text": texts[number % len(texts)], **wrong}

    def is_own(number: int, status: int, body: Any) -> bool:
        if status == 429:
            return "queue is full" in body["error"]
        if number % 10 == 0:
            return status == 422 and f'"absent {number}"' in body["error"]
        return status == 200 and body["id"] == number and _labels(body) == _labels(expected[number % len(texts)])

    with _server(_OURS, "--backend", "onnx-int8", "--max-queue", "32") as (host, process_id):
        for first in range(0, 10_000, 1000):
            for numbers, clients in ((range(first, first + 800), 16), (range(first + 800, first + 1000), 100)):
                for number, answer in zip(numbers, _ask(host, list(map(request, numbers)), clients), strict=True):
                    outcomes[f"{answer[0]}, {'its own' if is_own(number, *answer) else 'WRONG'}"] += 1
            megabytes = 1024e-6 * int(
                re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())[0]
            )
            print(f"  after {first + 1000:,} requests: {megabytes:,.0f} MB besides files; {dict(outcomes)}")


def _labels(result: dict[str, Any]) -> list[tuple[str, str]]:
    return [(aspect["term"], aspect["label"]) for aspect in result["aspects"]]
