"""The page, and serving it."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources

import gradio
import torch

from ..backends import TORCH
from ..models.common.errors import InputError
from ..pretrained.catalogue import ready_made_models
from ..runs.pool import PooledModel
from ..tasks import TASKS
from ..tasks.tab import Request
from .answering import Answer, OnStatus, answer, render
from .form import Form, add_route
from .uploads import MAX_UPLOAD_BYTES

TABS = sorted({task.tab.title: task.tab for task in TASKS.values() if task.tab}.values(), key=lambda tab: tab.position)
_KEEP_FILES_SECONDS = 3600

# From the place of a tab, those of some of its models and a request, to the answer.
Work = Callable[[int, Sequence[int], Request], Answer]
# A decorator that gives a function a GPU for as long as it runs, as `spaces.GPU` does.
GpuLender = Callable[[Work], Work]


def build(
    names: Sequence[str],
    device: str | None = None,
    notice: str | None = None,
    lend_gpu: GpuLender | None = None,
    backend: str = TORCH,
) -> gradio.Blocks:
    """A tab for each task that one of the models serves. Without `names`, those are the ready-made models."""
    models = [
        PooledModel(name, "cpu" if lend_gpu else device, backend)
        for name in dict.fromkeys(names or ready_made_models())
    ]
    served = [[model for model in models if model.pipeline_task in tab.pipeline_tasks] for tab in TABS]
    for model in (model for model in models if not any(model in own for own in served)):
        raise InputError(f"{model.name}: the demo has no tab for {model.pipeline_task}. Use `hier-hf predict`.")
    respond = partial(_respond, served) if lend_gpu is None else _on_lent_gpu(served, lend_gpu)
    with gradio.Blocks(title="hier_hf", analytics_enabled=False, delete_cache=(_KEEP_FILES_SECONDS,) * 2) as page:
        gradio.HTML(render("heading", notice=notice))
        for number, tab in enumerate(TABS):
            if served[number]:
                with gradio.Tab(tab.title):
                    Form(tab, served[number], partial(respond, number))
                    add_route(tab, len(served[number]), partial(respond, number))
    return page


def launch(page: gradio.Blocks, host: str | None, port: int | None) -> str:
    """Start serving, and give the address."""
    _, address, _ = page.queue(max_size=100).launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=MAX_UPLOAD_BYTES,
        css=resources.files(__package__).joinpath("templates", "style.css").read_text("utf-8"),
        theme=gradio.themes.Soft(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        footer_links=[],
        ssr_mode=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    return address


def serve(
    names: Sequence[str],
    host: str | None,
    port: int | None,
    device: str | None = None,
    notice: str | None = None,
    lend_gpu: GpuLender | None = None,
    backend: str = TORCH,
) -> None:
    page = build(names, device, notice, lend_gpu, backend)
    print(f"The demo is at {launch(page, host, port)}", flush=True)
    page.block_thread()


def _respond(
    served: list[list[PooledModel]], tab: int, chosen: Sequence[int], request: Request, on_status: OnStatus
) -> Answer:
    return answer(TABS[tab], [served[tab][index] for index in chosen], request, on_status)


def _on_lent_gpu(served: list[list[PooledModel]], lend_gpu: GpuLender) -> Callable[..., Answer]:
    """ZeroGPU runs a function in a fork, the only place that has a GPU. So that function takes and gives plain values,
    and tells of no progress. The models have to be put on "cuda" beforehand, which ZeroGPU pretends to have.
    """

    @lend_gpu
    def work(tab: int, chosen: Sequence[int], request: Request) -> Answer:
        return _respond(served, tab, chosen, request, lambda status: None)

    for model in (model for own in served for model in own):
        with model.borrowed() as pipe:
            if torch.cuda.is_available():
                pipe.device = pipe.model.to("cuda").device
    return lambda tab, chosen, request, on_status: work(tab, chosen, request)
