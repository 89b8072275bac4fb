"""What the server takes on, and how it says no."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """
    Args:
        body_bytes: The size of one request.
        queue: The requests that may be open at once for one model, those that are being worked on included.
        upload_seconds: The time that a client has to send its request.
    """

    body_bytes: int
    queue: int
    upload_seconds: float = 60


class Refusal(Exception):
    """It becomes an answer with the HTTP status `status` and the body `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
