"""The sheet of what to label next, and its way back into training."""

import json

import openpyxl
import pandas
import pytest

from hier_hf.data.formats.sheets import sheet_row
from hier_hf.data.public_data import locate
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.tasks import TASKS

from ..support import hier_hf, json_lines, reader, settings

WORDS = ["tea", "soup", "cake", "laptop", "screen", "battery"]
HEADER = "text,aspect,label,confirmed,suggested\n"


def edit(path, change):
    """Go through a sheet as a person would, with each row as its cells by name."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows()
    for index, row in enumerate(rows):
        change(index, {name.value: cell for name, cell in zip(header, row, strict=True)})
    book.save(path)


def bare(name, write):
    task = TASKS[name]
    records, _ = reader(name)(str(locate(load_recipe(f"{name}/sample").data.test)), False)
    for record in records:
        record.pop("coreference", None)
        record.pop("summary", None)
        for message in record.get("messages", []):
            message.pop("links", None)
    return task, records, write("raw.jsonl", "\n".join(map(json.dumps, records)))


@pytest.mark.parametrize("name", TASKS)
def test_only_what_is_confirmed_comes_back_as_labels(name, trained, write, tmp_path):
    task, records, raw = bare(name, write)
    hier_hf("suggest", trained(name), raw, "--out", sheet := tmp_path / "sheet.xlsx", "--count", 3)
    untouched, counts = reader(name)(str(sheet))
    assert not task.count_labels(untouched)
    assert counts["suggestions that nobody confirmed, not learned from"] >= 3

    edit(sheet, lambda _, cells: setattr(cells["confirmed"], "value", "Yes"))
    confirmed, _ = reader(name)(str(sheet))
    assert all(task.labels_of(one) or one["aspects"] == [] for one in confirmed)
    keys = set(map(task.text_key, confirmed))
    assert len(keys) == 3
    assert name == "section-led" or keys < set(map(task.text_key, records))


def test_corrected_sheet_trains_and_its_reviews_are_not_suggested_again(run, write, tmp_path):
    raw = write(
        "raw.jsonl", "\n".join(json.dumps({"text": f"the {word} was great", "aspects": [word]}) for word in WORDS)
    )
    hier_hf("suggest", run, raw, "--out", first := tmp_path / "first.xlsx", "--count", 4)

    def correct(index, cells):
        cells["label"].value, cells["confirmed"].value = ["negative", "positive"][index % 2], "x"

    edit(first, correct)
    hier_hf(
        "train",
        "hag-moe",
        "--train",
        first,
        "--from",
        run,
        "--out",
        tmp_path / "mine",
        *settings("training.max_steps=1"),
    )
    for model, more in [(tmp_path / "mine", []), (run, ["--labelled", first])]:
        (second := tmp_path / "second.csv").unlink(missing_ok=True)
        assert "labelled already, left out: 4" in hier_hf("suggest", model, raw, "--out", second, *more).stderr
        texts = [record["text"] for sheet in (first, second) for record in reader("hag-moe")(str(sheet))[0]]
        assert sorted(texts) == sorted(f"the {word} was great" for word in WORDS)
    assert "may hold someone's work" in hier_hf("suggest", run, raw, "--out", first, status=2).stderr


@pytest.mark.parametrize(
    ("row", "aspects", "is_partial"),
    [
        ("tea,positive,,tea = positive", [], True),
        ("tea,Positive ,,tea = positive", [], True),
        ("tea,positive,TRUE,tea = positive", [("tea", "positive")], False),
        ("tea,negative,,tea = positive", [("tea", "negative")], False),
        ("cake,positive,,tea = positive", [("cake", "positive")], False),
        ("cake,neutral,,", [("cake", "neutral")], False),
        ("tea,positive,no,tea = positive", [], False),
        (",,,tea = positive", [], False),
        (",,,", [], True),
        (",,yes,", [], False),
    ],
)
def test_row_is_truth_if_it_was_confirmed_changed_or_added(write, row, aspects, is_partial):
    [review], _ = reader("hag-moe")(write("sheet.csv", f"{HEADER}tea and cake,{row}\n"))
    assert ([(one["term"], one["label"]) for one in review["aspects"]], "partial" in review) == (aspects, is_partial)


def test_unclear_mark_is_refused_and_a_users_own_confirmed_column_means_nothing(write):
    data = write("sheet.csv", f"{HEADER}tea,tea,positive,maybe,tea = positive\n")
    assert 'row 2: confirmed is "maybe"' in hier_hf("convert", "hag-moe", data, status=2).stderr
    [review] = json_lines(
        hier_hf("convert", "hag-moe", write("own.csv", "text,aspect,label,confirmed\ntea,tea,pos,\n")).stdout
    )
    assert review["aspects"][0]["label"] == "positive"


def test_text_too_long_for_a_cell_comes_back_whole(trained, write, tmp_path):
    text = "The tea was great. =1 " * 2000 + "It was."
    hier_hf("suggest", trained("hier-document"), write("long.txt", text), "--out", sheet := tmp_path / "sheet.xlsx")
    assert [record["text"] for record in reader("hier-document")(str(sheet))[0]] == [text]
    assert max(len(cell or "") for cell in sheet_row({"text": text}).values()) < 32_767 / 2


def test_second_mention_keeps_its_place():
    task, text = TASKS["hag-moe"], "steam, tea and more tea"
    found = {"term": "tea", "start": 20, "end": 23, "label": "positive", "score": 0.5, "quote": {"text": "more tea"}}
    [row] = task.sheet_rows({"text": text}, {"aspects": [found]}, task.config_class())
    [review], _ = reader("hag-moe")(pandas.DataFrame([row]))
    assert review["aspects"][0]["start"] == 20


@pytest.mark.parametrize(("aspect", "starts"), [("tea", [9]), ("service", [22]), ("", [])])
def test_aspect_that_is_typed_over_another_does_not_inherit_its_ordinal(write, aspect, starts):
    row = f"Slow bar tea and fast service at the bar,{aspect},{'positive' * bool(aspect)},1,yes,bar = positive"
    sheet = write("sheet.csv", f"text,aspect,label,ordinal,confirmed,suggested\n{row}\n")
    [review] = json_lines(hier_hf("convert", "hag-moe", sheet).stdout)
    assert [one["start"] for one in review["aspects"]] == starts


def test_blank_answer_is_a_label_only_where_it_is_confirmed(write):
    sheet = write("sheet.csv", "question,context,answer,confirmed,suggested\nWho?,Ann.,,yes,\nWhy?,Ann.,,,\n")
    assert [record.get("answer") for record in reader("hier-document-qa")(sheet)[0]] == ["", None]
