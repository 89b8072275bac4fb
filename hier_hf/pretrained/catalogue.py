"""Which ready-made models there are. A folder with an `entry.json` is one, so adding a model needs no code."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from typing_extensions import NotRequired, TypedDict

from ..models.common.errors import InputError, did_you_mean, quoted

HOME = Path(__file__).parent
ENTRY_FILE = "entry.json"
CHANGES_FILE = "changes.safetensors"


class BaseFile(TypedDict):
    """A file of the base model. Those that only configure it have no checksum, since their owners may tidy them."""

    bytes: int
    sha256: NotRequired[str]


@dataclass(frozen=True)
class ReadyMade:
    """An entry of the catalogue.

    Args:
        folder: Where its entry, its changes to the base, its configuration and its card lie.
        job: What it gives, in a few words.
        base: The Hub id of the model that it was trained from.
        base_files: The files of that model that it needs, by name.
        figures: Its headline results on test sets, as fractions, by a name for each.
        revisions: The commit of the base and of each companion, by its Hub id.
        companions: Other models that its pipeline loads, with their files. They are fetched with the base.
    """

    folder: Path
    job: str
    license: str
    base: str
    base_files: dict[str, BaseFile]
    figures: dict[str, float]
    revisions: dict[str, str]
    companions: dict[str, dict[str, BaseFile]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def download_bytes(self) -> int:
        return sum(file["bytes"] for files in [self.base_files, *self.companions.values()] for file in files.values())


def ready_made_models() -> dict[str, ReadyMade]:
    return _models_in(HOME)


def format_1_backbone(model: str) -> ReadyMade | None:
    """The backbone that the ready-made `model` had in 0.1.0, with its configuration. The layers above it are untrained,
    so it serves only an adapter or a checkpoint that was trained on it, and that brings those layers.
    """
    return _models_in(HOME / "format-1").get(model) if named_by(model) else None


def _models_in(folder: Path) -> dict[str, ReadyMade]:
    entries = sorted(folder.glob(f"*/{ENTRY_FILE}"), key=lambda path: path.parent.name)
    return {path.parent.name: ReadyMade(path.parent, **json.loads(path.read_bytes())) for path in entries}


def find_ready_made(name: str) -> ReadyMade:
    models = ready_made_models()
    if name not in models:
        raise InputError(f"there is no ready-made model {quoted(name)}. {did_you_mean(name, models)}")
    return models[name]


def named_by(model: str) -> ReadyMade | None:
    """The ready-made model that a user means by `model`, if any. A local folder of that name wins."""
    return None if Path(model).is_dir() else ready_made_models().get(model)
