import gzip
import json

import datasets
import pytest

from hier_hf import InputError

from ..support import reader

read, read_questions = reader("hier-document"), reader("hier-document-qa")
HOTPOT = {
    "_id": "q1",
    "question": "Where?",
    "answer": "Here",
    "type": "bridge",
    "supporting_facts": [["A", 1]],
    "context": [["A", ["No.", " Here."]], ["B", [""]]],
}
QUESTION = {
    "id": "q1",
    "question": "Where?",
    "context": [{"title": "A", "sentences": ["No.", " Here."]}, {"title": "B", "sentences": [""]}],
    "answer": "Here",
    "supporting_facts": [["A", 1]],
}


def test_unicode_line_separators_stay_inside_their_record(write):
    records = [{"text": "One\x85two\u2028three.", "label": "1"}, {"text": "Four.", "label": "0"}]
    content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    assert (
        read(write("d.jsonl", content))[0] == read(write("d.jsonl.gz", gzip.compress(content.encode())))[0] == records
    )


@pytest.mark.parametrize("name", ["d.csv", "d.txt"])
def test_table_with_other_names_and_line_breaks(write, name):
    assert read(write(name, 'Content;Category\n"One.\n\nTwo.";a\n'))[0] == [{"text": "One.\n\nTwo.", "label": "a"}]


@pytest.mark.parametrize(
    "text", ["Dear team, hello\nThanks, all\nBye, now\n", "Review\nIt is good.\n", "[1] A note.\n", '["Quote"] x']
)
def test_prose_in_a_text_file_is_one_document(write, text):
    assert read(write("a.txt", text))[0] == [{"id": "a.txt", "text": text}]


def test_one_document_a_line_on_request(write):
    assert read(write("a.txt", "One.\n\nTwo.\n"), format="lines")[0] == [{"text": "One."}, {"text": "Two."}]


def test_folders_are_classes_and_markup_becomes_text(write, tmp_path):
    write("d/bad/2020/a.md", "---\ntitle: x\n---\n# Head\n\nSome *soft* [link](http://x)\nwrapped.\n\n- one\n- two\n")
    write(
        "d/good/b.HTML",
        "<html><head><title>T</title><style>p{}</style></head>"
        "<body><h1>Head</h1>A<b>b</b> &amp; c<br>d<script>x</script> e",
    )
    write("d/good/.DS_Store", b"\0\1")
    write("d/good/license-renewal.txt", "Renew it.")
    write("d/README.md", "About.")
    assert read(tmp_path / "d") == (
        [
            {"id": "bad/2020/a.md", "text": "Head\n\nSome soft link wrapped.\n\none\n\ntwo", "label": "bad"},
            {"id": "good/b.HTML", "text": "Head\n\nAb & c\n\nd e", "label": "good"},
            {"id": "good/license-renewal.txt", "text": "Renew it.", "label": "good"},
        ],
        {"notes such as README, not read": 1},
    )


def test_folder_of_splits_is_not_taken_for_classes(write, tmp_path):
    write("d/train/pos/a.txt", "Good.")
    with pytest.raises(InputError, match='"train" is a split'):
        read(tmp_path / "d")


def test_empty_document_is_named(write):
    with pytest.raises(InputError, match=r"d.csv, row 3: the document is empty"):
        read(write("d.csv", "text,label\nFine.,a\n  ,b\n"))
    with pytest.raises(InputError, match=r"blank.txt: the document is empty"):
        read(write("blank.txt", "\n \n"))


def test_several_labels_in_a_cell(write):
    path = write("d.csv", 'text,tags\nA.,"[""x"", ""y""]"\nB.,X | z\nC.,[]\n')
    records, _ = read(path, model={"problem_type": "multi_label_classification"})
    assert [record["label"] for record in records] == [["x", "y"], ["x", "z"], []]


def test_decimal_commas_are_read_unless_they_could_be_thousands(write):
    regression = {"problem_type": "regression"}
    records, _ = read(write("d.csv", "text;label\nA.;3,5\nB.;-2\nC.;0,125\n"), model=regression)
    assert [record["label"] for record in records] == [3.5, -2.0, 0.125]
    for label, message in [("1,250", "decimals or thousands"), ("inf", "is no number")]:
        with pytest.raises(InputError, match=f"row 2: .*{message}"):
            read(write("d.csv", f"text;label\nA.;{label}\n"), model=regression)


def test_hotpotqa_in_both_forms_and_our_own(write):
    columns = {
        **HOTPOT,
        "supporting_facts": {"title": ["A"], "sent_id": [1]},
        "context": {"title": ["A", "B"], "sentences": [["No.", " Here."], [""]]},
    }
    locations = [
        write("a.json", json.dumps([HOTPOT])),
        datasets.Dataset.from_list([columns]),
        write("b.jsonl", json.dumps(QUESTION)),
    ]
    assert [read_questions(location)[0] for location in locations] == [[QUESTION]] * 3


def test_fact_past_its_context_is_counted_and_an_unknown_title_refused(write):
    records, counts = read_questions(
        write("a.json", json.dumps([{**HOTPOT, "supporting_facts": [["A", 1], ["A", 9]]}]))
    )
    assert (records, list(counts.values())) == ([QUESTION], [1])
    with pytest.raises(InputError, match='record 0: a supporting fact names "C"'):
        read_questions(write("a.json", json.dumps([{**HOTPOT, "supporting_facts": [["C", 0]]}])))


def test_real_data_is_read_whole(real_data):
    assert len(read(real_data / "documents/imdb/test.jsonl.gz")[0]) == 25_000
    assert len(read_questions(real_data / "documents/hotpotqa/train_*.json.gz")[0]) == 694


def test_empty_answer_is_a_label_and_a_blank_cell_is_none(write):
    read = reader("hier-document-qa")
    assert read(write("a.jsonl", '{"question": "Who?", "context": "Ann.", "answer": ""}'))[0][0]["answer"] == ""
    rows = read(write("a.csv", "question,context,answer,answerable\nWho?,Ann.,,\nWhy?,Ann.,,false\n"))[0]
    assert [row.get("answer") for row in rows] == [None, ""]
