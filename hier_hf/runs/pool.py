"""The models that one process serves to many users, each loaded on first use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..models.common.base_pipeline import HierPipeline
from ..tasks import task_of
from .devices import choose_device
from .loading import load_config, load_model, make_pipeline

# A visitor's text is held to less than a model's own limit, since others wait meanwhile.
MAX_CHARACTERS = 300_000
MAX_UPLOAD_BYTES = 10 * 1024**2
MAX_RECORDS = 200


class PooledModel:
    """Only its configuration is read at the start, which shows its task, and whether it is there."""

    def __init__(self, name: str, device: str | None) -> None:
        self.name, self.config, self._device = name, load_config(name), choose_device(device)
        self.task = task_of(self.config)
        self.title = "/".join(Path(name).resolve().parts[-2:]) if Path(name).exists() else name
        self._pipe: HierPipeline | None = None
        self._lock = threading.Lock()

    @property
    def pipeline_task(self) -> str:
        return self.task.model_class.pipeline_class.task_name

    @contextmanager
    def borrowed(self) -> Iterator[HierPipeline]:
        """Its pipeline, for one visitor at a time: a tokenizer cannot be shared between threads."""
        with self._lock:
            if self._pipe is None:
                limit = {"max_characters": min(MAX_CHARACTERS, self.config.max_characters)}
                self._pipe = make_pipeline(*load_model(self.name, limit), self._device)
            yield self._pipe
