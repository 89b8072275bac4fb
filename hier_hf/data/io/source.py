"""Bytes to text, for every reader: compression, encodings and line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any

import chardet

from ...models.common.errors import InputError, quoted

MAX_FILE_BYTES = 2 * 1024**3
MAX_DEPTH = 200
_HEAD_BYTES = 1024**2
_MOST_EXPANSION = 1032  # Of gzip.
_LINE_END = re.compile(r"\r\n|\r|\n")
_UNDECODED = re.compile("[\udc80-\udcff]")
# What Windows and Excel write. With rarer ones to choose from, short texts are guessed wrongly more often.
_LIKELY_ENCODINGS = [
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254"),
    *("cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5", "koi8-r", "euc-jp"),
]


class Source:
    """A file or stream that is read once. Its head can be looked at beforehand, to recognise the format.

    `subfolders` lie between the folder that the user named and the file.
    """

    subfolders: tuple[str, ...] = ()

    def __init__(
        self,
        name: str,
        stream: Any,
        encoding: str | None = None,
        max_bytes: int = MAX_FILE_BYTES,
        max_depth: int = MAX_DEPTH,
    ) -> None:
        self.name, self.max_bytes, self.max_depth = name, max_bytes, max_depth
        self._stated_encoding = encoding
        self._file = stream if stream.seekable() and stream.tell() == 0 else None
        self.head_bytes: bytes = stream.read(_HEAD_BYTES)
        self._is_compressed = self.head_bytes.startswith(b"\x1f\x8b")
        if self._is_compressed:
            stream = gzip.GzipFile(fileobj=_rejoin(self.head_bytes, stream))
            with self._readable():
                self.head_bytes = stream.read(_HEAD_BYTES)
        self._stream = _rejoin(self.head_bytes, stream)

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_binary_table(self) -> bool:
        return self.head_bytes.startswith((b"PAR1", b"PK\x03\x04"))

    @property
    def is_pdf(self) -> bool:
        return self.head_bytes.startswith(b"%PDF-")

    @property
    def is_binary(self) -> bool:
        return self.is_binary_table or self.is_pdf

    @property
    def file_name(self) -> str:
        """Its path within the folder that the user named, which is the id of a record that is a whole file."""
        return "/".join([*self.subfolders, PurePath(self.name).name])

    @cached_property
    def encoding(self) -> str:
        encoding = self._stated_encoding or _find_encoding(self.head_bytes)
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"there is no encoding {quoted(encoding)}. Set data.encoding, to utf-8 for one.") from None
        name = codecs.lookup(encoding).name
        return "utf-8-sig" if name == "utf-8" else name

    @cached_property
    def head(self) -> str:
        return "" if self.is_binary else self.head_bytes[:65536].decode(self.encoding, errors="ignore")

    @cached_property
    def head_lines(self) -> list[str]:
        """The first lines that are not blank."""
        return [line for line in _LINE_END.split(self.head, 200)[:200] if line.strip()][:50]

    def raw_lines(self) -> Iterator[str]:
        """Lines with their ends. Only CR and LF end one: U+0085 and U+2028 are text."""
        longest = max(1, self.max_bytes // 4)  # A character may take four bytes in memory.
        with self._readable():
            text = io.TextIOWrapper(self._stream, self.encoding, "surrogateescape", newline="")
            for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                if len(line) > longest:
                    raise InputError(
                        f"a line has more than {longest:,} characters. Split it, or raise data.max_file_bytes."
                    )
                yield self._checked(line, number)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Lines without their ends, numbered from 1."""
        return ((number, line.rstrip("\r\n")) for number, line in enumerate(self.raw_lines(), 1))

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in self.lines() if line.strip())

    def whole_bytes(self) -> bytes:
        whole = io.BytesIO()
        with self._readable():
            self._measure()
            while block := self._stream.read(_HEAD_BYTES):
                whole.write(block)
                self.check_size(whole.tell())
        return whole.getvalue()

    def whole_text(self) -> str:
        with self._readable():
            return self._checked(self.whole_bytes().decode(self.encoding, "surrogateescape"), 1)

    def _checked(self, text: str, first_line: int) -> str:
        if not text.isascii() and (stray := _UNDECODED.search(text)):
            *earlier, start_of_line = _LINE_END.split(text[: stray.start()])
            raise InputError(
                f"not all of it is {self.encoding.removesuffix('-sig')}: line {first_line + len(earlier)} has a stray "
                f"byte after {quoted(start_of_line[-30:])}. Type that character again. If the whole file has another "
                "encoding, name it with --set data.encoding=NAME."
            )
        return text

    def seekable(self) -> Any:
        """The bytes as a file that can be read in any order. One that is so already is not copied into memory."""
        if self._file is None or self._is_compressed:
            return io.BytesIO(self.whole_bytes())
        self._file.seek(0)
        return self._file

    def check_depth(self, level: list[Any], children_of: Callable[[Any], Iterable[Any]]) -> None:
        """Refuse a tree, given by its roots, that has more than `max_depth` levels."""
        for _ in range(self.max_depth):
            if not (level := [child for node in level for child in children_of(node)]):
                return
        raise InputError(f"it is nested too deeply, beyond {self.max_depth} levels. Raise data.max_depth.")

    def _measure(self) -> None:
        """Where the size can be found without holding the content, refuse too large a one before it is held."""
        if self._file is None:
            return
        place, size = self._file.tell(), self._file.seek(0, io.SEEK_END)
        if self._is_compressed and size * _MOST_EXPANSION > self.max_bytes:
            self._file.seek(0)
            size = gzip.GzipFile(fileobj=self._file).seek(self.max_bytes + 1)
        self._file.seek(place)
        if size > _HEAD_BYTES:
            self.check_size(size)

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise InputError(
                f"more than {self.max_bytes:,} bytes would have to be read at once. "
                "Split the file, or raise data.max_file_bytes."
            )

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"not all of it is {self.encoding}. Save it as UTF-8, or set data.encoding.") from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the compressed data is damaged ({error}). Copy or compress the file again.") from None


def _find_encoding(head: bytes) -> str:
    """Text that is mostly UTF-8 is held to that. A code page would accept its stray bytes, and garble all the rest."""
    beyond_ascii = re.sub(r"[\x01-\x7f]+", "", head.decode(errors="replace"))
    if "\0" not in beyond_ascii and 2 * beyond_ascii.count("\ufffd") <= len(beyond_ascii):
        return "utf-8"
    if guess := chardet.detect(head, max_bytes=len(head), include_encodings=_LIKELY_ENCODINGS)["encoding"]:
        return guess
    raise InputError("it holds NUL or other bytes that are not text. Save it as UTF-8 text, Parquet or .xlsx.")


def _rejoin(head: bytes, rest: Any) -> io.BufferedReader:
    """`head` and then `rest` as one stream, since standard input cannot be wound back."""

    class Rejoined(io.RawIOBase):
        replay = io.BytesIO(head)

        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            return self.replay.readinto(buffer) or rest.readinto(buffer)

    return io.BufferedReader(Rejoined())
