"""Plain HTTP, with nothing between the test and the bytes."""

import json
import socket
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


def send(url, body=None, headers=None):
    """GET, or with a body POST. The connection is left open, for `answer_of` to read or for the test to close."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    content = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", urlsplit(url).path or "/", content, headers or {})
    return connection


def answer_of(connection):
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    is_json = response.headers["content-type"] == "application/json"
    return Answer(response.status, json.loads(text) if is_json else text, response.headers)


def ask(url, body=None, headers=None):
    return answer_of(send(url, body, headers))


def metric(url, name):
    """The sum of the lines that start with `name`."""
    return sum(
        float(line.rpartition(" ")[2]) for line in ask(f"{url}/metrics").body.splitlines() if line.startswith(name)
    )


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def review(number):
    return {"id": number, "text": f"Soup {number} was cold.", "aspects": ["cold"]}
