"""Making a saved model's folder a complete repository and pushing it, from the command or from `HierTrainer`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import CommitInfo

from ..evaluation.results import Evaluation
from ..hub.card import CardSettings, widget_example, with_accepted_metadata, with_model_named, write_card
from ..hub.metadata import is_repo_id
from ..hub.pushing import PLOTS, WEIGHTS, Files, Repository, check_repo_id, repository_files, size_of
from ..models.common.errors import InputError
from ..pretrained.catalogue import named_by
from ..reports.evaluation_files import write_evaluations
from ..reports.json_files import write_json
from ..tasks import task_of
from ..tasks.base import Task
from .folder import describe_machine
from .loading import load_config, load_model, make_pipeline, saved_at, shown_name


def document_run(
    out: Path,
    card: CardSettings,
    origin: str,
    facts: Mapping[str, Any],
    evaluations: Mapping[str, Evaluation],
    device: torch.device,
    name: str | None = None,
) -> dict[str, Any]:
    """Write the figures, the plots, `run.json` and the card of a model trained from `origin`, and give the figures."""
    config = load_config(str(out))
    task = task_of(config)
    is_local = Path(origin).exists() or not is_repo_id(origin)
    run = {
        "architecture": task.name,
        "started_from": Path(shown_name(origin)).name if is_local else origin,
        "base_model": None if is_local else getattr(named_by(origin), "base", origin),
        "labels": task.class_names(config),
        "data_terms": {"data_credit": card.data_credit, "data_license": card.data_license},
        **facts,
        **describe_machine(device),
    }
    figures = write_evaluations(evaluations, out)
    write_json(out / "run.json", run)
    pipeline_task = task.model_class.pipeline_class.task_name
    example = _example_of(out, task)
    write_card(out, name or out.resolve().name, card, task.description, pipeline_task, run, figures, example)
    return figures


def _example_of(folder: Path, task: Task[Any]) -> dict[str, Any] | None:
    """What the saved model says of its task's example, unless its own limits refuse that."""
    with torch.random.fork_rng(devices=[]):  # Training may go on afterwards, so the device is spared too.
        pipe = make_pipeline(*load_model(str(folder)))
        try:
            result = pipe(record := pipe.processor.check(task.description.example))
        except InputError:
            return None
    return widget_example(task.description.hub_task, record, result, task.items(record, result))


def files_to_push(folder: Path, repo_id: str) -> Files:
    """The files as they are sent: the card's example names the repository, and its metadata suits the Hub."""
    check_repo_id(repo_id)
    files = repository_files(folder)
    if isinstance(card := files.get("README.md"), Path):
        files["README.md"] = with_accepted_metadata(with_model_named(card.read_bytes(), repo_id), repo_id)
    return files


def push_folder(folder: Path, repository: Repository, message: str, revision: str | None = None) -> CommitInfo:
    """Weights and plots of an earlier push go, and other files stay."""
    return repository.commit(files_to_push(folder, repository.id), [*WEIGHTS, PLOTS], message, revision)


def check_push(model: str, repo_id: str) -> dict[str, int]:
    """The size of each file that would be sent, of a model that has been shown to load."""
    check_repo_id(repo_id)
    files = files_to_push(Path(saved_at(model)), repo_id)
    load_model(model)
    return {name: size_of(content) for name, content in files.items()}


def push(model: str, repo_id: str, private: bool) -> str:
    """Give the address of the model's page."""
    check_push(model, repo_id)
    repository = Repository(repo_id, private or None)
    push_folder(Path(saved_at(model)), repository, "Upload the model")
    return str(repository.url)
