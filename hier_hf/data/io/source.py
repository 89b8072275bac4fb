"""Bytes to text, for every reader: compression, encodings and line ends."""

import codecs
import gzip
import io
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import Any

import chardet

from ...models.common.conversations import check_lines
from ...models.common.errors import InputError, quoted
from ...models.common.records import MAX_CHARACTERS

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
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "it is an old Office file (.doc, .xls or .msg), or one with a password. "
    "Save it as .docx, .xlsx or .eml, without a password.",
    rb"\{\\rtf": "it is in Rich Text Format. Save it as .docx or as plain text.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "it is a picture. Run text recognition on it, and give the text.",
    rb"SQLite format 3\0": "it is an SQLite database. Export the table as CSV.",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ][0 ][0\0]": "it is an archive, and "
    "of those only zip and gzip are read. Unpack it, and give the file or the folder.",
}
# A file may have this many bytes of markup for each character that a record may have.
_MARKUP_FOR_A_CHARACTER = 16


class Source:
    """A file or stream that is read once. Its head can be looked at beforehand, to recognise the format.

    `subfolders` lie between the folder that the user named and the file. `counts` takes what is guessed or left out.
    `max_characters` and `max_messages` are the model's limits, by which a file far past them is refused unparsed.
    """

    subfolders: tuple[str, ...] = ()
    max_characters = max_messages = sys.maxsize

    def __init__(
        self,
        name: str,
        stream: Any,
        encoding: str | None = None,
        max_bytes: int = MAX_FILE_BYTES,
        max_depth: int = MAX_DEPTH,
    ) -> None:
        self.name, self.max_bytes, self.max_depth = name, max_bytes, max_depth
        self._stated_encoding, self.counts = encoding, Counter[str]()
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

    @cached_property
    def container(self) -> str | None:
        """Which of "pdf", "parquet", "word", "xlsx" and "zip" it is, or None for text. Other kinds are refused."""
        for signature, refusal in _NOT_READ.items():
            if re.match(signature, self.head_bytes, flags=re.DOTALL):
                raise InputError(refusal)
        if not self.head_bytes.startswith(b"PK\x03\x04"):
            is_pdf = re.match(rb"(?s)%PDF|.{1,1024}?%PDF-\d\.\d[\r\n ].{0,200}?\d+ \d+ obj", self.head_bytes)
            return "pdf" if is_pdf else "parquet" if self.head_bytes.startswith(b"PAR1") else None
        try:
            names = set(zipfile.ZipFile(self.seekable()).namelist())
        except (zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            return "word" if self.suffix == ".docx" else "zip" if self.suffix == ".zip" else "xlsx"
        if not names & {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}:
            return "zip"
        for folder, kind in [("word/", "word"), ("xl/", "xlsx")]:
            if any(name.startswith(folder) for name in names):
                return kind
        raise InputError(
            "it is a file of LibreOffice, PowerPoint, Pages or Numbers, or an e-book. Save it as .docx, .xlsx or PDF."
        )

    @property
    def is_binary_table(self) -> bool:
        return self.container in ("parquet", "xlsx")

    @property
    def file_name(self) -> str:
        """The file's path in the folder that the user named, which is the id of a record that is a whole file."""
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
        return "" if self.container else self.head_bytes[:65536].decode(self.encoding, errors="ignore")

    @cached_property
    def head_lines(self) -> list[str]:
        """The first lines that are not blank."""
        return [line for line in _LINE_END.split(self.head, 200)[:200] if line.strip()][:50]

    def raw_lines(self) -> Iterator[str]:
        """Lines with their ends. Only CR and LF end one: U+0085 and U+2028 are text."""
        longest = max(1, self.max_bytes // 4)  # A character may take four bytes in memory.
        with self._readable():
            text = io.TextIOWrapper(self._stream, self._counted_encoding(), "surrogateescape", newline="")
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
        if self._file is not None and not self._is_compressed and self._measure():
            self._file.seek(0)
            self.check_size(len(content := self._file.read()))
            return content
        whole = io.BytesIO()
        self._measure()
        with self._readable():
            while block := self._stream.read(_HEAD_BYTES):
                whole.write(block)
                self.check_size(whole.tell())
        return whole.getvalue()

    def whole_text(self) -> str:
        with self._readable():
            return self._checked(self.whole_bytes().decode(self._counted_encoding(), "surrogateescape"), 1)

    def record_text(self) -> str:
        """As `whole_text`, where all of it is to be one record's text."""
        self.check_characters(self._measure() // 4 - 1)
        self.check_characters(len(text := self.whole_text()))
        return text

    def record_lines(self) -> Iterator[tuple[int, str]]:
        """As `lines`, where all of them are to be one conversation."""
        size = 0
        for number, line in self.lines():
            check_lines(number, self.max_messages)
            self.check_markup(size := size + len(line))
            yield number, line

    def _counted_encoding(self) -> str:
        if not (self._stated_encoding or self.encoding.startswith("utf")):
            self.counts[
                f"files that are not UTF-8, read by a guess as {self.encoding} (data.encoding sets another)"
            ] += 1
        return self.encoding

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
            self._file, self._is_compressed = io.BytesIO(self.whole_bytes()), False
        self._file.seek(0)
        return self._file

    def check_depth(self, level: list[Any], children_of: Callable[[Any], Iterable[Any]]) -> None:
        """Refuse a tree, given by its roots, that has more than `max_depth` levels."""
        for _ in range(self.max_depth):
            if not (level := [child for node in level for child in children_of(node)]):
                return
        raise InputError(f"it is nested too deeply, beyond {self.max_depth} levels. Raise data.max_depth.")

    def check_characters(self, count: int) -> None:
        """Refuse a record whose text so far is past the limit. Just past it, the record's own check does so."""
        if count > self.max_characters + 1000:
            raise InputError(
                f"it has more than {self.max_characters:,} characters. Split it, or raise the model's max_characters."
            )

    def check_markup(self, size: int, tags: int = 0) -> None:
        """Refuse `size` bytes that have to be parsed for one record, where that is far more than its text may be."""
        self.check_size(size)
        most = max(self.max_characters, MAX_CHARACTERS)
        if size > _MARKUP_FOR_A_CHARACTER * most or tags > most // 2:
            raise InputError(
                f"it holds more markup than a record of {most:,} characters needs. Save it as plain text, split it, "
                "or raise the model's max_characters."
            )

    def _measure(self) -> int:
        """The size, where it can be found without holding the content, and else 0. Too large a one is refused."""
        if self._file is None:
            return 0
        place, size = self._file.tell(), self._file.seek(0, io.SEEK_END)
        if self._is_compressed and size * _MOST_EXPANSION > self.max_bytes:
            self._file.seek(0)
            with self._readable():
                size = gzip.GzipFile(fileobj=self._file).seek(self.max_bytes + 1)
        self._file.seek(place)
        if size > _HEAD_BYTES:
            self.check_size(size)
        return size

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
