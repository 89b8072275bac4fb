"""The routes, and what the server counts for Prometheus. No label holds anything that a client chose."""

import asyncio
import logging
import secrets
import time
import traceback
from collections.abc import Awaitable, Mapping
from functools import partial
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..models.common.base_pipeline import HierPipeline, as_client_answer, own_options
from ..models.common.errors import InputError, did_you_mean, quoted
from ..reports.json_files import json_line
from .batching import Batcher
from .bodies import Failure, Limits, PredictRequest, Refusal, read_request

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RECORDS = (1, 2, 4, 8, 16, 32, 64, 128, 256)

logger = logging.getLogger("hier_hf")

_CLIENT_WENT = 499
_FAILURES = {
    400: "The body is not JSON.",
    401: "The bearer token is missing or wrong.",
    404: "There is no model of this name.",
    408: "The request arrived too slowly.",
    413: "The body is too large.",
    422: "A record or a parameter cannot be used.",
    429: "The queue is full. Retry-After gives the seconds to wait.",
}


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "hier_hf_requests",
            "Requests by HTTP status; 499 where the client went.",
            ["model", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "hier_hf_request_seconds",
            "From a request's arrival to its results.",
            ["model"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.batch_records = Histogram(
            "hier_hf_batch_records", "The records in a batch.", ["model"], registry=registry, buckets=_RECORDS
        )
        self.open_requests = Gauge(
            "hier_hf_open_requests", "Requests that wait or are being worked on.", ["model"], registry=registry
        )


class Service:
    """Loaded models, by the names in their addresses, and what stands between them and the clients."""

    def __init__(self, pipes: Mapping[str, HierPipeline], limits: Limits, token: str | None) -> None:
        self._limits, self._token, self._metrics = limits, token, Metrics()
        self._batchers = {
            name: Batcher(pipe, limits.queue, self._metrics.batch_records.labels(name).observe)
            for name, pipe in pipes.items()
        }
        for name, batcher in self._batchers.items():
            self._metrics.open_requests.labels(name).set_function(partial(getattr, batcher, "open_requests"))

    async def predict(self, name: str, request: Request) -> Response:
        """One record gives one result, and a list gives a list in the same order."""
        began = time.perf_counter()
        try:
            response = _json(200, await self._results(name, request))
            self._metrics.seconds.labels(name).observe(time.perf_counter() - began)
        except Exception as error:
            response = await _failure(request, error)
        self._metrics.requests.labels(name if name in self._batchers else "", response.status_code).inc()
        return response

    async def predict_with_only_model(self, request: Request) -> Response:
        """As /models/NAME, for the one model that is served."""
        return await self.predict(next(iter(self._batchers)), request)

    async def models(self, request: Request) -> dict[str, dict[str, Any]]:
        """Each model's task, and the parameters that it takes."""
        self._check_token(request)
        pipes = {name: batcher.pipe for name, batcher in self._batchers.items()}
        return {name: {"task": pipe.task_name, "parameters": pipe.options} for name, pipe in pipes.items()}

    async def health(self) -> dict[str, str]:
        """The server answers only once all its models are loaded. It asks for no token."""
        return {"status": "ok"}

    async def metrics(self, request: Request) -> Response:
        """Counts and times, in the text format of Prometheus."""
        self._check_token(request)
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _results(self, name: str, request: Request) -> Any:
        self._check_token(request)
        if (batcher := self._batchers.get(name)) is None:
            raise Refusal(404, f"there is no model {quoted(name)}. {did_you_mean(name, self._batchers)}")
        batcher.require_room()  # Before the body is read, so that a burst takes up no memory.
        body = await read_request(request, self._limits)
        inputs, pipe = body.inputs, batcher.pipe
        options = own_options(pipe, body.parameters.options() if body.parameters else {})
        is_single = pipe.processor.is_record(inputs)
        results = await _while_connected(request, batcher.predict([inputs] if is_single else inputs, options))  # type: ignore[arg-type]
        if is_single and "hf_hub/" in request.headers.get("user-agent", ""):
            return as_client_answer(pipe, inputs, results[0], options)
        return results[0] if is_single else results

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), (self._token or "").encode())
        if self._token is not None and not is_right:
            message = "the token is missing or wrong. Send the header Authorization: Bearer TOKEN."
            raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})


def build_app(pipes: Mapping[str, HierPipeline], limits: Limits, token: str | None = None) -> FastAPI:
    service = Service(pipes, limits, token)
    # FastAPI's pages for browsing the OpenAPI description would load scripts from another host.
    app = FastAPI(title="hier-hf", version=metadata.version("hier-hf"), docs_url=None, redoc_url=None)
    for error_class in (Refusal, HTTPException):
        app.add_exception_handler(error_class, _failure)

    # The routes read their own bodies, to hold them to the limit, so FastAPI has to be told what those are.
    schema = PredictRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    parts = schema.pop("$defs")
    secured: dict[str, Any] = {"security": [{"bearer": []}]} if token else {}
    add_post = partial(
        app.add_api_route,
        methods=["POST"],
        responses={status: {"model": Failure, "description": text} for status, text in _FAILURES.items()},
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
            **secured,
        },
    )
    add_post("/models/{name:path}", service.predict)
    if len(pipes) == 1:
        add_post("/", service.predict_with_only_model)
    app.add_api_route("/health", service.health)
    app.add_api_route("/models", service.models, openapi_extra=secured)
    app.add_api_route("/metrics", service.metrics, openapi_extra=secured, response_class=Response)

    components = app.openapi()["components"]
    components["schemas"] |= parts
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return app


async def _while_connected(request: Request, work: Awaitable[Any]) -> Any:
    """The result of `work`, which is cancelled if the client goes. Once the body is read, nothing else can arrive."""
    tasks = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not tasks[0].done():
            raise ClientDisconnect
        return tasks[0].result()
    finally:
        for task in tasks:
            task.cancel()


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return _json(error.status, {"error": str(error)}, error.headers)
    if isinstance(error, HTTPException):
        advice = 'Send {"inputs": ...} by POST to /models/NAME. GET /models lists the names.'
        return _json(error.status_code, {"error": f"{error.detail}. {advice}"}, error.headers)
    if isinstance(error, InputError):
        return _json(422, {"error": str(error)})
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CLIENT_WENT)
    # An error's message may quote the client's text, so the log gets only its kind and its place.
    logger.error(
        "A request failed with %s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return _json(500, {"error": f"the server failed on this request ({type(error).__name__}). Its log says where."})


def _json(status: int, value: Any, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_line(value), status, headers, "application/json")
