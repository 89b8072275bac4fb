"""Saving a model with the code that loads it, in a way that leaves earlier files whole if it fails.

Model files import each other in two forms only: a sibling through one dot, and a shared file through the `common`
package. The copy turns the second form into the first. A flat copy has only the first, so it can be saved again.
"""

import inspect
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zlib import crc32

_LOCAL_IMPORT = re.compile(r"^from \.(?P<common>\.common\.)?(?P<module>\w+) import", flags=re.MULTILINE)
_ENTRY_FILES = ("configuration_", "modeling_", "pipeline_", "processing_")

_REQUIREMENTS = ("torch>=2.6", "transformers>=5.0,<6")
# The packages that only some models need, by the name that their code imports.
_FURTHER_REQUIREMENTS = {"sentencex": "sentencex>=1.0.32", "torch_geometric": "torch-geometric>=2.6.1"}
_HANDLER = '''"""Answers {{"inputs": ..., "parameters": {{...}}}} with the results of the model's pipeline."""

import transformers


class EndpointHandler:
    def __init__(self, path="."):
        if int(transformers.__version__.partition(".")[0]) < 5:
            raise RuntimeError("This model needs transformers 5. Use an image that has it; see requirements.txt.")
        self.pipe = transformers.pipeline({task!r}, model=str(path), trust_remote_code=True)

    def __call__(self, data):
        return self.pipe.answer_request(data)
'''


class WriteError(OSError):
    """A file could not be written. The message names it, and says what to do."""


@contextmanager
def writing_to(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to write into one `WriteError`."""
    try:
        yield
    except (WriteError, TypeError, ValueError):  # The last two are faults of what is written, and not of the disk.
        raise
    except Exception as error:  # safetensors, tokenizers, torch and lxml have no error class in common.
        raise WriteError(
            f"{folder} could not be written ({error}). What was saved before is whole. Make room on the disk, or "
            "check the folder's permissions."
        ) from error


@contextmanager
def staged(folder: str | os.PathLike[str], replaces: str | None = None) -> Iterator[Path]:
    """An empty folder to write into. Once all is written, its files move into `folder`.

    Earlier files whose names match the pattern `replaces` go, unless they were written again.
    """
    target = Path(folder)
    with writing_to(folder):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=target) as temporary:
            # It has the folder's name, which `push_to_hub=True` takes for the repository's.
            (stage := Path(temporary, target.resolve().name or "model")).mkdir()
            yield stage
            written = [path.relative_to(stage) for path in stage.rglob("*") if path.is_file()]
            # safetensors makes its files private. A new folder's mode shows what the user's umask allows.
            mode = stage.stat().st_mode & 0o666
            for name in written:
                with suppress(OSError):  # Some file systems have no modes.
                    (stage / name).chmod(mode)
                (target / name).parent.mkdir(exist_ok=True)
                (stage / name).replace(target / name)
        for path in target.iterdir():
            if replaces and re.fullmatch(replaces, path.name) and Path(path.name) not in written:
                path.unlink()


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


def write_endpoint_files(stage: Path, folder: str | os.PathLike[str], task: str) -> None:
    """Write them into `stage`, which holds the model's code and will move into `folder`. A user's own files stay."""
    code = "".join(path.read_text(encoding="utf-8") for path in stage.glob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", code, flags=re.MULTILINE))
    requirements = [*_REQUIREMENTS, *(line for name, line in _FURTHER_REQUIREMENTS.items() if name in imported)]
    for name, text in {
        "handler.py": _HANDLER.format(task=task),
        "requirements.txt": "\n".join(requirements) + "\n",
    }.items():
        earlier = Path(folder, name)
        if not earlier.exists() or _signed((old := earlier.read_bytes()).partition(b"\n")[2]) == old:
            (stage / name).write_bytes(_signed(text.encode()))


def _signed(content: bytes) -> bytes:
    """Its first line shows later whether anyone has changed it."""
    return b"# Written by save_pretrained (%08x), which leaves it alone once you change it.\n%s" % (
        crc32(content),
        content,
    )
