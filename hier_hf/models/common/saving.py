"""Saving that leaves a folder's earlier files whole if it fails."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# safetensors, tokenizers, torch and lxml each tell of a failed write in their own way, and none as an `OSError`.
_FAILED_WRITE = re.compile(r"os error \d+|I/?O ?error|IO_[A-Z]+|write failed|unexpected pos", flags=re.IGNORECASE)


@contextmanager
def writing_to(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Turn any library's failure to write into one `OSError`."""
    try:
        yield
    except Exception as error:
        is_told = isinstance(error, OSError) and error.errno is None
        if is_told or not (isinstance(error, OSError) or _FAILED_WRITE.search(str(error))):
            raise
        raise OSError(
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
