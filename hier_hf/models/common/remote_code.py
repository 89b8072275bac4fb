"""Copies a model's source into its folder, in the flat form that the Hub's loader can follow.

Model files import each other in two forms only: a sibling through one dot, and a shared file through the `common`
package. The copy turns the second form into the first. A flat copy has only the first, so it can be saved again.
"""

import inspect
import os
import re
from pathlib import Path
from typing import Any

_LOCAL_IMPORT = re.compile(r"^from \.(?P<common>\.common\.)?(?P<module>\w+) import", flags=re.MULTILINE)
_ENTRY_FILES = ("configuration_", "modeling_", "pipeline_", "processing_")


def class_reference(shipped_class: type) -> str:
    """The name of a class as `auto_map` and `custom_pipelines` spell it."""
    return f"{Path(inspect.getfile(shipped_class)).stem}.{shipped_class.__name__}"


def defining_class(owner: type, attribute: str) -> type:
    """The ancestor of `owner` that sets `attribute`. Its code is what ships: a user's subclass may live anywhere."""
    return next(ancestor for ancestor in owner.__mro__ if attribute in vars(ancestor))


def source_files(entry: Path) -> dict[Path, str]:
    """The file `entry` and every file that it needs, each with its text in the flat form."""
    sources: dict[Path, str] = {}
    pending = [entry]
    while pending:
        if (path := pending.pop()) in sources:
            continue
        source = path.read_text(encoding="utf-8")
        sources[path] = _LOCAL_IMPORT.sub(r"from .\g<module> import", source)
        for match in _LOCAL_IMPORT.finditer(source):
            folder = path.parent.with_name("common") if match["common"] else path.parent
            pending.append(folder / f"{match['module']}.py")
    return sources


def copy_source(shipped_class: type, folder: str | os.PathLike[str]) -> None:
    sources = source_files(Path(inspect.getfile(shipped_class)))
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, source in sources.items():
        is_entry = path.name.startswith(_ENTRY_FILES)
        Path(folder, path.name).write_text(source + _indirect_imports(path) if is_entry else source, encoding="utf-8")


def _indirect_imports(entry: Path) -> str:
    """From a local folder, early versions of transformers 5 take only the files that the entry file itself names."""
    sources = source_files(entry)
    named = {entry.stem, *re.findall(r"from \.(\w+) import", sources[entry])}
    lines = [f"    from .{name} import __doc__\n" for name in sorted({path.stem for path in sources} - named)]
    return "".join(["\n\nif False:  # Further files that this one needs.\n", *lines]) if lines else ""


class CustomPipelines(dict[str, Any]):
    """A configuration's `custom_pipelines`, in which a task is also found under its `aliases`.

    A model's page on the Hub offers `pipeline()` with the name of a stock task, which must lead to ours. That name
    cannot be a second key: `pipeline()` without a task's name works only where there is exactly one.
    """

    def __contains__(self, task: object) -> bool:
        return super().__contains__(task) or any(task in entry.get("aliases", ()) for entry in self.values())

    def __missing__(self, task: str) -> Any:
        return {alias: entry for entry in self.values() for alias in entry.get("aliases", ())}[task]


class ShipsOwnCode:
    """Keeps transformers from copying source itself, which it cannot do across our folders."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Nothing to do: `save_pretrained` always writes the code and the `auto_map`."""

    def _get_files_timestamps(self, working_dir: str | os.PathLike[str]) -> dict[str, float]:
        """A push leaves out what it finds listed here. We save into an empty folder, and all in it is to be sent."""
        return {}
