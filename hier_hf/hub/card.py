"""The model card of a training run, written from plain data. A user's text stays text in it."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import EvalResult, ModelCardData

from ..models.common.errors import InputError, printable, quoted
from .metadata import dataset_id, valid_hub_metadata

# An underscore inside a word is no emphasis, and is left as it is so that names stay readable in the source.
_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#!]|(?<![^\W_])_|_(?![^\W_])")

_NON_COMMERCIAL = re.compile(r"\bnc\b|non-?commercial|research", flags=re.IGNORECASE)
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---\r?\n(.*?)\r?\n---\r?\n", flags=re.DOTALL)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
)

Result = Mapping[str, Any]


def escape(value: object) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], printable(" ".join(str(value).split())))


def interval_text(interval: Mapping[str, Any], signed: bool = False) -> str:
    """An interval in percent: "84.1 (81.7 to 86.3)"."""
    value, low, high = (format(100 * interval[key], "+.1f" if signed else ".1f") for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def figure_text(value: object) -> str:
    """A float is a fraction, and is shown in percent."""
    return f"{100 * value:.1f}" if isinstance(value, float) else printable(str(value))


def table(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [map(escape, columns), ["---"] * len(columns)]
    lines += [[escape(figure_text(row.get(column, ""))) for column in columns] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


_TEMPLATES.filters.update(
    text=escape, table=table, interval=interval_text, python=repr, dedent=lambda text: textwrap.dedent(text).strip("\n")
)


def is_non_commercial(data_license: str | None) -> bool:
    return bool(_NON_COMMERCIAL.search(data_license or ""))


_TEMPLATES.tests["non_commercial"] = is_non_commercial


@dataclass
class CardSettings:
    """The `card` part of a recipe.

    Args:
        license: The model's licence. One that the Hub does not list becomes "other", under that name.
        language: The data's language codes.
        data: The data set's name; the training file's by default.
        data_credit: Who made and labelled the data.
        data_license: The data's terms. With "NC", "non-commercial" or "research" in them, the card warns.
        limits: What else a user of this model should know.
        license_name, license_link: For the licence "other", its name and the address of its text.
    """

    license: str | None = None
    language: str | list[str] | None = None
    data: str | None = None
    data_credit: str | None = None
    data_license: str | None = None
    limits: str | None = None
    license_name: str | None = None
    license_link: str | None = None


@dataclass(frozen=True)
class Description:
    """What holds for every model of an architecture.

    `example` is an input for its pipeline, and `packages` are those that it needs besides torch and transformers.
    """

    title: str
    summary: str
    diagram: str
    limits: tuple[str, ...]
    example: Any
    hub_task: str = "text-classification"
    packages: tuple[str, ...] = ()


def description_part(part: str, description: Description, pipeline_task: str) -> str:
    """The Markdown of "about" or "limits", as every card of the architecture has it."""
    macros: Any = _TEMPLATES.get_template("description.md.jinja").module
    return macros.about(description, pipeline_task) if part == "about" else macros.limits(description)


def with_model_named(card: bytes, repo_id: str) -> bytes:
    """A generated card, with an example that loads `repo_id`."""
    named = card.replace(b"model=MODEL,", f'model="{repo_id}",'.encode())
    return named.replace(b" For `MODEL`, put the model's folder or Hub id.", b"")


def with_accepted_metadata(card: bytes, repo_id: str) -> bytes:
    """A card that was edited, or written by an earlier release, as the Hub takes it. A sound one stays as it is."""
    try:
        metadata = yaml.safe_load(found[1]) if (found := _FRONT_MATTER.match(card)) else None
    except yaml.YAMLError as error:
        raise InputError(f"README.md: its front matter is no YAML ({quoted(error, 200)}). Mend it.") from None
    if found is None or not isinstance(metadata, dict):
        return card
    mended = valid_hub_metadata(metadata | ({"base_model": None} if metadata.get("base_model") == repo_id else {}))
    return card if mended == metadata else _front_matter(mended).encode() + card[found.end() :]


def _front_matter(metadata: Mapping[str, Any]) -> str:
    return f"---\n{yaml.dump(dict(metadata), Dumper=_OneLineDumper, sort_keys=False, allow_unicode=True)}---\n"


class _OneLineDumper(yaml.SafeDumper):
    """It writes line breaks as escapes, since a line of dashes in a text would end the front matter."""

    event: Any

    def choose_scalar_style(self) -> Any:
        return '"' if "\n" in self.event.value else super().choose_scalar_style()


def write_card(
    folder: Path,
    name: str,
    settings: CardSettings,
    description: Description,
    pipeline_task: str,
    run: Mapping[str, Any],
    figures: Mapping[str, Mapping[str, Any]],
    example: Mapping[str, Any] | None = None,
) -> None:
    """Write `README.md`. `run` and `figures` are the contents of `run.json` and `metrics.json`.

    `example` is what the widget on the model's page shows.
    """
    source = run["data"].get("train", {}).get("name", "the author's own records")
    data_name = settings.data or source
    name, data_name = " ".join(name.split()), " ".join(data_name.split())
    results = [
        EvalResult(
            task_type=description.hub_task,
            dataset_type=dataset_id(source) or data_name,
            dataset_name=data_name,
            dataset_split=split,
            metric_type=metric,
            metric_value=interval["value"],
        )
        for split, evaluation in figures.items()
        for metric, interval in evaluation["metrics"].items()
        if math.isfinite(interval["value"])
    ]
    front_matter = ModelCardData(
        license=settings.license,
        license_name=settings.license_name,
        license_link=settings.license_link,
        language=settings.language,
        datasets=[on_hub] if (on_hub := dataset_id(source)) else None,
        library_name="transformers",
        base_model=run["base_model"],
        pipeline_tag=description.hub_task,
        tags=["hier-hf", run["architecture"], pipeline_task],
        model_name=name,
        eval_results=results or None,
        widget=[example] if example else None,
    )
    body = _TEMPLATES.get_template("card.md.jinja").render(
        name=name,
        data_name=data_name,
        card=settings,
        description=description,
        pipeline_task=pipeline_task,
        run=run,
        figures=figures,
        has_recipe=(folder / "recipe.yaml").is_file(),
        plots=sorted(path.stem for path in folder.glob("plots/*.png")),
    )
    (folder / "README.md").write_text(
        f"{_front_matter(valid_hub_metadata(front_matter.to_dict()))}\n{body}", encoding="utf-8"
    )


def widget_example(hub_task: str, record: Result, result: Result, items: Sequence[Any]) -> dict[str, Any]:
    """From a checked record, the pipeline's result for it, and that result's flat items."""
    if hub_task == "question-answering":
        output = {"answer": result["answer"], "score": round(result["score"], 3)}
        return {"text": record["question"], "context": _text_of(record["context"]), "output": output}
    if hub_task == "summarization":
        return {"text": _text_of(record), "output": {"text": result["summary_text"]}}
    return {"text": _text_of(record), "output": _bars(items)}


def _bars(items: Sequence[Any]) -> list[dict[str, Any]]:
    """The scores of a record's labels; or where it has several items, the label of each."""
    if len(items) == 1 and "scores" in items[0].entry:
        bars = sorted(items[0].entry["scores"].items(), key=lambda bar: -bar[1])[:10]
    else:
        bars = [(_caption(item), 1.0 if item.score is None else item.score) for item in items]
    return [{"label": label, "score": round(score, 3)} for label, score in bars]


def _caption(item: Any) -> str:
    if isinstance(item.label, Mapping):
        label = item.label.get("text", "none")
    elif isinstance(item.label, list):
        label = ", ".join(item.label) or "none"
    else:
        label = f"{item.label:.4g}" if isinstance(item.label, float) else str(item.label)
    if item.turn is not None:
        return f"message {item.turn}{'' if item.kind == 'turn' else f', {item.kind}'}: {label}"
    return f"{item.place.get('term') or item.place.get('category') or item.kind}: {label}"


def _text_of(value: Any) -> str:
    """The texts of a record, a line for each message, section or context."""
    if isinstance(value, list):
        return "\n".join(map(_text_of, value))
    title = next((value[key] for key in ("speaker", "heading", "title") if value.get(key)), None)
    if parts := value.get("messages") or value.get("sections"):
        return "\n".join(filter(None, [title, _text_of(parts)]))
    text = value.get("text") or " ".join(sentence.strip() for sentence in value.get("sentences", []))
    return f"{title}: {text}" if title else text
