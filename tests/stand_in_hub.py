"""A stand-in for the Hub on loopback, with the routes that its real client needs to push and to pull."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from .card_rules import card_faults

OWNER, TOKEN = "org", "hf_standInToken0123456789"
_REPO = r"(?P<repo>[\w.-]+/[\w.-]+)"
_API = rf"/api/(?:model|dataset|space)s/{_REPO}"


@dataclass
class Repo:
    files: dict = field(default_factory=dict)
    private: bool = False
    commits: list = field(default_factory=list)
    hardware: str | None = None

    @property
    def sha(self):
        return hashlib.sha1(repr((id(self), self.commits)).encode()).hexdigest()


class Refusal(Exception):
    """A status, and the Hub's code for it."""


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        path, hub = unquote(urlsplit(self.path).path), self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(f"{self.command} {path}")
        fault = next((fault for fault in hub.faults if fault[0] in path), None)
        if fault is not None:
            hub.faults.remove(fault)
            if fault[1] == "drop":
                return
        self.extra_headers = {}
        try:
            if fault is not None:
                raise Refusal(fault[1], "Fault")
            status, content = 200, self.route(path)
        except Refusal as refusal:
            status, self.extra_headers["X-Error-Code"] = refusal.args
            content = {"error": f"Refused {self.headers.get('Authorization')}", "url": getattr(self, "repo_url", None)}
            content["errors"] = [{"message": refusal.args[1]}]
        if fault is not None and fault[2:]:
            self.extra_headers, content = fault[2], b"<html>Try again later</html>"
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **self.extra_headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self, path):
        routes = {
            "/api/whoami-v2": self.whoami,
            "/api/repos/create": self.create,
            "/api/validate-yaml": self.validate,
            "/blobs/(?P<oid>.*)": self.store_blob,
            f"{_API}/preupload/.*": self.preupload,
            f"{_API}/commit/.*": self.commit,
            f"{_API}/paths-info/.*": self.paths_info,
            f"{_API}/tree/[^/]*(?P<folder>.*)": self.tree,
            f"{_API}(?:/revision/.*)?": self.info,
            f"(?:/spaces)?/{_REPO}.git/info/lfs/objects/batch": self.blob_addresses,
            f"(?:/datasets)?/{_REPO}/resolve/[^/]*/(?P<name>.*)": self.resolve,
        }
        for pattern, serve in routes.items():
            if match := re.fullmatch(pattern, path):
                parts = match.groupdict()
                return serve(**parts | ({"repo": self.find(parts["repo"])} if "repo" in parts else {}))
        raise Refusal(404, "EntryNotFound")

    def find(self, name):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and TOKEN not in self.headers.get("Authorization", "")):
            raise Refusal(404, "RepoNotFound")
        self.repo_id, self.extra_headers["X-Repo-Commit"] = name, repo.sha
        return repo

    def require_writer(self):
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Unauthorized")
        if not self.repo_id.startswith(f"{OWNER}/"):
            raise Refusal(403, "Forbidden")

    def whoami(self):
        self.repo_id = f"{OWNER}/"
        self.require_writer()
        return {"name": OWNER, "auth": {"accessToken": {"displayName": "tests", "role": "write"}}}

    def create(self):
        asked = json.loads(self.body)
        self.repo_id = f"{asked.get('organization') or OWNER}/{asked['name']}"
        self.repo_url = f"{self.server.url}/{'spaces/' * (asked.get('type') == 'space')}{self.repo_id}"
        self.require_writer()
        if self.repo_id in self.server.repos:
            raise Refusal(409, "RepoExists")
        self.server.repos[self.repo_id] = Repo(private=asked.get("private") or asked.get("visibility") == "private")
        self.server.repos[self.repo_id].hardware = asked.get("hardware")
        return {"url": self.repo_url}

    def validate(self):
        if faults := card_faults(json.loads(self.body)["content"]):
            raise Refusal(400, f"{faults[0]} is not valid")
        return {}

    def preupload(self, repo):
        self.require_writer()
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".png", ".whl")) else "regular" for path in paths}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def blob_addresses(self, repo):
        blobs = json.loads(self.body)["objects"]
        return {
            "objects": [b | {"actions": {"upload": {"href": f"{self.server.url}/blobs/{b['oid']}"}}} for b in blobs]
        }

    def store_blob(self, oid):
        self.server.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
        return {}

    def commit(self, repo):
        self.require_writer()
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header":
                repo.commits.append(value["summary"])
            elif kind == "deletedFile":
                del repo.files[value["path"]]
            elif kind == "lfsFile":
                repo.files[value["path"]] = self.server.blobs[value["oid"]]
            else:
                repo.files[value["path"]] = base64.b64decode(value["content"])
        return {"commitUrl": f"{self.server.url}/{self.repo_id}/commit/{repo.sha}", "commitOid": repo.sha}

    def tree(self, repo, folder=""):
        inside = {name: content for name, content in repo.files.items() if name.startswith(folder.lstrip("/"))}
        if folder and not inside:
            raise Refusal(404, "EntryNotFound")
        return [{"type": "file", "path": name, "size": len(data), "oid": repo.sha} for name, data in inside.items()]

    def paths_info(self, repo):
        return [entry for entry in self.tree(repo) if entry["path"] in unquote(self.body.decode())]

    def info(self, repo):
        siblings = [{"rfilename": name} for name in repo.files]
        return {"id": self.repo_id, "sha": repo.sha, "private": bool(repo.private), "siblings": siblings}

    def resolve(self, repo, name):
        if name not in repo.files:
            raise Refusal(404, "EntryNotFound")
        self.extra_headers["ETag"] = f'"{hashlib.sha1(repo.files[name]).hexdigest()}"'
        return repo.files[name]

    def log_message(self, *_):
        """Keep the tests' output quiet."""


class StandInHub(ThreadingHTTPServer):
    """Each of `faults` is a part of a path and a status or "drop", and answers one request in place of its route.

    With headers as a third part, the answer is a page of HTML, as from a gateway.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.blobs, self.faults, self.requests = {}, {}, [], []


HUB = StandInHub()
