"""What labelling tools, stores, office programs and the Hub give, for the tasks on texts."""

import json
from email.message import EmailMessage

import docx
import pandas
import pytest
from docx.oxml import parse_xml

from hier_hf import InputError, read_records

from ..support import reader
from .test_chat_exports import EXPORTS, assert_counts

reviews, documents = reader("hag-moe"), reader("hier-document")
SOUP = "The soup was cold but the staff were kind."
MARKED = [
    (SOUP, [("soup", 4, 8, "negative"), ("staff", 26, 31, "positive")]),
    ("We came on a Monday.", []),
]
TAP, INVOICE = ("The tap drips.", "repair"), ("Please send the invoice.", "billing")


def marked(records):
    return [
        (one["text"], [tuple(aspect.values()) for aspect in one["aspects"]] if "aspects" in one else None)
        for one in records
    ]


def labelled(records):
    return [(record["text"], record.get("label")) for record in records]


@pytest.mark.parametrize(
    ("name", "expected", "counts"),
    [
        *((f"span-exports/doccano{end}.jsonl", MARKED, {}) for end in ("", "_labels", "_entities")),
        *((f"span-exports/label_studio{end}.json", MARKED, {}) for end in ("", "_min")),
        ("span-exports/prodigy.jsonl", MARKED, {"ignored in Prodigy": 1}),
        ("hub-tables/aspects_dict_of_lists.jsonl", MARKED, {}),
        ("span-exports/tokens_and_no_aspects.jsonl", [("We didn't stay.", [])], {}),
        (
            "span-exports/utf16_offsets.jsonl",
            [("😀😀 The soup was cold.", [("soup", 7, 11, "negative")])],
            {"UTF-16": 1},
        ),
        (
            "review-exports/app_store.csv",
            [("The map is quick but the login is slow.", None), ("Lovely icons.", None)],
            {},
        ),
    ],
)
def test_export_gives_its_spans(name, expected, counts):
    records, found = reviews(EXPORTS / name)
    assert marked(records) == expected
    assert_counts(found, counts)


@pytest.mark.parametrize(
    ("name", "column"), [("doccano.jsonl", "label"), ("prodigy.jsonl", "spans"), ("label_studio_min.json", "label")]
)
def test_naming_the_column_of_spans_changes_nothing(name, column):
    assert marked(reviews(EXPORTS / "span-exports" / name, columns={"aspects": column})[0]) == MARKED


def test_spans_without_their_words_are_converted_from_utf16_or_counted(write):
    records, counts = reviews(
        write("a.jsonl", json.dumps({"text": "😀 The soup was cold.", "label": [[7, 11, "neg"]]}))
    )
    assert marked(records)[0][1] == [("soup", 6, 10, "negative")]
    assert_counts(counts, {"UTF-16": 1})
    assert_counts(reviews(EXPORTS / "faults/offsets_off_by_one.csv")[1], {"cut a word": 2})


def test_prose_with_a_known_word_is_no_header_and_plain_lines_are_said():
    records, counts = reviews(EXPORTS / "faults/lines_with_target.txt")
    assert [record["text"] for record in records] == [
        "Great screen, awful battery.",
        "Thanks, Target",
        "The soup was cold.",
    ]
    assert_counts(counts, {"each line is read as a review (data.format": 1})


def result(kind, given, **value):
    return {"type": kind, "from_name": kind, "value": {kind: given, **value}}


def test_label_studio_reads_people_and_never_predictions(write):
    region = {"start": 4, "end": 8, "text": "soup"}
    right = {"result": [result("labels", ["Aspect"], **region), result("choices", ["Negative"], **region)]}
    wrong = {"result": [result("labels", ["Positive"], **region)]}
    tasks = [
        {"data": {"comment_de": SOUP}, "annotations": [wrong, right, {**wrong, "was_cancelled": True}]},
        {"data": {"comment_de": SOUP}, "annotations": [{**right, "ground_truth": True}, wrong]},
        {"data": {"comment_de": SOUP}, "annotations": [], "predictions": [wrong]},
    ]
    records, counts = reviews(write("tasks.json", json.dumps(tasks)))
    assert [aspects for _, aspects in marked(records)] == [MARKED[0][1][:1], MARKED[0][1][:1], None]
    assert_counts(counts, {"several annotations": 2, "nobody annotated": 1})


def test_label_studio_for_turns_answers_and_summaries(write):
    def task(architecture, data, *results):
        return reader(architecture)(
            write("a.json", json.dumps([{"data": data, "annotations": [{"result": results}]}]))
        )[0][0]

    turns = [{"author": "ana", "text": "Open?"}, {"author": "bo", "text": "Yes."}]
    chat = task("hier-utterance", {"dialogue": turns}, result("paragraphlabels", ["inform"], start="1", end="1"))
    assert chat["messages"] == [
        {"text": "Open?", "speaker": "ana"},
        {"text": "Yes.", "speaker": "bo", "label": "inform"},
    ]
    answer = result("labels", ["Answer"], start=4, end=8, text="soup")
    assert task("hier-document-qa", {"question": "What was cold?", "text": SOUP}, answer)["answer"] == "soup"
    typed = {"type": "textarea", "value": {"text": ["Cold soup."]}}
    assert task("section-led", {"text": SOUP}, typed)["summary"] == "Cold soup."


def test_rejected_span_teaches_nothing_and_prediction_keeps_every_task(write):
    task = {"text": SOUP, "spans": [{"start": 4, "end": 8, "label": "POS"}], "answer": "reject"}
    assert marked(reviews(write("a.jsonl", json.dumps(task)))[0]) == [(SOUP, None)]
    assert len(reviews(EXPORTS / "span-exports/prodigy.jsonl", with_labels=False)[0]) == 3


@pytest.mark.parametrize(
    ("name", "expected", "counts"),
    [
        (
            "document-labels/prodigy_binary.jsonl",
            [(TAP[0], "REPAIR"), (INVOICE[0], None)],
            {"rejected": 1, "ignored": 1},
        ),
        ("document-labels/dict_label.jsonl", [TAP, INVOICE], {}),
        ("document-labels/spacy_cats.jsonl", [TAP, INVOICE], {}),
        ("document-labels/label_studio_choices.json", [TAP, INVOICE], {}),
        (
            "review-exports/review_text.csv",
            [("The parcel came early.", "positive"), ("The box was crushed.", "negative")],
            {},
        ),
        ("documents/letter.docx", [("The kitchen tap drips.\n\nCould a plumber come this week?", None)], {}),
        ("documents/letter.pdf", [("The kitchen tap drips. Could a plumber come this week?", None)], {}),
        ("documents/letter.eml", [("Kitchen tap\n\nThe kitchen tap drips.", None)], {}),
        ("faults/nan_label.jsonl", [TAP, ("Not yet read.", None)], {"NaN": 1}),
        (
            "faults/na_label.csv",
            [TAP, ("Not yet read.", None), ("Nor this.", None)],
            {"labels NA,": 1, "labels #N/A,": 1},
        ),
        (
            "faults/stray_quotes.tsv",
            [('"Great screen', "pos"), ("Bad screen", "neg"), ('The screen is 15"', "neu")],
            {},
        ),
        ("faults/repeated_header.csv", [("It drips.", "repair"), ("Rent is wrong.", "billing")], {"header": 1}),
    ],
)
def test_export_gives_its_documents(name, expected, counts):
    records, found = documents(EXPORTS / name)
    assert labelled(records) == expected
    assert_counts(found, counts)


ROWS = [{"text": text, "label": label} for text, label in (TAP, INVOICE)]


@pytest.mark.parametrize(
    "content",
    [
        *(pandas.DataFrame(ROWS).to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
        json.dumps({"count": 2, "results": ROWS}),
        json.dumps([{"id": 1, "data": row["text"], "label": [row["label"]]} for row in ROWS]),
        json.dumps([{"text": row["text"], "label": [row["label"]], "Comments": []} for row in ROWS]),
        json.dumps([{"text": row["text"], "accept": [row["label"]], "answer": "accept"} for row in ROWS]),
        json.dumps([[row["text"], {"cats": {row["label"]: True, "other": False}}] for row in ROWS]),
        *(
            f"{name},label\n{','.join(TAP)}\n{','.join(INVOICE)}"
            for name in ("Review Body", "reviews.text", "Feedback")
        ),
    ],
)
def test_other_programs_tables_give_the_same_documents(write, content):
    records, counts = documents(write("rows.csv", content))
    assert (labelled(records), counts) == ([TAP, INVOICE], {})


def test_ids_and_labels_of_any_type_fit_a_dataset_or_are_refused(write):
    assert read_records("hier-document", EXPORTS / "faults/uint64_id.jsonl")[0]["id"] == "18446744073709551615"
    labels = read_records("hier-document", EXPORTS / "faults/list_and_single_label.csv")["label"]
    assert list(labels) == [["repair", "billing"], ["repair"]]
    for ids in ([{"a": 1}, [2]], ["\ud83d", "b"]):
        with pytest.raises(InputError, match="plain text or number as its id"):
            read_records("hier-document", write("a.json", json.dumps([{"id": one, "text": "a"} for one in ids])))


def test_word_is_read_with_its_changes_accepted_and_its_tables(tmp_path):
    document = docx.Document()
    changes = (
        '<w:sdt xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:sdtContent>'
        "<w:del><w:r><w:delText>drips</w:delText><w:br/></w:r></w:del><w:ins><w:r><w:t>leaks.</w:t></w:r></w:ins>"
        '<w:r><w:footnoteReference w:id="1"/></w:r></w:sdtContent></w:sdt>'
    )
    document.add_paragraph("The tap ")._p.append(parse_xml(changes))
    document.add_table(1, 1).cell(0, 0).text = "Flat 4"
    document.save(tmp_path / "a.docx")
    records, counts = documents(tmp_path / "a.docx")
    assert records[0]["text"] == "The tap leaks.\n\nFlat 4"
    assert_counts(counts, {"struck": 1})


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize("transfer", ["quoted-printable", "base64", "8bit"])
def test_mail_in_html_with_an_attachment(write, charset, transfer):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ana@example.org", "Café"
    mail.set_content("<p>The <b>crème</b> was sour.</p>", subtype="html", charset=charset, cte=transfer)
    mail.add_attachment(b"\0", maintype="image", subtype="png", filename="a.png")
    records, counts = documents(write("saved", mail.as_bytes()))
    assert records[0]["text"] == "Café\n\nThe crème was sour."
    assert_counts(counts, {"attachments": 1})


def test_mail_with_spaces_at_the_ends_of_its_lines_is_still_decoded(write):
    padded = (EXPORTS / "documents/letter.eml").read_text().replace("base64\n", "base64 \n")
    assert documents(write("a.eml", padded))[0][0]["text"] == "Kitchen tap\n\nThe kitchen tap drips."


def test_label_that_is_an_object_is_refused():
    with pytest.raises(InputError, match='"label" must be one name'):
        reader("hier-utterance")(EXPORTS / "document-labels/dict_label_conversation.jsonl")


def test_squad_in_both_shapes(write):
    read = reader("hier-document-qa")
    (first, second), counts = read(EXPORTS / "squad/nested.json")
    assert (first["answer"], second["answer"], second["context"][0]["title"], counts) == (
        "larch",
        "by the north gate",
        "Shed",
        {},
    )
    assert (
        read(EXPORTS / "squad/flat.jsonl")
        == read(EXPORTS / "squad/flat.jsonl", columns={"answer": "answers"})
        == ([first], {})
    )
    answers = [{"text": [], "answer_start": []}, {"text": ["b", "a b"], "answer_start": [2, 0]}]
    records, counts = read(
        write("a.json", json.dumps([{"question": "?", "context": "a b", "answers": one} for one in answers]))
    )
    assert [record.get("answer") for record in records] == ["", "b"]
    assert_counts(counts, {"several answers": 1})


@pytest.mark.parametrize(
    "name", ["jats/both_typed.xml", "jats/neither_typed.xml", "jats/graphical_typed.xml", "documents/paper.docx"]
)
def test_paper_has_its_own_abstract_and_sections(name):
    [paper], _ = reader("section-led")(EXPORTS / name)
    assert (paper["title"], paper["summary"]) == ("Shade and basil", "Shade made basil lighter.")
    assert [section["heading"] for section in paper["sections"]] == ["Introduction", "Results"]
