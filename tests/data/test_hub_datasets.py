"""A Hub data set id, through the real client, against a stand-in hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from hier_hf.data.locations import is_hub_id

from ..support import json_lines

COMMIT = "a" * 40
FILES = {
    "train.csv": b"text,span,label,ordinal\nGood tea,tea,positive,0\n",
    "test.csv": b"text,span,label,ordinal\nThis tea beats that tea,tea,negative,1\n",
}
LISTING = [{"type": "file", "path": name, "size": len(content), "oid": COMMIT} for name, content in FILES.items()]


class StandInHub(BaseHTTPRequestHandler):
    def answer(self):
        path = urlsplit(self.path).path
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = None
        if "/resolve/" in path:
            body = FILES.get(path.rpartition("/")[2])
        elif "/paths-info/" in path:
            body = json.dumps([entry for entry in LISTING if entry["path"] in asked]).encode()
        elif path.endswith((f"/tree/{COMMIT}", "/tree/main")):
            body = json.dumps(LISTING).encode()
        elif path.startswith("/api/datasets/cafe/reviews") and "/tree/" not in path:
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "cafe/reviews", "sha": COMMIT, "siblings": siblings}).encode()

        self.send_response(404 if body is None else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(body or b"")))
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        else:
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        """Keep the test's output quiet."""


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_hub_data_set_is_read_by_its_id_and_split(endpoint, tmp_path):
    environment = {
        "HF_ENDPOINT": endpoint,
        "HF_HOME": str(tmp_path),
        "HF_HUB_DISABLE_XET": "1",
        "NO_PROXY": "127.0.0.1",
    }
    environment |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "0"}
    # The client would also ask a second host, made up from the endpoint's name, for a Parquet export.
    code = "import datasets; datasets.config.USE_PARQUET_EXPORT = False; from hier_hf.cli import app; app()"
    command = [sys.executable, "-c", code, "convert", "hag-moe", "cafe/reviews:test"]
    done = subprocess.run(command, env=os.environ | environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    aspect = {"term": "tea", "start": 20, "end": 23, "label": "negative"}
    assert json_lines(done.stdout) == [{"text": "This tea beats that tea", "aspects": [aspect]}]


def test_mistyped_path_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    assert all(map(is_hub_id, ["cafe/reviews", "cafe/reviews:test", "cafe/reviews:english:train"]))
    assert not any(map(is_hub_id, ["data/reviews", "dtaa/reviews.csv", "reviews", "a/b/c"]))
