"""Copies a model's source into its folder, in the flat form that the Hub's loader can follow.

Model files import each other in two forms only: a sibling through one dot, and a shared file through the `common`
package. The copy turns the second form into the first. A flat copy has only the first, so it can be saved again.
"""

import inspect
import os
import re
from pathlib import Path

_LOCAL_IMPORT = re.compile(r"^from \.(?P<shared>\.common\.)?(?P<module>\w+) import", flags=re.MULTILINE)


def class_reference(shipped_class: type) -> str:
    """The name of a class as `auto_map` and `custom_pipelines` spell it."""
    return f"{Path(inspect.getfile(shipped_class)).stem}.{shipped_class.__name__}"


def defining_class(owner: type, attribute: str) -> type:
    """The ancestor of `owner` that sets `attribute`. Its code is what ships: a user's subclass may live anywhere."""
    return next(ancestor for ancestor in owner.__mro__ if attribute in vars(ancestor))


def copy_source(shipped_class: type, folder: str | os.PathLike[str]) -> None:
    """Write the file of `shipped_class`, and every file that it needs, into `folder`."""
    sources: dict[str, str] = {}
    pending = [Path(inspect.getfile(shipped_class))]
    while pending:
        path = pending.pop()
        if path.name in sources:
            continue
        source = path.read_text(encoding="utf-8")
        sources[path.name] = _LOCAL_IMPORT.sub(r"from .\g<module> import", source)
        for match in _LOCAL_IMPORT.finditer(source):
            home = path.parent.with_name("common") if match["shared"] else path.parent
            pending.append(home / f"{match['module']}.py")

    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        Path(folder, name).write_text(source, encoding="utf-8")


class ShipsOwnCode:
    """Keeps transformers from copying source itself, which it cannot do across our folders."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Nothing to do: `save_pretrained` always writes the code and the `auto_map`."""
