"""A file as people really save it gives the records of a clean one."""

import contextlib
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hier_hf import InputError
from hier_hf.data.sampling import hold_out, sample
from hier_hf.tasks import TASKS

from ..support import reader

read = reader("hag-moe")

ROWS = [["text", "aspect", "label"], ["Le café, “très” bon", "café", "positive"], ["NA", "NA", "neutral"]]
ROWS += [["007", "007", "negative"]]
CLEAN = 'text,aspect,label\n"Le café, “très” bon",café,positive\nNA,NA,neutral\n007,007,negative\n'


def delimited(mark):
    return "".join(mark.join(row) + "\n" for row in ROWS)


def workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["My reviews"], [], *([None, *row] for row in ROWS)]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAVED = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": delimited("\t").encode("utf-16"),
    "windows.CSV": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "cr.csv": CLEAN.replace("\n", "\r").rstrip(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "semicolons.csv": delimited(";"),
    "declared.csv": "sep=;\n" + delimited(";"),
    "titled.txt": "Reviews, all of them\n\n" + CLEAN + ",,\n",
    "shouting.csv": CLEAN.replace("text,aspect,label", " TEXT ,Aspect ,LABEL"),
    "spaced.csv": 'text, aspect, label\n"Le café, “très” bon", "café", positive\nNA, NA, neutral\n007, 007, negative\n',
    "indexed.csv": "".join(f"{index or ''},{line},\n" for index, line in enumerate(CLEAN.splitlines())),
    "book.xlsx": workbook(),
    "array.jsonl": json.dumps(OBJECTS),
    "pretty.txt": json.dumps(OBJECTS, indent=2),
    "one-a-line.json": "[" + ",\n".join(map(json.dumps, OBJECTS)) + "]",
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_form_gives_the_clean_records(write, name):
    records, _ = read(write(name, SAVED[name]))
    assert records == read(write("clean.csv", CLEAN))[0]
    assert [record["text"] for record in records] == [row[0] for row in ROWS[1:]]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('text,aspect\n"good\nfood",food\n', "good\nfood"),
        ('text\taspect\n"good" food\tfood\n', '"good" food'),
        ('text\taspect\n"good food\tfood\n', '"good food'),
        ('{"text": "good\u2028food\u0085"}\n{"text": "x"}\n', "good\u2028food\u0085"),
        ('text\n"good, food"\n', "good, food"),
        ("text\ngood, food\n", "good, food"),
        ("<?xml version='1.0' encoding='koi8-r'?><s><sentence><text>да</text></sentence></s>".encode("koi8-r"), "да"),
    ],
)
def test_awkward_text_stays_whole(write, content, text):
    assert read(write("awkward.txt", content))[0][0]["text"] == text


@pytest.mark.parametrize(
    ("encoding", "lines"),
    [
        ("cp1250", ["Obsługa była miła i szybka.", "Zupa była zimna i za słona.", "Świetna kawa i duże ciastka."]),
        ("cp1251", ["Суп был холодный, но персонал очень добрый."]),
        ("cp1252", ["The crème brûlée was superb, and the waiter’s advice too."]),
        ("cp1253", ["Η σούπα ήταν κρύα, αλλά το προσωπικό ήταν ευγενικό."]),
        ("cp932", ["スープは冷たかったが、店員は親切だった。"]),
    ],
)
def test_guessed_encoding_is_reported_and_can_be_set(write, encoding, lines):
    path, records = write("saved.txt", "\r\n".join(lines).encode(encoding)), [{"text": line} for line in lines]
    notice = f"files that are not UTF-8, read by a guess as {encoding} (data.encoding sets another)"
    assert read(path, format="lines") == (records, {notice: 1})
    assert read(path, format="lines", encoding=encoding) == (records, {})


def test_stray_byte_in_utf8_is_refused_with_its_line(write):
    path = write("reviews.csv", "text\nFine crème brûlée\nA nice café\n".encode() + b"The waiter\x92s manner\n")
    with pytest.raises(InputError, match='line 4 has a stray byte after "The waiter"'):
        read(path)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,aspect\ngood, tasty food,food\n", {}, "row 2: it has 3 cells for 2 columns"),
        ('text,aspect\nfine,fine\n"good food,food\n', {}, "quotes of row 3 do not pair up"),
        ("text,text\na,b\n", {}, 'two columns are named "text"'),
        ('{"text": "a"}\n{"text": }\n', {}, "line 2: it is not valid JSON"),
        ("[" * 100_000, {}, "nested too deeply"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "compressed data is damaged"),
        (b"PK\x03\x04 no workbook", {}, "no readable .xlsx"),
        (b"PAR1 no table", {}, "Parquet data is damaged"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not all of it is utf-8"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (CLEAN, {"format": "tabel"}, 'Did you mean "table"'),
        (CLEAN, {"columns": {"review": "text"}}, "maps our names to yours"),
        (gzip.compress(json.dumps(OBJECTS * 100).encode()), {"max_file_bytes": 1000}, "raise data.max_file_bytes"),
    ],
    ids=range(13),
)
def test_unreadable_file_gets_a_clear_error(write, content, options, message):
    with pytest.raises(InputError, match=f"bad.txt.*{message}"):
        read(write("bad.txt", content), **options)


def test_missing_file_suggests_its_neighbour(write, tmp_path):
    write("reviews.csv", CLEAN)
    with pytest.raises(InputError, match=r'no such file or folder\. Did you mean "reviews\.csv"'):
        read(tmp_path / "review.csv")


FRAGMENTS = ["text", "aspect", "aspects", "label", "messages", "start", "id", ",", "\t", "|", "\n", "\r", '"', "{", "}"]
FRAGMENTS += ["[", "]", ":", ": ", "$T$", "####", "<a>", "</a>", "1", "null", "é", "\0", "\ufeff", "[B-ASP]", " O -100"]
KEYS = st.sampled_from(
    ["text", "aspects", "term", "start", "end", "label", "messages", "content", "id", "split", "token"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "a", "a b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@pytest.mark.parametrize("architecture", TASKS)
@given(
    content=st.binary(max_size=60)
    | st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
    | st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=2).map(json.dumps)
)
def test_any_bytes_give_records_that_survive_writing_or_our_own_error(write, architecture, content):
    records = []
    with contextlib.suppress(InputError):
        records, _ = reader(architecture)(write("any.txt", content))
    if records:
        assert reader(architecture)(write("again.jsonl", "\n".join(map(json.dumps, records))))[0] == records


def test_sample_is_seeded_and_keeps_the_class_balance():
    records = [{"id": index, "label": "rare" if index < 100 else "common"} for index in range(1000)]

    def draw(seed):
        return sample(records, 50, lambda record: [record["label"]], seed)

    assert [record["label"] for record in draw(0)] == ["rare"] * 5 + ["common"] * 45
    assert draw(0) == draw(0) != draw(1)


def test_held_out_share_takes_whole_groups():
    records = [{"text": index % 50} for index in range(200)]
    kept, held = hold_out(records, 0.2, lambda record: record["text"], lambda record: [], seed=0)
    assert (len(kept), len(held)) == (160, 40)
    assert not {record["text"] for record in kept} & {record["text"] for record in held}
