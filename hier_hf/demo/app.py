"""The page, and serving it."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import torch

from ..models.common.errors import InputError
from ..runs.pool import MAX_UPLOAD_BYTES, PooledModel
from . import aspects, conversation, documents, papers, threads
from .tab import Tab, render

try:
    import gradio
except ImportError:
    raise InputError("the demo needs gradio. Run: pip install gradio") from None

TABS = (aspects.TAB, conversation.TAB, threads.TAB, documents.TAB, papers.TAB)
_KEEP_FILES_SECONDS = 3600

# From the numbers of a tab and of a model, a visitor's text and file, and a setting, to the page and the results.
Answer = Callable[[int, int, str, str | None, Any], tuple[str, str | None]]
# A decorator that gives a function a GPU for as long as it runs, as `spaces.GPU` does.
GpuLender = Callable[[Answer], Answer]


def build(
    names: Sequence[str], device: str | None = None, notice: str | None = None, lend_gpu: GpuLender | None = None
) -> gradio.Blocks:
    """A tab for each task that one of the models serves."""
    if not names:
        raise InputError("the demo has no models. Name a folder or a Hub id.")
    models = [PooledModel(name, "cpu" if lend_gpu else device) for name in dict.fromkeys(names)]
    for model in models:
        if not any(model.pipeline_task in tab.pipeline_tasks for tab in TABS):
            raise InputError(f"{model.name}: the demo has no tab for {model.pipeline_task}. Use `hier-hf predict`.")
    answer = _answering(models, lend_gpu)
    with gradio.Blocks(title="hier_hf", analytics_enabled=False, delete_cache=(_KEEP_FILES_SECONDS,) * 2) as page:
        gradio.HTML(render("heading", notice=notice))
        for number, tab in enumerate(TABS):
            if served := _served_by(tab, models):
                with gradio.Tab(tab.title):
                    _fill_tab(tab, served, partial(answer, number))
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
) -> None:
    page = build(names, device, notice, lend_gpu)
    print(f"The demo is at {launch(page, host, port)}", flush=True)
    page.block_thread()


def _served_by(tab: Tab, models: list[PooledModel]) -> list[PooledModel]:
    return [model for model in models if model.pipeline_task in tab.pipeline_tasks]


def _answering(models: list[PooledModel], lend_gpu: GpuLender | None) -> Answer:
    """ZeroGPU runs the function in a fork, the only place that has a GPU. So it takes and gives plain values, and the
    models are loaded beforehand, on the CPU.
    """

    def answer(tab: int, chosen: int, text: str, upload: str | None, setting: Any) -> tuple[str, str | None]:
        model = _served_by(TABS[tab], models)[chosen]
        if lend_gpu and torch.cuda.is_available():
            with model.borrowed() as pipe:
                pipe.device = pipe.model.to("cuda").device
        return TABS[tab].answer(model, text, upload, setting)

    if lend_gpu is None:
        return answer
    for model in models:
        with model.borrowed():
            pass
    return lend_gpu(answer)


def _fill_tab(tab: Tab, models: list[PooledModel], answer_of: Callable[..., tuple[str, str | None]]) -> None:
    def answer(chosen: int, text: str | None, upload: str | None, setting: Any = None) -> tuple[str, Any]:
        page, results = answer_of(chosen, text or "", upload, setting)
        if results is None:
            return page, gradio.DownloadButton(value=None, visible=False)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "results.jsonl").write_text(results, encoding="utf-8")
            kept = download.move_resource_to_block_cache(Path(folder, "results.jsonl"))
        return page, gradio.DownloadButton(value=kept, visible=True)

    name = tab.title.lower()
    with gradio.Row(elem_id=name):
        with gradio.Column(scale=2):
            choices = [(model.title, index) for index, model in enumerate(models)]
            chosen = gradio.Dropdown(choices, value=0, label="Model")
            text = gradio.Textbox(label="Text", info=tab.hint, lines=6, max_lines=14)
            controls = [getattr(gradio, tab.control[0])(**tab.control[1])] if tab.control else []
            upload = gradio.File(label="Or a file, which is read in place of the text", height=120)
            button = gradio.Button("Run", variant="primary")
            labels = [example[0][:60] + "..." * (len(example[0]) > 60) for example in tab.examples]
            gradio.Examples(tab.examples, [text, *controls], example_labels=labels)
        with gradio.Column(scale=3):
            output = gradio.HTML(render("message", message="Results appear here.", is_plain=True))
            download = gradio.DownloadButton("Download the results", visible=False)
    triggers = [button.click, *(control.release for control in controls if isinstance(control, gradio.Slider))]
    gradio.on(triggers, answer, [chosen, text, upload, *controls], [output, download], api_name=name)
