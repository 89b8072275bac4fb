"""One tab on the page: its controls, the places for progress and results, and its route for programs."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import gradio

from ..runs.pool import PooledModel
from ..tasks.tab import Control, Request, Tab
from .answering import Answer, OnStatus, render
from .uploads import table_columns

# From the places of some of the tab's models, a request and what hears of the progress, to the answer.
Respond = Callable[[Sequence[int], Request, OnStatus], Answer]

_SECONDS_BETWEEN_UPDATES, _RUNS_AT_ONCE = 0.5, 8
# The browser adds a stamp of the inputs to each run, and gets it back with the results. Where the inputs on the page
# have another stamp, the results are marked as those of an earlier input.
_STAMP = "JSON.stringify(values.map((value) => (Array.isArray(value) ? value.map((file) => file.path) : value ?? '')))"
# Gradio answers a lost connection by loading the page anew, and a number past a slider's end with a raw error. So the
# run waits until the server can be reached, and the numbers are brought within their limits.
_BEFORE_A_RUN = f"""async (_, ...values) => {{
    const stamp = {_STAMP}, tab = document.getElementById('%s'), limits = %s
    while (!(await fetch('gradio_api/app_id').then((reply) => reply.ok, () => false))) {{
        tab.classList.add('hh-offline')
        await new Promise((resolve) => setTimeout(resolve, 1000))
    }}
    tab.classList.remove('hh-offline')
    const within = (value, range) => (range ? Math.min(Math.max(value, range[0]), range[1]) : value)
    return [stamp, ...values.map((value, at) => within(value, limits[at]))]
}}"""
_SHOW_RESULTS = "() => innerWidth < 700 && document.querySelector('#%s .hh-run').scrollIntoView({block: 'start'})"
_COMPARE_STAMP = f"""(stamp, ...values) => {{
    document.getElementById('%s').classList.toggle('hh-outdated', Boolean(stamp) && stamp !== {_STAMP})
}}"""
# An upload or a new text takes the place of an example, with its question. What the visitor typed stays. A server's
# reply could come after Run.
_CLEAR_EXAMPLE = """(...values) => {
    const kept = values.map((value) => (%s.includes(value) ? '' : value))
    return kept.length === 1 ? kept[0] : kept
}"""
_CLEAR_ITS_SETTINGS = """(text, ...values) => {
    const [openings, settings] = %s, isExample = !text || openings.some((opening) => text.includes(opening))
    const kept = values.map((value) => (!isExample && settings.includes(value) ? '' : value))
    return kept.length === 1 ? kept[0] : kept
}"""
_OPENING_CHARACTERS = 40


class Form:
    """Make it within a `gradio.Tab`."""

    def __init__(self, tab: Tab, models: Sequence[PooledModel], respond: Respond) -> None:
        self._tab, self._models, self._respond = tab, models, respond
        with gradio.Row(elem_id=tab.name):
            with gradio.Column(scale=2):
                examples = self._add_examples()
                self._add_inputs(next(iter(tab.examples.values())))
                with gradio.Row(elem_classes="hh-run"):
                    self._run = gradio.Button("Run", variant="primary", scale=0, min_width=90)
                    self._status = gradio.HTML(render("status"), min_width=0)
            with gradio.Column(scale=3):
                gradio.HTML(render("offline"), elem_classes="hh-if-offline")
                gradio.HTML(render("outdated"), elem_classes="hh-if-outdated")
                self._output = gradio.HTML()
                self._downloads = gradio.HTML()
        self._connect(examples)

    def _add_examples(self) -> dict[gradio.Button, Request]:
        with gradio.Row(elem_classes="hh-examples"):
            examples = self._tab.examples.items()
            buttons = {gradio.Button(f"Example: {title}", size="sm"): example for title, example in examples}
            self._undo = gradio.Button("Put back what I typed", size="sm", visible="hidden")
        return buttons

    def _add_inputs(self, first: Request) -> None:
        tab, choices = self._tab, [(model.title, index) for index, model in enumerate(self._models)]
        has_choice = len({model.pipeline_task for model in self._models}) < len(self._models)
        self._text = gradio.Textbox(first.text, label="Text", info=tab.hint, lines=4, max_lines=7, autoscroll=False)
        self._files = gradio.File(label=tab.file_hint, file_count="multiple", elem_classes="hh-upload")
        self._columns = {
            name: gradio.Dropdown([], label=f"The column with the {name}", visible="hidden", allow_custom_value=True)
            for name in tab.columns
        }
        self._chosen = gradio.Dropdown(choices, value=0, label="Model", visible=has_choice or "hidden")
        in_order = sorted(tab.controls, key=lambda control: bool(control.slider))  # A slider is nearest to its results.
        self._controls = {one.name: component_of(one, first.settings.get(one.name)) for one in in_order}

    def _connect(self, examples: Mapping[gradio.Button, Request]) -> None:
        on = partial(gradio.on, api_visibility="private", show_progress="hidden")
        controls, columns = list(self._controls.values()), list(self._columns.values())
        inputs = [self._chosen, self._text, self._files, *controls, *columns]
        stamp = gradio.Textbox(visible="hidden")

        starts = [one.change if isinstance(one, gradio.Slider) else one.submit for one in controls]
        outputs = [self._status, self._output, self._downloads, stamp]
        limits = [(one.minimum, one.maximum) if isinstance(one, gradio.Slider) else None for one in inputs]
        run = {
            "js": _BEFORE_A_RUN % (self._tab.name, json.dumps(limits)),
            "trigger_mode": "always_last",
            "concurrency_limit": _RUNS_AT_ONCE,
        }
        on([self._run.click, *starts], self._answer, [stamp, *inputs], outputs, **run)
        on(self._run.click, None, js=_SHOW_RESULTS % self._tab.name)
        on([one.change for one in [stamp, *inputs]], None, [stamp, *inputs], js=_COMPARE_STAMP % self._tab.name)

        if columns:
            on(self._files.change, self._offer_columns, self._files, columns, trigger_mode="always_last")
        self._connect_examples(examples, on)

    def _connect_examples(self, examples: Mapping[gradio.Button, Request], on: Callable[..., Any]) -> None:
        texts, boxes = (
            [one.text for one in examples.values()],
            [one for one in self._controls.values() if isinstance(one, gradio.Textbox)],
        )
        settings = [value for one in examples.values() for value in one.settings.values()]
        on(
            self._files.upload,
            None,
            [self._text, *boxes],
            [self._text, *boxes],
            js=_CLEAR_EXAMPLE % json.dumps(texts + settings),
        )
        if boxes:
            openings = [text[:_OPENING_CHARACTERS] for text in texts if text]
            on(
                self._text.change,
                None,
                [self._text, *boxes],
                boxes,
                js=_CLEAR_ITS_SETTINGS % json.dumps([openings, settings]),
            )
        typed, outputs = gradio.State(""), [self._text, self._files, *self._controls.values()]
        for button, example in examples.items():
            on(button.click, partial(self._values_of, example), [self._text, typed], [typed, self._undo, *outputs])
        put_back = [typed, self._undo, self._text, self._files, *boxes]
        on(
            self._undo.click,
            lambda text: ["", gradio.Button(visible="hidden"), text, None, *[""] * len(boxes)],
            typed,
            put_back,
        )

    def _answer(self, stamp: str, chosen: int, text: str | None, files: Any, *values: Any) -> Iterator[Any]:
        settings = dict(zip(self._controls, values, strict=False))
        columns = dict(zip(self._columns, values[len(settings) :], strict=True))
        request = Request(text or "", list(map(str, files or [])), settings, columns)
        order = sorted(range(len(self._models)), key=lambda index: index != chosen)

        status, started = ["Starting"], time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(copy_context().run, self._respond, order, request, status.append)
            while not work.done():
                latest = next(filter(None, reversed(status)))
                yield {self._status: render("status", status=latest, seconds=time.monotonic() - started)}
                wait([work], _SECONDS_BETWEEN_UPDATES)
        page, downloads = work.result()
        links = dict(zip(downloads, kept(self._files, downloads), strict=True))
        yield render("status", is_done=True, has_failed=not links), page, render("downloads", links=links), stamp

    def _offer_columns(self, files: Sequence[str] | None) -> Any:
        header, known = table_columns(files or [], self._models[0].task.record_kind)
        return {
            picker: gradio.Dropdown(header, value=known.get(name), visible=bool(header) or "hidden")
            for name, picker in self._columns.items()
        }

    def _values_of(self, example: Request, text: str | None, typed: str) -> list[Any]:
        """What the visitor typed is kept, so that it can be put back."""
        if text and text not in (one.text for one in self._tab.examples.values()):
            typed = text
        files = [self._files.move_resource_to_block_cache(path) for path in example.files]
        undo = gradio.Button(visible=bool(typed) or "hidden")
        return [typed, undo, example.text, files or None, *(example.settings.get(name, "") for name in self._controls)]


def component_of(control: Control, value: Any = None) -> Any:
    if control.slider is None:
        return gradio.Textbox(value, label=control.label, info=control.hint, max_lines=1)
    least, most, step = control.slider
    return gradio.Slider(least, most, value, step=step, label=control.label, buttons=[])


def kept(component: Any, downloads: Mapping[str, bytes]) -> list[str]:
    """The downloads as files in Gradio's cache, where each has an address that cannot be guessed, and expires."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in downloads.items():
            Path(folder, name).write_bytes(content)
        return [component.move_resource_to_block_cache(Path(folder, name)) for name in downloads]


def add_route(tab: Tab, model_count: int, respond: Respond) -> None:
    """Add a tab's route for programs.

    Its components are never shown, so that the page can change while the route stays as it is.
    """
    controls = tab.controls[:1]

    def answer(chosen: int, text: str | None, upload: str | None, *values: Any) -> tuple[str, Any]:
        settings = {control.name: value for control, value in zip(controls, values, strict=True)}
        request = Request(text or "", [str(upload)] if upload else [], settings)
        page, downloads = respond([chosen], request, lambda status: None)
        lines = [content for name, content in downloads.items() if name.endswith(".jsonl")]
        path = kept(download, {"results.jsonl": lines[0]})[0] if lines else None
        return page, gradio.DownloadButton(value=path, visible=bool(lines))

    with gradio.Column(visible=False):
        inputs = [gradio.Dropdown(list(range(model_count)), value=0), gradio.Textbox(), gradio.File()]
        inputs += [component_of(control) for control in controls]
        outputs = [gradio.HTML(), download := gradio.DownloadButton()]
        gradio.Button().click(answer, inputs, outputs, api_name=tab.name)
