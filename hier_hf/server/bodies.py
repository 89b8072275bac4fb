"""The bodies of requests and answers, and the limits on them."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pydantic_core
from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..models.common.errors import quoted
from ..models.common.records import Record


@dataclass(frozen=True)
class Limits:
    """What the server takes on.

    Args:
        body_bytes: The size of one request.
        queue: The requests that may be open at once for one model, those that are being worked on included.
        upload_seconds: The time that a client has to send its request.
    """

    body_bytes: int
    queue: int
    upload_seconds: float = 60


class Refusal(Exception):
    """A request that the server will not answer.

    It becomes an answer with the HTTP status `status` and the body `{"error": message}`.
    """

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Parameters(BaseModel):
    """The options of the model's pipeline. Those that set the cost of a request are bounded."""

    model_config = ConfigDict(extra="allow", strict=True)

    explain: bool | None = None
    threshold: float | None = None
    top_k: int | None = None
    num_beams: int | None = Field(None, ge=1, le=16)
    max_new_tokens: int | None = Field(None, ge=1, le=2048)
    min_new_tokens: int | None = Field(None, ge=0, le=2048)
    generate_parameters: "Parameters | None" = Field(
        None, description="Where InferenceClient puts a summary's options."
    )

    def options(self) -> Record:
        nested = self.generate_parameters.options() if self.generate_parameters else {}
        return self.model_dump(exclude_none=True, exclude={"generate_parameters"}) | nested


class PredictRequest(BaseModel):
    """One record, in any form that the model's pipeline takes, or a list of them."""

    model_config = ConfigDict(extra="forbid", title="Request")

    inputs: str | dict[str, Any] | list[Any]
    parameters: Parameters | None = None
    options: dict[str, Any] | None = Field(None, description="Some of the Hub's clients send it. It has no effect.")


class Failure(BaseModel):
    error: str


async def read_request(request: Request, limits: Limits) -> PredictRequest:
    try:
        body = await asyncio.wait_for(_read(request, limits.body_bytes), limits.upload_seconds)
    except asyncio.TimeoutError:
        raise Refusal(408, f"the request did not arrive within {limits.upload_seconds:g} seconds.") from None
    try:
        value = pydantic_core.from_json(body, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise Refusal(400, f'the body is not JSON in UTF-8 ({error}). Send {{"inputs": ...}}.') from None
    try:
        return PredictRequest.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"][:1] in [(), ("inputs",)]:
            raise Refusal(422, 'the body must be {"inputs": ...}, with a text, a record or a list of them.') from None
        raise Refusal(422, f"{quoted('.'.join(map(str, first['loc'])))}: {first['msg']}.") from None


async def _read(request: Request, limit: int) -> bytearray:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= limit:
        async for part in request.stream():
            body += part
            if len(body) > limit:
                break
        else:
            return body
    raise Refusal(
        413, f"the body is over the limit of {limit:,} bytes. Send less at a time, or raise --max-body-bytes."
    )
