"""`hier-hf serve`: loading the models, and listening."""

import gc
import ipaddress
import logging
import os
import socket
from collections.abc import Sequence

import uvicorn

from ..backends import TORCH, has_encoders
from ..models.common.base_pipeline import HierPipeline
from ..models.common.errors import InputError, quoted
from ..runs.loading import device_for, load_config, load_pipeline, put_on_backend, shown_name
from .app import build_app
from .bodies import Limits

logger = logging.getLogger("hier_hf")

# A request is lost if it is sent just as the server closes an idle connection. Proxies keep theirs for a minute.
_IDLE_SECONDS = 75
# On a CPU, torch keeps compiled kernels for each of the last 1,024 shapes. Batches seldom repeat one, so memory grows.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16", "LRU_CACHE_CAPACITY": "16"}


def serve(
    names: Sequence[str], host: str, port: int, device: str | None, backend: str, limits: Limits, token: str | None
) -> None:
    """Load the models, and listen.

    It runs until SIGTERM or Ctrl-C, and then answers the requests that are open before it ends.
    """
    if token is not None and not (token.isascii() and token.isprintable() and token == token.strip() != ""):
        raise InputError("the token is empty, or holds what a header cannot. Give letters, digits and punctuation.")
    for variable, size in _KERNEL_CACHES.items():
        os.environ.setdefault(variable, size)
    pipes = load_served(names, device, backend)
    app = build_app(pipes, limits, token)
    gc.freeze()  # A full collection would otherwise go through every imported library, and stall the requests.
    with listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if token is None and not ipaddress.ip_address(address).is_loopback:
            logger.warning("Warning: anyone who can reach this machine can use the server. Set HIER_HF_SERVE_TOKEN.")
        for name in pipes:
            print(f"{name} is at http://{f'[{host}]' if ':' in host else host}:{port}/models/{name}", flush=True)
        # An access log would hold addresses, into which a client may have put text.
        config = uvicorn.Config(
            app, access_log=False, log_level="warning", lifespan="off", timeout_keep_alive=_IDLE_SECONDS
        )
        uvicorn.Server(config).run([listener])


def load_served(names: Sequence[str], device: str | None, backend: str) -> dict[str, HierPipeline]:
    """By the names in their addresses. Among several models, those that `backend` cannot run stay on torch."""
    given: dict[str, str] = {}
    for name in names:
        load_config(name)  # A misspelt name shows before any model is loaded.
        if (other := given.setdefault(shown_name(name), name)) != name:
            raise InputError(f"{other} and {name} would both be served as {quoted(shown_name(name))}. Rename a folder.")
    pipes = {shown: load_pipeline(name, device_for(backend, device)) for shown, name in given.items()}
    for shown, pipe in pipes.items():
        if backend == TORCH or len(pipes) == 1 or has_encoders(pipe.model):
            put_on_backend(pipe, given[shown], backend)
        else:
            logger.warning("%s stays on %s, since it has no encoder that %s can run.", shown, TORCH, backend)
    return pipes


def listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"the server cannot listen ({error.strerror}). Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Or each answer's body waits 40 ms for its head.
    return listener
