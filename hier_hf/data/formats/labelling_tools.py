"""What Label Studio, Prodigy, doccano and spaCy export, as plain rows with `text`, `label` and `spans`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...models.common.errors import InputError
from ...models.common.records import Record
from ..io.reading import DROPPED, LocatedRecord, ReadContext, converted
from ..io.tables import parse_list

_SPANS_IN_A_CELL = re.compile(r"""\s*\[\s*(\[\s*\d|\{\s*["'])""")
# The column that a text which an annotator typed goes to, by the kind of record.
_TYPED = {"questions": "answer", "papers": "summary"}


def annotated_rows(rows: Iterator[LocatedRecord], kind: str, reading: ReadContext) -> Iterator[LocatedRecord]:
    """The rows of any table. Those of a labelling tool keep only what a person accepted."""
    return converted(_last_annotations(rows, reading), lambda row: _plain_row(row, kind, reading))


def _last_annotations(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """Label Studio's JSON-MIN and CSV have a row for each annotation of a task, one after the other."""
    held: list[LocatedRecord] = []
    for place, row in rows:
        task = row.get("id") if isinstance(row, dict) and {"annotation_id", "annotator"} <= row.keys() else None
        if held and held[0][1]["id"] == task:
            reading.counts["earlier annotations of a task of Label Studio, left out"] += 1
        else:
            yield from held
        if task is None:
            held = []
            yield place, row
        else:
            held = [(place, row)]
    yield from held


def is_span_list(cell: Any) -> bool:
    """Whether a cell lists spans: as [start, end, label], or as dictionaries with offsets."""
    if isinstance(cell, str):
        return bool(_SPANS_IN_A_CELL.match(cell))
    first = cell[0] if isinstance(cell, list) and cell else None
    if isinstance(first, Mapping):
        return bool(first.keys() & {"start", "start_offset", "begin"})
    return isinstance(first, list) and len(first) in (2, 3) and type(first[0]) is type(first[1]) is int


def _plain_row(row: Any, kind: str, reading: ReadContext) -> Any:
    if isinstance(row, list) and list(map(type, row)) == [str, dict] and kind != "conversations":
        return {"text": row[0], **row[1]}  # spaCy's training pairs.
    if not isinstance(row, dict):
        return row
    if isinstance(row.get("data"), dict) and row.keys() & {"annotations", "completions", "predictions"}:
        try:
            return _label_studio_task(row, kind, reading)
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            raise InputError(
                f"it does not have the shape of a Label Studio task ({error!r}). Export it again, as JSON."
            ) from None
    if "annotation_id" in row and "annotator" in row:
        return _label_studio_row(row, kind, reading)
    if row.get("answer") in ("accept", "reject", "ignore") and (kind != "questions" or "_task_hash" in row):
        return _prodigy(row, kind, reading)
    if isinstance(row.get("label"), list) and (
        isinstance(row.get("Comments"), list) or isinstance(row.get("data"), str)
    ):
        return _doccano(row, kind)
    return row


def _label_studio_task(task: Record, kind: str, reading: ReadContext) -> Record:
    """The annotation that is marked as ground truth, or else the last. A model's `predictions` are never read."""
    row = {"id": task.get("id"), **task["data"]}
    if len(task["data"]) == 1 and kind in ("reviews", "documents"):
        row = {"id": task.get("id"), "text": next(iter(task["data"].values()))}
    done = [one for one in task.get("annotations") or task.get("completions") or [] if not one.get("was_cancelled")]
    if not reading.with_labels:
        return row
    if not done:
        reading.counts["tasks of Label Studio that nobody annotated, left without a label"] += 1
        return row
    if len(done) > 1:
        reading.counts["tasks of Label Studio with several annotations, read by the ground truth or the last"] += 1
    results = max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]
    return _with_results(row, results, kind, reading)


def _with_results(row: Record, results: list[Any], kind: str, reading: ReadContext) -> Record:
    spans: dict[tuple[Any, Any], Record] = {}
    answers: dict[str, Any] = {}
    for result in results:
        value, control = result.get("value", {}), result.get("from_name", "label")
        given = value.get(result.get("type"), value.get("text"))
        if result.get("type") == "paragraphlabels" and kind == "conversations":
            turns = next(cell for cell in row.values() if isinstance(cell, list))
            for index in range(int(value["start"]), min(int(value["end"]) + 1, len(turns))):
                turns[index] = {**turns[index], "label": _one_or_list(given)}
        elif "start" in value and kind == "questions":
            row = {**row, "answer": row.get("answer") or value["text"]}
        elif "start" in value and kind == "reviews" and result["type"] in ("labels", "choices"):
            # A choice that is made for one region is its polarity, where the region's own label only marks it.
            span = spans.setdefault((value["start"], value["end"]), dict(value))
            span["labels"] = given if result["type"] == "choices" else span.get("labels") or given
        elif "start" not in value and result.get("type") == "textarea" and kind in _TYPED:
            row = {**row, _TYPED[kind]: " ".join(given)}
        elif "start" not in value and result.get("type") in ("choices", "taxonomy", "rating", "number"):
            answers[control] = _one_or_list([path[-1] for path in given] if result["type"] == "taxonomy" else given)
        else:
            reading.counts[f"results of Label Studio of the type {result.get('type')}, which this task cannot use"] += 1
    if kind == "reviews" and (spans or not answers):
        return {**row, "spans": list(spans.values())}
    if len(answers) == 1 and "label" not in reading.options.columns:
        return {**row, "label": next(iter(answers.values()))}
    return row | answers


def _label_studio_row(row: Record, kind: str, reading: ReadContext) -> Record:
    """From JSON-MIN or CSV, where each control is a column, and an empty one is left out."""
    bookkeeping = ("annotator", "annotation_id", "lead_time", "created_at", "updated_at")
    cells = {name: cell for name, cell in row.items() if name not in bookkeeping}
    for name, cell in list(cells.items()):
        if isinstance(cell, str) and (cell.startswith(('{"choices":', '[{"taxonomy":')) or is_span_list(cell)):
            cell = cells[name] = parse_list(cell)
        if isinstance(cell, dict) and "choices" in cell:
            cells[name] = cell["choices"]
        elif isinstance(cell, list) and cell and isinstance(cell[0], dict) and "taxonomy" in cell[0]:
            cells[name] = _one_or_list([path[-1] for path in cell[0]["taxonomy"]])
        elif kind == "reviews" and is_span_list(cell) and name not in reading.options.columns.values():
            cells["spans"] = cells.pop(name)
    is_bare = sum(cell not in (None, "") for name, cell in cells.items() if name != "id") == 1
    return {**cells, "spans": []} if kind == "reviews" and is_bare and row["annotation_id"] else cells


def _prodigy(task: Record, kind: str, reading: ReadContext) -> Any:
    row = {name: cell for name, cell in task.items() if name not in ("answer", "accept", "options", "tokens")}
    row = {name: cell for name, cell in row.items() if not name.startswith("_")}
    if not reading.with_labels:
        return row
    if task["answer"] == "ignore":
        reading.counts["tasks that were ignored in Prodigy, dropped"] += 1
        return DROPPED
    if task["answer"] == "reject":
        unmarked = {name: cell for name, cell in row.items() if name not in ("label", "spans")}
        if "label" in task and f"not {task['label']}" in reading.options.labels:
            return {**unmarked, "label": f"not {task['label']}"}
        hint = f" (data.labels={{'not {task['label']}': NAME}} makes a class of them)" if "label" in task else ""
        reading.counts[f"tasks that were rejected in Prodigy, left without a label{hint}"] += 1
        return unmarked
    if isinstance(task.get("accept"), list):
        style = task.get("config", {}).get("choice_style") if isinstance(task.get("config"), dict) else None
        row["label"] = task["accept"] if style == "multiple" else _one_or_list(task["accept"])
    if kind == "reviews" and task.get("_view_id") in ("ner", "spans"):
        return {**row, "partial": True}  # One span was judged, and nobody looked for others.
    return {"spans": [], **row} if kind == "reviews" and "tokens" in task else row


def _doccano(row: Record, kind: str) -> Record:
    """It lists a text's classes even where there is one, and older versions call the text `data`."""
    cells = {name: cell for name, cell in row.items() if name != "Comments"}
    if "text" not in cells and "data" in cells:
        cells["text"] = cells.pop("data")
    return cells if kind == "reviews" or is_span_list(row["label"]) else {**cells, "label": _one_or_list(row["label"])}


def _one_or_list(names: Any) -> Any:
    return names if not isinstance(names, list) or len(names) > 1 else names[0] if names else None
