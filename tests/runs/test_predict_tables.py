"""`predict --out` for tables: every row comes through as it was, and text stays text."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import datasets
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from transformers.pipelines.pt_utils import KeyDataset

import hier_hf as package
from hier_hf import InputError

from ..backbones import SAMPLES
from ..support import hier_hf, json_lines

HEADER = ["id", "zip", "text", "=note", "label"]
ROWS = [
    ["1234567890123456789", "00123", "Great screen,\r\nawful battery.", "=1+1", "é"],
    ["2", "", "", "@SUM(A1)", ""],
    ["", "", "", "", ""],
    ["4", "-5", "-The soup was cold.", "+44 20\x0b_x0041_", "#N/A"],
]
OURS = [
    "row",
    "aspect",
    "start",
    "end",
    "opinion",
    "category",
    "issue",
    "predicted_label",
    "score",
    "kind",
    "quote",
    "error",
]


def saved_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def lines_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return json_lines(path.read_text())
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def table(model, source, out, *arguments):
    hier_hf("predict", model, source, "--out", out, *arguments)
    return lines_of(out)


def by_row(lines):
    return list({int(line["row"]): line for line in lines}.values())


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_users_columns_come_through_unchanged_and_every_row_is_there(run, tmp_path, suffix):
    lines = table(run, saved_csv(tmp_path / "in.csv", [HEADER, *ROWS]), tmp_path / f"out{suffix}")
    assert [[line[name] for name in HEADER] for line in by_row(lines)] == ROWS
    assert [line["row"] for line in by_row(lines)] == [0, 1, 2, 3]
    assert not any(line.get("error") for line in lines)
    found = [line for line in lines if line.get("aspect")]
    assert found
    assert all(line["text"][line["start"] : line["end"]] == line["aspect"] and line["category"] for line in found)


def test_csv_opens_in_excel_with_its_accents_and_without_formulas(run, tmp_path):
    lines = by_row(table(run, saved_csv(tmp_path / "in.csv", [HEADER, *ROWS]), tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(lines[0]) == ["id", "zip", "text", "'=note", "label", *OURS]
    assert [line["'=note"][:4] for line in lines] == ["'=1+", "'@SU", "", "'+44"]
    assert [lines[0][name] for name in HEADER[:3]] == ROWS[0][:3]
    assert (lines[3]["zip"], lines[3]["text"]) == ("-5", "'-The soup was cold.")


def test_xlsx_holds_text_as_text_and_reads_back_the_same(run, tmp_path):
    table(run, saved_csv(tmp_path / "in.csv", [HEADER, *ROWS]), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet.iter_rows(max_col=5) for cell in row if cell.value} == {"s"}
    again = table(run, tmp_path / "out.xlsx", tmp_path / "again.jsonl")
    assert [[line[name] or "" for name in HEADER] for line in {line["id"]: line for line in again}.values()] == ROWS


def test_typed_cells_keep_their_types(run, tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["text", "day", "stars", "zip"],
        ["Fine soup.", datetime(2024, 3, 1, 9, 30), 4, 123],
        [],
        [None, None, 2],
    ]:
        book.active.append(row)
    book.active["D2"].number_format = "00000"
    book.active["A9"].number_format = "0"  # Formatted rows below the table are none of its rows.
    book.save(tmp_path / "in.xlsx")
    for suffix in (".xlsx", ".parquet"):
        lines = by_row(table(run, tmp_path / "in.xlsx", tmp_path / f"out{suffix}"))
        expected = [(datetime(2024, 3, 1, 9, 30), 4, "00123"), (None, None, None), (None, 2, None)]
        assert [(line["day"], line["stars"], line["zip"]) for line in lines] == expected

    cells = {"id": pyarrow.array([2**63 + 1], "uint64"), "text": ["Fine soup."], "cost": [Decimal("1.50")]}
    given = pyarrow.table(cells | {"day": [date(2024, 3, 1)], "tags": [["a"]], "n": pyarrow.array([1], "int8")})
    pyarrow.parquet.write_table(given, tmp_path / "in.parquet")
    table(run, tmp_path / "in.parquet", tmp_path / "typed.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "typed.parquet").select(range(6)).slice(0, 1).equals(given)
    assert table(run, tmp_path / "in.parquet", tmp_path / "typed.xlsx")[0]["id"] == "9223372036854775809"


def test_unnamed_and_repeated_columns_are_kept(run, write, tmp_path):
    [line] = by_row(table(run, write("in.csv", ",text,note,note,\n7,Fine.,a,b,\n"), tmp_path / "out.jsonl"))
    assert list(line.items())[:5] == [("", "7"), ("text", "Fine."), ("note", "a"), ("note.1", "b"), ("row", 0)]


def test_bad_row_stops_before_any_work_or_has_its_cause_in_error(run, write, tmp_path):
    source = write("in.csv", "text,aspect\nFine soup.,soup\nFine soup.,bread\nToo,many,cells\n")
    said = hier_hf("predict", run, source, "--out", tmp_path / "out.csv", status=2).stderr
    assert "row 3" in said
    assert "--skip-invalid" in said
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    lines = table(run, source, tmp_path / "out.csv", "--skip-invalid")
    assert [(line["row"], line["aspect"], line["predicted_aspect"]) for line in lines] == [
        ("0", "soup", "soup"),
        ("1", "bread", ""),
        ("2", "many", ""),
    ]
    assert ["not in the text" in lines[1]["error"], "3 cells" in lines[2]["error"], lines[0]["error"]] == [
        True,
        True,
        "",
    ]


def test_json_lines_on_stdout_have_a_line_for_an_empty_row(run, write):
    result = hier_hf("predict", run, write("in.csv", "id,text,sentiment\n1,Fine soup.,pos\n2,,neg\n,,\n4,Fine.,pos\n"))
    assert json_lines(result.stdout)[1:3] == [{"id": "2", "aspects": []}, {"aspects": []}]
    assert "records without text, given an empty result: 2" in result.stderr


def test_limits_of_excel_are_told_before_the_work(run, write, tmp_path, monkeypatch):
    long = write("long.csv", f"text,note\nFine.,{'😀' * 17_000}\n")
    assert (
        '"note" has 34,000 characters' in hier_hf("predict", run, long, "--out", tmp_path / "a.xlsx", status=2).stderr
    )
    monkeypatch.setattr("hier_hf.reports.excel.ROWS_IN_A_SHEET", 2)
    many = write("many.txt", "Fine.\n" * 3)
    assert "more than the 2 rows" in hier_hf("predict", run, many, "--out", tmp_path / "a.xlsx", status=2).stderr
    three = write("three.jsonl", json.dumps({"text": "a b c", "aspects": ["a", "b", "c"]}))
    table(run, three, tmp_path / "a.xlsx")
    assert [len(list(sheet.values)) for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx")][:2] == [3, 2]


def test_interleaved_turns_come_back_in_the_order_of_the_input(trained, write, tmp_path):
    source = write(
        "in.csv", "chat_id,turn,speaker,text\na,1,bo,Yes\nb,0,cy,Lunch?\n,,,\na,0,ann,Is it on?\nb,1,di,No\n"
    )
    lines = table(trained("conversation-gnn"), source, tmp_path / "out.jsonl")
    assert [(line["row"], line["text"]) for line in lines] == list(enumerate(["Yes", "Lunch?", "", "Is it on?", "No"]))
    assert [lines[index].get("parent") for index in (1, 2, 3)] == [0, None, 0]
    printed = json_lines(hier_hf("predict", trained("conversation-gnn"), source).stdout)
    assert lines[0]["score"] == pytest.approx(printed[1]["messages"][1]["parents"][0]["score"], abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "sample", "filled"),
    [
        ("hag-moe", "reviews_raw.txt", {"text", "row"}),
        ("hier-utterance", "chats_test.csv", {"speaker", "text", "predicted_label", "score"}),
        ("conversation-gnn", "channels_test.jsonl", {"turn", "speaker", "text", "thread", "parent", "score"}),
        ("hier-document", "letters_test.jsonl", {"text", "label", "predicted_label", "score"}),
        ("hier-document-qa", "questions_test.jsonl", {"question", "predicted_answer", "evidence", "score"}),
        ("section-led", "papers_test.jsonl", {"title", "predicted_summary"}),
    ],
)
def test_every_task_writes_a_table_that_reads_without_the_input(trained, tmp_path, architecture, sample, filled):
    lines = table(trained(architecture), SAMPLES / sample, tmp_path / "out.parquet", "--explain")
    assert all(line[name] is not None for line in lines for name in filled)
    assert "messages" not in lines[0]
    assert sorted({line["row"] for line in lines}) == list(range(lines[-1]["row"] + 1))
    assert any(json.loads(line["explanation"] or "{}") for line in lines)


def test_folder_of_documents_has_each_files_name(trained, write, tmp_path):
    write("letters/a.txt", "The tap drips.")
    write("letters/b.txt", " ")
    lines = table(trained("hier-document"), tmp_path / "letters", tmp_path / "out.csv")
    assert [(line["id"], line["beginning"], bool(line["label"])) for line in lines] == [
        ("a.txt", "The tap drips.", True),
        ("b.txt", "", False),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "out.xls"], 'Did you mean ".xlsx"'),
        (["--out", "out.csv", "--by", "text"], "ends in .html"),
        (["--out", "out.html", "--by", "txet"], 'Did you mean "text"'),
        (["--out", "out.csv", "--categories", "price,:food"], "a name is empty"),
        (["--resume"], "need --out"),
    ],
)
def test_options_that_make_no_sense_are_refused(run, write, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in hier_hf("predict", run, write("in.csv", "text\nFine.\n"), *arguments, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


FRAME = pandas.DataFrame(
    {
        "id": pandas.array([2**62 + 1, None, 3], "Int64"),
        "review": ["Great screen, awful battery.", None, "The soup was cold."],
        "day": pandas.to_datetime(["2024-03-01", None, "2024-03-03"]),
    },
    index=["x", "y", "z"],
)


def test_python_gives_the_same_table_from_and_to_a_dataframe(run, tmp_path):
    frame = package.predict(run, FRAME, tmp_path / "out.jsonl", categories=["food", "screen"])
    pandas.testing.assert_frame_equal(frame.drop_duplicates("row")[FRAME.columns], FRAME)
    lines = lines_of(tmp_path / "out.jsonl")
    assert frame["score"].dropna().tolist() == [line["score"] for line in lines if "score" in line]
    assert set(frame["category"].dropna()) <= {"food", "screen"}
    assert lines[0]["id"] == 2**62 + 1
    for texts in (FRAME["review"], FRAME["review"].tolist()):
        assert package.predict(package.load(run), texts)["row"].tolist() == frame["row"].tolist()
    with pytest.raises(InputError, match='Did you mean "categories"'):
        package.predict(run, FRAME, categores=["food"])


def test_pipelines_take_a_series_a_dataframe_and_a_key_dataset(run):
    pipe, texts = package.load(run), FRAME.rename(columns={"review": "text"})[["text"]]
    first, last = pipe(texts["text"].dropna().tolist())
    keyed = KeyDataset(datasets.Dataset.from_pandas(texts), "text")
    for inputs in (texts["text"], texts, keyed):
        assert pipe(inputs) == [first, {"aspects": []}, last]
    given = datasets.Dataset.from_list([{"text": "Fine soup.", "aspects": ["soup"]}]).to_pandas()
    assert pipe(given)[0]["aspects"][0]["term"] == "soup"
    assert package.read_records("hag-moe", given)[0]["aspects"] == [{"term": "soup", "start": 5, "end": 9}]


def test_table_to_read_is_short_and_keeps_the_users_text_as_text(run, write):
    text = "[bold]Tea\x1b[2J and cake, " + "and more " * 20
    reviews = write("r.jsonl", json.dumps({"id": "007", "text": text, "aspects": ["cake", "more"]}))
    header, first, *rest = hier_hf("predict", run, reviews, "--table", "--categories", "food").stdout.splitlines()
    assert " ".join(header.replace("category", "").split()) == "id text aspects aspect label score kind quote"
    assert (first[:14], "\x1b" in first, "…" in "".join([first, *rest])) == ("007  [bold]Tea", False, True)
    assert any(line.split()[:1] == ["more"] for line in rest)
    assert (
        "--table prints the results" in hier_hf("predict", run, reviews, "--table", "--out", "r.csv", status=2).stderr
    )
