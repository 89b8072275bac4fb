"""A zip archive as a folder, since that is how most programs hand over an export."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from ...models.common.errors import InputError
from .source import Source

MEDIA_SUFFIXES = frozenset(
    ".jpg .jpeg .png .gif .webp .heic .bmp .tif .tiff .ico .tgs .mp3 .m4a .aac .ogg .opus .wav .amr .flac .mp4 .mov "  # noqa: SIM905
    ".webm .avi .mkv .3gp .vcf".split()
)
_MOST_FILES = 200_000


@contextmanager
def unpacked(source: Source) -> Iterator[Path]:
    """A folder with the archive's files, of which pictures and sounds are left empty. It is gone afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, PurePath(source.name).stem.strip(".") or "archive")
        try:
            with zipfile.ZipFile(source.seekable()) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                if len(members) > _MOST_FILES:
                    raise InputError(f"it holds more than {_MOST_FILES:,} files. Unpack it, and give the folder.")
                for member in members:
                    if PurePath(member.filename).suffix.lower() in MEDIA_SUFFIXES:
                        member.file_size = member.compress_size = member.CRC = 0
                source.check_size(sum(member.file_size for member in members))
                archive.extractall(folder, members)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, UnicodeError, OverflowError) as error:
            raise InputError(f"the zip archive cannot be unpacked ({error}). Unpack it, and give the folder.") from None
        inside = [path for path in folder.iterdir() if path.name != "__MACOSX"]
        yield inside[0] if len(inside) == 1 and inside[0].is_dir() else folder
