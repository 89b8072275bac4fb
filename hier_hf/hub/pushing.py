"""Which files of a model's folder make its Hub repository, and sending them in one commit."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Any, TypeVar

import tenacity
import yaml
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers, validate_repo_id

from ..models.common.errors import InputError, quoted
from ..models.common.saving import source_files

# Only what is named here is published, so nothing else that lies in the folder can be by mistake.
WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors.index.json")
PLOTS = "plots/*.png"
_REQUIRED = ("config.json", "processor_config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = ("generation_config.json", "README.md", "LICENSE", "recipe.yaml", "run.json", "metrics.json", PLOTS)
_FOR_SERVING = ("handler.py", "requirements.txt", "onnx/encoder-*.onnx", "onnx/check.json")
_PATH_SETTING = re.compile(r"_name_or_path|base_name|backbone|train|validation|test|bertscore|factuality|\w+_dir")

# The content of each file, by its path in the repository.
Files = dict[str, Path | bytes]

logger = logging.getLogger("hier_hf")

Result = TypeVar("Result")

_HTTPError: Any = HfHubHTTPError.__bases__[0]  # Which HTTP library it is from depends on the version of the client.
_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."
# The Hub counts most requests in windows of five minutes. A longer wait than this is left to the user.
_LONGEST_WAIT = 600
_BACKOFF = tenacity.wait_exponential(2, exp_base=5)


def repository_files(folder: Path) -> Files:
    """The code, processor, weights, card and plots: no checkpoints, logs, predictions or files of the user's own."""
    for name in _REQUIRED:
        if not (folder / name).is_file():
            raise InputError(f"{folder} holds no {name}. Give a folder with a saved model and its processor.")
    if not any(any(folder.glob(pattern)) for pattern in WEIGHTS):
        raise InputError(f"{folder} holds no weights. Give the folder that `hier-hf train` finished.")
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config.get("adapters_only") and PurePath(config["base_name"]).is_absolute():
        raise InputError(f"{folder} holds adapters for a base on this machine, which others lack. Save it whole.")
    if "AutoModel" not in config.get("auto_map", {}):
        raise InputError(f"{folder} is not one of our models. Give the folder that `hier-hf train` finished.")
    try:
        code = source_files(folder / (PurePath(config["auto_map"]["AutoModel"]).stem + ".py"))
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. Load the model and save it again.") from None

    paths = [
        *code,
        *(path for pattern in (*_REQUIRED, *WEIGHTS, *_OPTIONAL, *_FOR_SERVING) for path in folder.glob(pattern)),
    ]
    files: Files = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    files["config.json"] = (json.dumps(without_local_paths(config), indent=2) + "\n").encode()
    if "recipe.yaml" in files:
        recipe = without_local_paths(yaml.safe_load((folder / "recipe.yaml").read_bytes()))
        files["recipe.yaml"] = yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True).encode()
    return files


def size_of(content: Path | bytes) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def without_local_paths(value: Any, key: object = None) -> Any:
    """A path tells of its owner's machine, and is of no use on another. Its last part stays."""
    if isinstance(value, dict):
        return {name: without_local_paths(item, name) for name, item in value.items()}
    is_path = isinstance(value, str) and _PATH_SETTING.fullmatch(str(key)) and PurePath(value).is_absolute()
    return PurePath(value).name if is_path else value


class _Client(HfApi):
    def _validate_yaml(self, *args: Any, **kwargs: Any) -> None:
        """Checking a card first only spares an upload, as the commit checks it too. So only a verdict stops a push."""
        try:
            super()._validate_yaml(*args, **kwargs)
        except (_HTTPError, ValueError) as error:
            if _status_of(error) == 400:
                raise


def check_repo_id(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise InputError(f"{quoted(repo_id, 200)} is no repository id. Give OWNER/NAME.") from None


class Repository:
    """A model or a Space on the Hub, created if need be. Without `token`, that of the user's login is used."""

    def __init__(
        self,
        repo_id: str,
        private: bool | None = None,
        token: str | None = None,
        kind: str = "model",
        hardware: Any = None,
    ) -> None:
        check_repo_id(repo_id)
        self.id, self._kind, self._api = repo_id, kind, _Client(token=token or get_token())
        if not self._api.token:
            raise InputError(f"no Hub token was found. {_LOG_IN}")
        space: dict[str, Any] = {"space_sdk": "gradio", "space_hardware": hardware} if kind == "space" else {}
        self.url = self._call(
            lambda: self._api.create_repo(repo_id, private=private, repo_type=kind, exist_ok=True, **space)
        )
        self.id = self.url.repo_id
        if private and not self._call(lambda: self._api.repo_info(self.id, repo_type=kind)).private:
            raise InputError(f"{self.id} exists and is public. Make it private in its settings, or choose another id.")

    def commit(self, files: Files, replaces: Sequence[str], message: str, revision: str | None = None) -> CommitInfo:
        """Upload `files`. Of those already there that match a pattern in `replaces`, the ones not sent are deleted."""
        where: dict[str, Any] = {"repo_id": self.id, "repo_type": self._kind}
        if revision is not None and not revision.startswith("refs/"):
            self._call(lambda: self._api.create_branch(branch=revision, exist_ok=True, **where))

        def attempt() -> CommitInfo:
            present = self._api.list_repo_files(revision=revision, **where)
            stale = [name for name in present if name not in files and any(fnmatch(name, old) for old in replaces)]
            operations: list[Any] = [CommitOperationAdd(name, content) for name, content in files.items()]
            operations += map(CommitOperationDelete, stale)
            return self._api.create_commit(operations=operations, commit_message=message, revision=revision, **where)

        return self._call(attempt)

    def _call(self, request: Callable[[], Result]) -> Result:
        """Try again after what may pass. The client's own words are left out, as they can hold the request's."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: self._explain(error)[1]),
            wait=lambda state: _asked_wait(state.outcome.exception() if state.outcome else None) or _BACKOFF(state),
            stop=tenacity.stop_after_attempt(3),
            before_sleep=lambda state: logger.warning(
                "The Hub did not take it. Trying again in %.0f s.", state.upcoming_sleep
            ),
            reraise=True,
        )
        try:
            return retrying(request)
        except (_HTTPError, OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{self._explain(error)[0]} The local files are as they were.") from None

    def _explain(self, error: BaseException) -> tuple[str, bool]:
        """The cause with its mend, and whether another try may succeed."""
        status, wait = _status_of(error), _asked_wait(error)
        if isinstance(error, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set. Unset it to push.", False
        if not status and _network_cause(error) is not None:
            return "the connection to the Hub failed. Check the network, and push again.", True
        if status == 429:
            length = f"{wait:,} seconds" if wait else "some minutes"
            return f"the Hub limits the rate of requests. Wait {length}, and push again.", wait <= _LONGEST_WAIT
        if status >= 500:
            return f"the Hub had a server error ({status}). Push again later.", wait <= _LONGEST_WAIT
        known = {
            401: f"the Hub refused the token. {_LOG_IN}",
            402: "the Hub asks for a paid plan for this. See your account's plan.",
            403: f"the token may not write to {self.id}. Choose a repository of your own, or a token that may.",
        }
        words = getattr(error, "server_message", None) or str(error)
        return known.get(
            status, f"the push was refused: {quoted(words.replace(str(self._api.token), '***'), 300)}."
        ), False


def _network_cause(error: BaseException | None) -> Any:
    """Xet's uploads fail with Python's own errors, and all others with those of the HTTP library."""
    while error is not None and not isinstance(error, (_HTTPError, ConnectionError, TimeoutError)):
        error = error.__cause__
    return error


def _response_to(error: BaseException | None) -> Any:
    return getattr(_network_cause(error), "response", None)


def _status_of(error: BaseException) -> int:
    return getattr(_response_to(error), "status_code", 0)


def _asked_wait(error: BaseException | None) -> int:
    """The seconds after which the Hub said that it would take requests again, or 0."""
    if (response := _response_to(error)) is None:
        return 0
    limit, later = parse_ratelimit_headers(response.headers), response.headers.get("Retry-After", "")
    waits = [limit.reset_in_seconds] if limit and response.status_code == 429 else []
    return max((wait + 1 for wait in waits + ([int(later)] if later.isdecimal() else [])), default=0)
