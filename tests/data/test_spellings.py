"""Dates, accents and labels as people and their programs write them."""

import json
import unicodedata

import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st

from hier_hf import InputError
from hier_hf.models.common.times import read_time

from ..support import hier_hf, reader, settings, train

MOMENT = read_time("2024-03-25 14:05")


def times(write, *cells, **options):
    table = "chat_id\ttext\ttime\n" + "".join(f"1\ta\t{cell}\n" for cell in cells)
    [conversation], _ = reader("conversation-gnn")(write("c.tsv", table), **options)
    return [read_time(message["time"]) for message in conversation["messages"]]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25T14:05:00Z",
        "2024-03-25 15:05:00 +0100",
        "2024/03/25 14:05",
        "25/03/2024 14:05",
        "3/25/24 2:05 PM",
        "25-03-2024 14:05",
        "25.03.24 14:05",
        "25-Mar-2024 14:05",
        "March 25, 2024 2:05 pm",
        "Mon, 25 Mar 2024 14:05:00 GMT",
        "1711375500",
        "1711375500000",
    ],
)
def test_usual_spelling_gives_the_same_moment(write, cell):
    assert times(write, cell) == [MOMENT]


@pytest.mark.parametrize("day", ["2024-03-25", "2024-03-25 00:00:00", "25.03.2024", "25 Mar 2024", "45376"])
def test_date_in_a_column_of_its_own_joins_its_time(write, day):
    [chat], counts = reader("conversation-gnn")(write("c.csv", f"chat_id,speaker,date,time,text\n1,a,{day},14:05,Hi"))
    assert (read_time(chat["messages"][0]["time"]), counts) == (MOMENT, {})


def test_order_of_day_and_month_is_settled_by_a_later_date_or_by_the_user(write):
    with pytest.raises(InputError, match="day-first or to month-first"):
        times(write, "01/03/2024 14:05")
    first_of_march = read_time("2024-03-01 14:05")
    assert times(write, "01/03/2024 14:05", "25/03/2024 14:05") == [first_of_march, MOMENT]
    assert times(write, "03/01/2024 14:05", time_format="month-first") == [first_of_march]


def test_spreadsheet_days_are_not_taken_for_seconds(write):
    with pytest.raises(InputError, match="seconds or to spreadsheet"):
        times(write, "45376.586806")
    assert times(write, "45376,586806", time_format="spreadsheet") == [MOMENT]
    assert times(write, "0.586806", time_format="spreadsheet") == [read_time("14:05")]
    assert times(write, "45376", time_format="seconds") == [(45376, False)]


def test_part_of_a_date_is_not_filled_in(write):
    with pytest.raises(InputError, match="cannot be read"):
        times(write, "Monday")


@pytest.mark.parametrize(("saved", "counted"), [("NFC", "NFD"), ("NFD", "NFC")])
@given(before=st.text("aé한ṩ ", max_size=6), term=st.text("bç글", min_size=1, max_size=3))
def test_offsets_stay_right_when_accents_change_their_form(write, saved, counted, before, term):
    start, size = (len(unicodedata.normalize(counted, part)) for part in (before, term))
    text = unicodedata.normalize(saved, f"{before}{term}!")
    record = {"text": text, "aspects": [{"term": term, "start": start, "end": start + size}]}
    [review], _ = reader("hag-moe")(write("r.json", json.dumps(record)))
    [aspect] = review["aspects"]
    assert text[aspect["start"] : aspect["end"]] == aspect["term"] == unicodedata.normalize(saved, term)


@pytest.mark.parametrize("cell", ["1250.75", "1250,75", "1,250.75", "1.250,75", "1\xa0250,75", "1'250.75"])
def test_regression_target_may_group_its_thousands(write, cell):
    path, model = write("d.tsv", f"text\tlabel\na\t{cell}\nb\t1.250\nc\t-1,000,000\n"), {"problem_type": "regression"}
    assert [record["label"] for record in reader("hier-document")(path, model=model)[0]] == [1250.75, 1.25, -1e6]


def test_labels_and_columns_match_in_either_form_of_their_accents(write):
    table = "text,Catégorie\na,café\nb," + unicodedata.normalize("NFD", "Café")
    columns = {"label": unicodedata.normalize("NFD", "catégorie")}
    assert [record["label"] for record in reader("hier-document")(write("d.csv", table), columns=columns)[0]] == [
        "café"
    ] * 2


@pytest.mark.parametrize("body", ['{"text": "a"}\n{"text": "b"}', '[\n  {"text": "a"},\n  {"text": "b"}\n]'])
def test_json_in_a_markdown_fence_is_read(write, body):
    assert reader("hag-moe")(write("r.txt", f"```json\n{body}\n```\n"))[0] == [{"text": "a"}, {"text": "b"}]


def test_awkward_labels_stay_text_in_the_terminal_the_card_and_the_plot(backbone, write, tmp_path):
    labels = ["[red]a[/x]", r"$\frac$", "<b>|x", "---: {a", "\x1b[2Jb"]
    path = write(
        "d.jsonl", "".join(json.dumps({"text": f"Text {n}.", "label": labels[n % 5]}) + "\n" for n in range(10))
    )
    card = settings(r'card.data="a\n---\nb: c"', "training.max_steps=1", "data.test=null")
    said = train(
        "hier-document/sample", backbone, tmp_path / "out", "--train", path, "--validation", path, *card
    ).output
    said += hier_hf("evaluate", tmp_path / "out", path).output
    assert all(label in said for label in [*labels[:4], r"\x1b[2Jb"])
    assert "\x1b" not in said
    assert r"\<b\>\|x" in (tmp_path / "out" / "README.md").read_text()
    assert ModelCard.load(tmp_path / "out" / "README.md").data.eval_results[0].dataset_name == "a --- b: c"
    assert list((tmp_path / "out" / "plots").glob("*.png"))
