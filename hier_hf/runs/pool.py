"""The models that one process serves to many users, each loaded on first use."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..backends import TORCH, has_encoders
from ..models.common.base_pipeline import HierPipeline
from ..pretrained.catalogue import named_by
from ..tasks import task_of
from .devices import choose_device
from .loading import device_for, load_config, load_pipeline, put_on_backend
from .records import trained_with

# A visitor's text is held to less than a model's own limit, since others wait meanwhile.
MAX_CHARACTERS = 300_000


class PooledModel:
    """A model that is loaded on first use.

    Only its configuration is read at the start, which shows its task, and whether it is there.
    """

    def __init__(self, name: str, device: str | None, backend: str = TORCH) -> None:
        self.name, self.config, self._backend = name, load_config(name), backend
        self._device = str(choose_device(device_for(backend, device)))
        self.task, self.columns = task_of(self.config), trained_with(name).columns
        self.title = "/".join(Path(name).resolve().parts[-2:]) if Path(name).exists() else name
        self._pipe: HierPipeline | None = None
        self._lock = threading.Lock()

    @property
    def pipeline_task(self) -> str:
        return self.task.model_class.pipeline_class.task_name

    @contextmanager
    def borrowed(self, on_status: Callable[[str], None] = lambda status: None) -> Iterator[HierPipeline]:
        """Its pipeline, for one visitor at a time, since a tokenizer cannot be shared between threads.

        `on_status` hears of the wait, of the loading, and of the pipeline's own progress.
        """
        on_status(f"Waiting for {self.title}")
        with self._lock:
            if self._pipe is None:
                on_status(f"Loading {self.title}{self._download_note()}")
                limit = {"max_characters": min(MAX_CHARACTERS, self.config.max_characters)}
                pipe = load_pipeline(self.name, self._device, overrides=limit)
                if has_encoders(pipe.model):
                    put_on_backend(pipe, self.name, self._backend)
                self._pipe = pipe
            self._pipe.on_status = on_status
            try:
                yield self._pipe
            finally:
                self._pipe.forget()  # Nothing of a visitor's text outlasts the request.

    def _download_note(self) -> str:
        ready_made = named_by(self.name)
        return f", whose first use downloads {ready_made.download_bytes / 1e6:,.0f} MB" if ready_made else ""
