"""Sending files to the Hub in one commit, with one clear message where that fails."""

import logging
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from typing import Any, TypeVar

import tenacity
from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import validate_repo_id

from ..models.common.errors import InputError, quoted
from .repository import Files

logger = logging.getLogger("hier_hf")

Result = TypeVar("Result")

_HTTPError: Any = HfHubHTTPError.__bases__[0]  # Which HTTP library it is from depends on the version of the client.
_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."


def check_repo_id(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise InputError(f"{quoted(repo_id, 200)} is no repository id. Give OWNER/NAME.") from None


class Repository:
    """A model or a Space on the Hub, created if need be. Without `token`, that of the user's login is used."""

    def __init__(
        self, repo_id: str, private: bool | None = None, token: str | None = None, kind: str = "model"
    ) -> None:
        check_repo_id(repo_id)
        self.id, self._kind, self._api = repo_id, kind, HfApi(token=token or get_token())
        if not self._api.token:
            raise InputError(f"no Hub token was found. {_LOG_IN}")
        sdk = "gradio" if kind == "space" else None
        self.url = self._call(
            lambda: self._api.create_repo(repo_id, private=private, repo_type=kind, space_sdk=sdk, exist_ok=True)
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
            wait=tenacity.wait_exponential(2, exp_base=5),
            stop=tenacity.stop_after_attempt(3),
            before_sleep=lambda state: logger.warning(
                "The Hub did not take it. Trying again in %.0f s.", state.upcoming_sleep
            ),
            reraise=True,
        )
        try:
            return retrying(request)
        except OfflineModeIsEnabled:
            raise InputError("HF_HUB_OFFLINE is set. Unset it to push.") from None
        except (_HTTPError, ValueError, RuntimeError) as error:
            raise InputError(f"{self._explain(error)[0]} The local files are as they were.") from None

    def _explain(self, error: BaseException) -> tuple[str, bool]:
        """The cause with its mend, and whether another try may succeed."""
        cause: Any = error
        while cause is not None and not isinstance(cause, _HTTPError):
            cause = cause.__cause__
        if cause is not None and not hasattr(cause, "response"):
            return "the connection to the Hub failed. Check the network, and push again.", True
        status = 0 if cause is None else cause.response.status_code
        if status == 429:
            return "the Hub limits the rate of requests. Wait some minutes, and push again.", True
        if status >= 500:
            return f"the Hub had a server error ({status}). Push again later.", True
        known = {
            401: f"the Hub refused the token. {_LOG_IN}",
            402: "the Hub asks for a paid plan for this. See your account's plan.",
            403: f"the token may not write to {self.id}. Choose a repository of your own, or a token that may.",
        }
        words = getattr(error, "server_message", None) or str(error)
        return known.get(
            status, f"the push was refused: {quoted(words.replace(str(self._api.token), '***'), 300)}."
        ), False
