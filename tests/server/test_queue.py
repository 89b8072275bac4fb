"""Requests that come together."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from hier_hf.server import batching

from ..support import assert_same
from .client import answer_of, ask, metric, review, send
from .conftest import wait_until


def queued(url, gate, bodies):
    """A first request holds the model up, and the others wait behind it, in order."""
    connections = []
    for body in [{"inputs": review(-1)}, *bodies]:
        connections.append(send(url, body))
        wait_until(lambda: gate.batches and metric(url, "hier_hf_open_requests") == len(connections))
    return connections


def test_waiting_requests_with_the_same_parameters_make_one_batch(serve, pipe, gate):
    bodies = [{"inputs": review(number), "parameters": {"explain": number == 2}} for number in range(5)]
    _, *waiting = queued(serve({"reviews": pipe}), gate, bodies)
    gate.opened.set()
    results = [answer_of(one).body for one in waiting]
    assert list(map(len, gate.batches)) == [1, 4, 1]
    assert_same(results, [pipe(body["inputs"], **body["parameters"]) for body in bodies])


def test_bad_request_fails_alone_and_its_text_is_not_logged(serve, pipe, gate, monkeypatch, caplog):
    def postprocess(batch, **options):
        for example in batch["examples"]:
            if "secret" in example.record["text"]:
                raise RuntimeError(example.record["text"])
        return stock(batch, **options)

    stock, too_long = pipe.postprocess, {"text": "soup " * 200, "aspects": [("soup " * 199).strip()]}
    monkeypatch.setattr(pipe, "postprocess", postprocess)
    inputs = [review(0), review(1), too_long, "my secret", review(2)]
    _, *waiting = queued(url := serve({"reviews": pipe}), gate, [{"inputs": one} for one in inputs])
    assert ask(url, {"inputs": {"text": 3}}).status == 422
    with caplog.at_level(logging.DEBUG):
        gate.opened.set()
        answers = list(map(answer_of, waiting))
    assert [answer.status for answer in answers] == [200, 200, 422, 500, 200]
    assert "does not fit a window" in answers[2].body["error"]
    assert_same([answers[index].body for index in (0, 1, 4)], pipe([review(0), review(1), review(2)]))
    assert "RuntimeError" in caplog.text and "my secret" not in caplog.text


def test_full_queue_says_when_to_come_back(serve, pipe, gate):
    url = serve({"reviews": pipe}, queue=3)
    waiting = queued(url, gate, [{"inputs": "a"}] * 2)
    refused = ask(url, {"inputs": "b"})
    assert refused.status == 429 and int(refused.headers["Retry-After"]) >= 1
    assert ask(f"{url}/health").status == 200
    gate.opened.set()
    assert [answer_of(one).status for one in waiting] + [ask(url, {"inputs": "b"}).status] == [200] * 4


def test_work_is_dropped_when_its_client_goes(serve, pipe, gate):
    url = serve({"reviews": pipe})
    first, gone, staying = queued(url, gate, [{"inputs": "gone"}, {"inputs": "staying"}])
    for connection in (first, gone):
        connection.close()
    wait_until(lambda: metric(url, 'hier_hf_requests_total{model="reviews",status="499"}') == 2)
    gate.opened.set()
    assert answer_of(staying).status == 200
    assert gate.batches[1:] == [["staying"]]
    assert metric(url, "hier_hf_open_requests") == 0


def test_large_request_lets_others_pass_and_keeps_its_order(serve, pipe, gate):
    url = serve({"reviews": pipe})
    _, large, small = queued(url, gate, [{"inputs": list(map(review, range(400)))}, {"inputs": "small"}])
    gate.opened.set()
    assert [result["id"] for result in answer_of(large).body] == list(range(400))
    assert answer_of(small).status == 200
    assert "small" in gate.batches[2] and len(gate.batches) > 3


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.stress)])
def test_in_bursts_each_request_gets_its_own_answer_or_error(serve, pipe, count):
    url, expected = serve({"reviews": pipe}, queue=8), pipe(list(map(review, range(count))))

    def status_of(number):
        is_bad = number % 10 == 0
        answer = ask(url, {"inputs": review(number) | ({"aspects": [f"absent {number}"]} if is_bad else {})})
        assert answer.status in (429, 422 if is_bad else 200)
        if answer.status == 200:
            assert_same(answer.body, expected[number])
        assert answer.status != 422 or f'"absent {number}"' in answer.body["error"]
        return answer.status

    statuses = Counter()
    for first in range(0, count, 100):
        with ThreadPoolExecutor(32 if first % 200 else 4) as clients:
            statuses.update(clients.map(status_of, range(first, first + 100)))
    assert statuses[200] >= 0.45 * count and statuses[422] >= 0.05 * count
    assert metric(url, "hier_hf_requests_total") == count and metric(url, "hier_hf_open_requests") == 0


def test_clients_that_were_answered_together_are_waited_for(serve, pipe, gate, monkeypatch):
    monkeypatch.setattr(batching, "_WAITING_SHARE", 1e6)
    monkeypatch.setattr(batching, "_LONGEST_WAIT", 30)
    first, second = queued(url := serve({"reviews": pipe}), gate, [{"inputs": "a"}])
    gate.opened.set()
    assert answer_of(first).status == 200
    assert [ask(url, {"inputs": "b"}).status, answer_of(second).status] == [200, 200]
    assert gate.batches[1:] == [["a", "b"]]
