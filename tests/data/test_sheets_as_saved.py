"""Sheets as people save them: several sheets and columns of prose, titles, no header, and a survey's headers."""

import openpyxl
import pytest

from hier_hf import InputError, predict, read_records

from ..support import reader

read_reviews = reader("hag-moe")
TEXTS = ["The battery lasts two full days.", "Delivery took three weeks."]


def texts(path, **options):
    records, counts = read_reviews(path, **options)
    return [record["text"] for record in records], " ".join(counts)


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Lookup" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "layout",
    [
        "{}\n{}\n",
        "# Source: a shop\n{}\n{}\n",
        "1001,{}\n1002,{}\n",
        '"Survey export, January",,\n,,\nNr,Date,Customer said\n1,2026-01-01,{}\n2,2026-01-02,{}\n',
        "Nr,What did you think of it?\n1,{}\n2,{}\n",
        "start,end,comment\n2026-01-02,2026-01-05,{}\n2026-01-02,2026-01-05,{}\n",
        "from,to,term,message\nann,shop,Fall 2026,{}\nbo,shop,Fall 2026,{}\n",
        "Respondent ID,Comments\n,Open-Ended Response\n1,{}\n2,{}\n",
        "StartDate,ResponseId,Q2\nStart Date,Response ID,What was poor?\n2025-03-04,R_1,{}\n2025-03-04,R_2,{}\n",
        'Id,Q2\nYour id,What was poor?\n"{{""ImportId"":""a""}}","{{""ImportId"":""b""}}"\n1,{}\n2,{}\n',
    ],
)
def test_every_review_is_read_and_nothing_else(write, layout):
    assert texts(write("a.csv", layout.format(*TEXTS)))[0] == TEXTS


def test_visible_sheets_of_one_layout_are_read_and_the_others_named(tmp_path):
    rows = [[["id", "Customer said"], [number, text]] for number, text in enumerate(TEXTS)]
    path = workbook(
        tmp_path / "a.xlsx",
        Lookup=[["text"], ["A code."]],
        Cover=[["Export"], ["Made on", "2026"]],
        Jan=rows[0],
        Feb=rows[1],
    )
    found, notes = texts(path)
    assert found == TEXTS
    assert '"Lookup" that are hidden' in notes
    assert '"Cover" that have other columns' in notes


def test_formulas_without_results_are_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", One=[["text", "clean"], [TEXTS[0], "=TRIM(A2)"]])
    assert 'column "clean" has formulas without results' in texts(path)[1]


def test_several_columns_of_prose_are_read_or_offered(run, write):
    path = write("a.csv", "Pros,Cons,Comments\n{},{},Thanks for all that.\n,,\n,The lid leaks badly.,\n".format(*TEXTS))
    assert 'data.columns.text=["Comments", "Pros", "Cons"]' in texts(path, skip_invalid=True)[1]
    table = predict(run, path, columns={"text": ["Pros", "Cons"]}).drop_duplicates(["row", "column"])
    assert list(zip(table["row"], table["column"], strict=True)) == [(0, "Pros"), (0, "Cons"), (1, "Pros"), (2, "Cons")]
    with pytest.raises(InputError, match="takes one name"):
        read_records("hier-utterance", path, columns={"text": ["Pros", "Cons"]})


def test_labelled_table_with_two_unknown_texts_names_the_choices(write):
    with pytest.raises(InputError, match='"Said" or "Reply"'):
        texts(write("a.csv", "Said,Reply,aspect,label\n{},{},battery,pos\n".format(*TEXTS)))


def test_fillers_give_no_opinion_and_are_counted(run, write, caplog):
    path = write("a.csv", "id,comment\n1,N/A\n2,No\n3,Nothing else.\n4,-\n5,no comment\n")
    assert predict(run, path)["label"].isna().all()
    assert "which give no opinion: 5" in caplog.text


def test_table_of_results_counts_each_review_once(write):
    lines = [f"{TEXTS[0]},0,{term},,,,positive,0.9," for term in ("battery", "days")]
    path = write("a.csv", "\n".join(["text,row,aspect,start,end,opinion,label,score,error", *lines]))
    assert read_reviews(path, with_labels=False)[0] == [{"text": TEXTS[0]}]


def test_label_studio_rows_of_one_task_are_one_record(write):
    rows = [
        "id,text,label,annotator,annotation_id",
        "1,A tap drips.,rent,1,1",
        '1,A tap drips.,"[{""taxonomy"": [[""home"", ""repair""]]}]",2,2',
    ]
    records, counts = reader("hier-document")(write("a.csv", "\n".join(rows)))
    assert ([record["label"] for record in records], sum(counts.values())) == (["repair"], 1)
