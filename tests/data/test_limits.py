"""Each limit from both sides, and files that are made to exhaust memory or time."""

import gzip
import io
import json
import resource
import zipfile
import zlib

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from hier_hf import InputError

from ..support import forked, hier_hf, reader, settings
from .test_chat_exports import EXPORTS

GIB = 1024**3
LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12))


def nested_json(depth):
    return '{"text": "a", "extra": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


def nested_xml(depth):
    return "<a>" * (depth - 2) + "<sentence><text>a</text></sentence>" + "</a>" * (depth - 2)


def nested_html(depth):
    return "<html><body>" + "<div>" * (depth - 2) + "a"


def sheet_of(size):
    """A workbook whose sheet expands by `size` bytes."""
    workbook, plain, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["text"], ["Good tea"]):
        workbook.active.append(row)
    workbook.save(plain)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            with target.open(name, "w", force_zip64=True) as member:
                member.write(source.read(name))
                for _ in range(size // 2**16 * ("sheet1" in name)):
                    member.write(b" " * 2**16)
    return packed.getvalue()


def archive_of(name, start, piece, size, end=b"", like=None):
    """A zip archive whose member `name` has `size` bytes of `piece`. Its other members are those of the file `like`."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for other in set(zipfile.ZipFile(like).namelist()) - {name} if like else ():
            target.writestr(other, zipfile.Path(like, other).read_bytes())
        with target.open(name, "w", force_zip64=True) as member:
            member.writelines([start, *[piece * (2**20 // len(piece))] * (size // 2**20), end])
    return packed.getvalue()


def word_of(piece, size):
    start = b'<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
    end, like = b"</w:body></w:document>", EXPORTS / "documents/letter.docx"
    return archive_of("word/document.xml", start, piece, size, end, like)


def pdf_of(size):
    return b"%PDF-1.4\n1 0 obj <</Filter/FlateDecode>>\nstream\n" + zlib.compress(b" " * size, 1) + b"\nendstream"


def parquet_of(size):
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a" * size]}), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def gzip_of(start, size):
    return gzip.compress(start) + gzip.compress(b"a" * 2**24) * (size // 2**24)


@pytest.mark.parametrize(
    ("architecture", "content_of", "setting"),
    [
        ("hag-moe", lambda size: "a" * size, "model.max_characters"),
        ("hier-document", lambda size: "a" * size, "model.max_characters"),
        (
            "hier-document-qa",
            lambda n: json.dumps({"question": "a", "context": [["", ["a" * (n - 1)]]]}),
            "model.max_characters",
        ),
        ("section-led", lambda size: "a" * size, "model.max_characters"),
        ("hier-utterance", lambda size: "Ann: a\n" * size, "model.max_messages"),
        ("conversation-gnn", lambda size: "Ann: a\n" * size, "model.max_messages"),
        ("hag-moe", nested_json, "data.max_depth"),
        ("hag-moe", nested_xml, "data.max_depth"),
        ("hier-document", nested_html, "data.max_depth"),
        ("hier-document", lambda size: gzip.compress(b"a" * size), "data.max_file_bytes"),
    ],
)
def test_limit_holds_from_both_sides_and_names_its_setting(write, architecture, content_of, setting):
    low = settings(f"{setting}=20")
    hier_hf("convert", architecture, write("at", content_of(20)), *low)
    said = hier_hf("convert", architecture, write("over", content_of(21)), *low, status=2).stderr
    assert setting.partition(".")[2] in said


def test_token_limit_holds_from_both_sides(trained, write):
    low = settings("model.max_tokens=20")
    hier_hf("predict", trained("hier-document"), write("at.txt", "a " * 20), *low)
    assert (
        "max_tokens"
        in hier_hf("predict", trained("hier-document"), write("over.txt", "a " * 21), *low, status=2).stderr
    )


@pytest.mark.parametrize("content_of", [sheet_of, parquet_of])
def test_packed_table_is_measured_unpacked(write, content_of):
    read = reader("hag-moe")
    assert len(read(write("small", content_of(2**16)), max_file_bytes=2**18)[0]) == 1
    with pytest.raises(InputError, match="max_file_bytes"):
        read(write("large", content_of(2**19)), max_file_bytes=2**18)


def stress(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.stress)


@pytest.mark.parametrize(
    ("command", "name", "content", "message"),
    [
        stress("convert hier-document", "a.txt.gz", lambda: gzip_of(b"a", 20 * GIB), "max_file_bytes", id="gzip"),
        stress("convert hag-moe", "a.jsonl.gz", lambda: gzip_of(b'{"text": "', 20 * GIB), "max_file_bytes", id="line"),
        stress("convert hag-moe", "a.xlsx", lambda: sheet_of(3 * GIB), "max_file_bytes", id="xlsx"),
        stress("convert hier-document", "a.txt.gz", lambda: gzip_of(b"a", 2 * GIB - 1), "max_", id="under 2 GiB"),
        stress("convert hier-utterance", "a.txt", lambda: "Ann: a\n" * 100_001, "max_messages", id="messages"),
        stress("convert hier-document", "a.zip", lambda: archive_of("a", b"", b"a", 3 * GIB), "max_file_b", id="zip"),
        ("convert hier-document", "a.docx", lambda: word_of(b"<w:p/>", 75 * 2**20), "markup"),
        ("convert hier-document", "a.docx", lambda: word_of(b" ", 100 * 2**20), "markup"),
        ("convert section-led", "a.pdf", lambda: pdf_of(100 * 2**20), "markup"),
        ("convert hier-document", "a.md", lambda: "*a* [b](c)\n\n" * 1_700_000, "max_characters"),
        ("convert hier-document", "a.html", lambda: "<p>a" * 5_000_000, "max_characters"),
        ("convert hier-utterance", "a.vtt", lambda: "00:01.000 --> 00:02.000\na\n\n" * 200_000, "max_messages"),
        ("convert hier-document", "a.txt", lambda: "a" * 5_000_001, "max_characters"),
        ("convert hag-moe", "a.xml", lambda: f'<!DOCTYPE a [<!ENTITY a0 "ha">{LAUGHS}]><a>&a12;</a>', "entit"),
        (
            "convert hag-moe",
            "a.xml",
            lambda: '<!DOCTYPE a [<!ENTITY e SYSTEM "stderr.txt">]><a>&e;</a>',
            "not expanded",
        ),
        ("convert hag-moe", "a.json", lambda: nested_json(100_000), "nested too deeply"),
        ("convert hag-moe", "a.xml", lambda: nested_xml(100_000), "depth"),
        ("convert hier-document", "a.html", lambda: nested_html(100_000), "depth"),
        ("convert section-led", "a.tex", lambda: r"\begin{document}\input{a}", "brings itself in"),
        ("convert section-led", "a.tex", lambda: r"\begin{document}" + "{" * 100_000 + "a" + "}" * 100_000, "nest"),
        ("train --out out", "a.yaml", lambda: "a: &a [1, 1]\nb: [*a, *a]", "YAML alias"),
        ("train --out out", "a.yaml", lambda: "a: " + "[" * 5000, "not valid YAML"),
        ("train --out out", "a.yaml", lambda: "a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_hostile_file_is_refused_within_4_gb(write, tmp_path, command, name, content, message):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))

    status, said = forked(tmp_path, *command.split(), write(name, content()), before=cap_memory)
    assert (status, said.count("\n")) == (2, 1), said
    assert message in said


@pytest.mark.parametrize("architecture", ["hag-moe", "conversation-gnn", "hier-document", "section-led"])
def test_long_lines_do_not_make_patterns_crawl(write, tmp_path, architecture):
    """A pattern of quadratic cost would need hours for any of these, and is ended by the cap on CPU time."""
    starts = {
        "log": "[10:00] <a> b\n[10:01] <a> b\n",
        "txt": "Title\n\n1 Introduction\n",
        "marked": "[B-ASP]a[E-ASP]\n",
    }
    for kind, start in starts.items():
        for number, piece in enumerate([" ", "1.", "<", "[B-ASP]", "I", "a-", "methods and ", "\t\r"]):
            write(f"data/{number}.{kind}", f"{start}{piece * (200_000 // len(piece))}!\n")

    def cap_time():
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    assert forked(tmp_path, "convert", architecture, tmp_path / "data", "--skip-invalid", before=cap_time)[0] == 0
