"""A tab's route for programs: a model's place, a text, a file and one setting, to the page and JSON lines."""

from typing import Any

import gradio

from .form import Respond, component_of, kept
from .tab import Request, Tab


def add_route(tab: Tab, model_count: int, respond: Respond) -> None:
    """Its components are never shown, so that the page can change while the route stays as it is."""
    controls = tab.controls[:1]

    def answer(chosen: int, text: str | None, upload: str | None, *values: Any) -> tuple[str, Any]:
        settings = {control.name: value for control, value in zip(controls, values, strict=True)}
        request = Request(text or "", [str(upload)] if upload else [], settings)
        page, downloads = respond([chosen], request, lambda news: None)
        lines = [content for name, content in downloads.items() if name.endswith(".jsonl")]
        path = kept(download, {"results.jsonl": lines[0]})[0] if lines else None
        return page, gradio.DownloadButton(value=path, visible=bool(lines))

    with gradio.Column(visible=False):
        inputs = [gradio.Dropdown(list(range(model_count)), value=0), gradio.Textbox(), gradio.File()]
        inputs += [component_of(control) for control in controls]
        outputs = [gradio.HTML(), download := gradio.DownloadButton()]
        gradio.Button().click(answer, inputs, outputs, api_name=tab.name)
