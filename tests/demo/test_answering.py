"""What a tab makes of a request, without a browser."""

import html
import io
import tempfile

import pandas
import pytest

from hier_hf import HierDocumentModel, HierUtteranceModel
from hier_hf.demo.answering import answer, render
from hier_hf.demo.uploads import table_columns
from hier_hf.models.common.records import MULTI_LABEL
from hier_hf.runs.pool import MAX_CHARACTERS, PooledModel
from hier_hf.tasks.conversation_gnn import views as threads
from hier_hf.tasks.hag_moe import views as aspects
from hier_hf.tasks.hier_document import views as documents
from hier_hf.tasks.hier_utterance import views as conversation
from hier_hf.tasks.section_led import views as papers
from hier_hf.tasks.tab import MAX_RECORDS, Request

from ..backbones import SAMPLES
from ..support import json_lines, pipeline_of, start


@pytest.fixture(scope="module")
def models(trained):
    return lambda *names: [PooledModel(str(trained(name)), "cpu") for name in names]


@pytest.mark.parametrize(
    ("text", "files", "message"),
    [
        ("a" * (MAX_CHARACTERS + 1), {}, "Give a part of it"),
        ("", {"r.csv": b"text\n" + b"Good tea\n" * (MAX_RECORDS + 1)}, "too much for this tab"),
        ("", {"r.csv": b"text,aspect\nGood tea,coffee\n"}, ' r.csv, row 2: aspect "coffee" is not in the text'),
        ("", {"r.csv": bytes(range(256))}, "not text"),
        ("", {"r.csv": b"id,text\n1,\n"}, "r.csv holds no text"),
        ("", {"r.csv": b"id,words\n1,Good tea\n"}, "there is no text column"),
        ("", {"a/r.txt": b"Good", "b/r.txt": b"Bad"}, "two of the files are named r.txt"),
    ],
    ids=["long", "many", "wrong", "binary", "blank", "column", "twice"],
)
def test_bad_input_gives_a_message_without_a_path_or_a_flag(models, write, text, files, message):
    page, downloads = answer(aspects.TAB, models("hag-moe"), Request(text, [write(*file) for file in files.items()]))
    assert message in html.unescape(page)
    assert not any(part in page for part in (tempfile.gettempdir(), "--s", "data."))
    assert downloads == {}


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("it is large. Split the file, or raise data.max_file_bytes.", "it is large. Split the file."),
        ("rows unread (data.columns.time can name it): 3", "rows unread: 3"),
        ("no column. Name it with --set data.columns.text=NAME, or so. Try again.", "no column. Try again."),
        ("it is long. Split it, or raise the model's max_characters.", "it is long. Split it."),
        ('papers read in part (see "tokens_read"): 1', "papers read in part: 1"),
        ("data.csv is empty. Fill it.", "data.csv is empty. Fill it."),
    ],
)
def test_advice_that_a_visitor_cannot_follow_is_left_out(message, shown):
    assert f"That did not work: {shown}</p>" in render("error", message=message)


def test_bad_row_is_reported_and_keeps_its_place_in_a_workbook(models, tmp_path):
    pandas.DataFrame({"text": ["Good tea", "Bad tea"], "aspect": ["coffee", "tea"]}).to_excel(tmp_path / "r.xlsx")
    page, downloads = answer(aspects.TAB, models("hag-moe"), Request(files=[str(tmp_path / "r.xlsx")]))
    table = pandas.read_excel(io.BytesIO(downloads["aspects.xlsx"]))
    assert "Records that could not be used: 1." in page
    assert (table["error"][0].startswith("r.xlsx, row 2"), table["label"].notna()[1]) == (True, True)
    assert tempfile.gettempdir().encode() not in downloads["aspects.html"] + downloads["aspects.jsonl"]


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("r.csv", "id,comment,notes\n1,Fine,A much longer remark\n", "comment"),
        ("r.csv", "id;Meinung\n1;Sehr gut\n", "Meinung"),
        ("r.csv", "review,sentence\nShort,Both could be the text\n", "sentence"),
        ("r.txt", "id,comment\n1,Fine\n", None),
        ("r.xlsx", "damaged\0", None),
    ],
)
def test_text_column_is_proposed_by_its_name_or_its_length(write, name, content, text):
    assert table_columns([write(name, content)], "reviews")[1].get("text") == text


@pytest.mark.parametrize(
    ("layout", "threshold", "shown", "times"),
    [
        ("utterance", 0.0, ">asks <span", 2),
        ("utterance", 1.0, "No label", 2),
        ("conversation", 0.0, "<h3>asks, thanks</h3>", 1),
        ("conversation", 1.0, "<h3>No label</h3>", 1),
    ],
)
def test_conversation_may_get_several_labels_or_none(backbone, tmp_path, layout, threshold, shown, times):
    labels = {"labels": ["asks", "thanks"], "label_thresholds": {"asks": threshold, "thanks": threshold}}
    for part in start(HierUtteranceModel, backbone, layout=layout, problem_type=MULTI_LABEL, num_layers=1, **labels):
        part.save_pretrained(tmp_path)
    page, _ = answer(conversation.TAB, [PooledModel(str(tmp_path), "cpu")], Request("Ann: Hello\nBo: Hi"))
    assert page.count(shown) == times


def test_evidence_is_marked_and_a_file_may_hold_its_own_questions(models):
    reader = models("hier-document-qa")
    page, downloads = answer(documents.TAB, reader, documents.TAB.examples["A folder of policies"])
    assert page.count("<mark") == len(json_lines(downloads["answers.jsonl"].decode())[0]["supporting_facts"]) > 0
    assert "Type a question." in answer(documents.TAB, reader, Request("It opened in 1962.")).page
    _, downloads = answer(documents.TAB, reader, Request(files=[str(SAMPLES / "questions_test.jsonl")]))
    assert len(downloads["answers.jsonl"].splitlines()) == 12


def test_what_no_model_can_use_is_named(models):
    request = Request("The tap drips.", settings={"question": "What drips?", "names": "a, b"})
    page, _ = answer(documents.TAB, models("hier-document"), request)
    assert "The question was not used" in page
    assert "The class names were not used" in page


def test_false_sentence_never_reaches_the_page_and_the_loading_and_the_writing_are_told(models, monkeypatch):
    written, news = "We grew 140 plants in pots at Kew.", []
    monkeypatch.setattr("hier_hf.models.section_led.pipeline_section_led.whole_sentences", lambda *_, **__: written)
    [model] = models("section-led")
    with model.borrowed(news.append) as pipe:
        pipe.model.config.whole_sentences = True
    page, _ = answer(papers.TAB, [model], Request("1 Methods\nWe grew 40 plants in pots."), news.append)
    assert ("<b>1 Methods</b> “We grew 40 plants in pots.”" in page, "Kew" in page) == (True, False)
    assert {"Loading", "Summarising"} <= {text.partition(" ")[0] for text in news}


def test_files_that_were_not_read_are_named_beside_an_answer_and_no_path_is(models, write):
    files = [write("faq.csv", "text\nThe <p> tag opened in 1962.\n"), write("scan.pdf", b"%PDF-1.4 broken")]
    for given in (files, files[:1]):
        request = Request(files=given, settings={"question": "When did it open?"})
        page, downloads = answer(documents.TAB, models("hier-document-qa"), request)
        assert ("scan.pdf" in page, "&lt;p&gt; tag" in page) == (len(given) > 1, True)
        assert tempfile.gettempdir().encode() not in page.encode() + b"".join(downloads.values())


def test_several_questions_and_files_give_a_line_for_each_pair(models):
    page, downloads = answer(
        documents.TAB, models("hier-document-qa"), documents.TAB.examples["Two questions for each file"]
    )
    assert page.count("<tr>") - 1 == len(pandas.read_csv(io.BytesIO(downloads["answers.csv"]))) == 6


def test_bad_class_names_leave_the_answer(models, backbone, tmp_path):
    pipeline_of(*start(HierDocumentModel, backbone, contrastive=True)).save_pretrained(tmp_path)
    request = Request("The <p> tap drips.", settings={"question": "What drips?", "names": ",,"})
    page, downloads = answer(documents.TAB, [*models("hier-document-qa"), PooledModel(str(tmp_path), "cpu")], request)
    assert ("answers.csv" in downloads, "That did not work" in page, "candidate" in page) == (True, True, False)
    assert "the class names" in page


def test_typed_aspect_that_is_not_in_the_review_is_left_out_and_named(models):
    page, downloads = answer(aspects.TAB, models("hag-moe"), Request("Good tea", settings={"aspects": "tea, price"}))
    [line] = json_lines(downloads["aspects.jsonl"].decode())
    assert ([one["term"] for one in line["aspects"]], line["row"], line["input"]["text"]) == (["tea"], 0, "Good tea")
    assert "“price” is not in the review" in page


def test_two_sheets_keep_the_picker_and_each_row_names_its_file(models, write):
    files = [write(name, "when,Meinung\n2024-03-04 09:00:00,Gut\n") for name in ("a.csv", "b.csv")]
    assert table_columns(files, "reviews") == (["when", "Meinung"], {"text": "Meinung"})
    page, downloads = answer(aspects.TAB, models("hag-moe"), Request(files=files, columns={"text": "Meinung"}))
    assert list(pandas.read_csv(io.BytesIO(downloads["aspects.csv"]))["file"].unique()) == ["a.csv", "b.csv"]
    assert "from the column “<bdi>Meinung</bdi>”" in page


def test_threads_tell_the_size_of_the_history_and_their_table_marks_it(models):
    page, downloads = answer(
        threads.TAB, models("conversation-gnn"), Request("Ann: tea\nBo: food", settings={"budget": 9})
    )
    assert "1 of 1 earlier messages, in 1 tokens" in page
    assert list(pandas.read_csv(io.BytesIO(downloads["threads.csv"]))["in_history"]) == [True, False]
    assert (
        "No message comes before it"
        in answer(threads.TAB, models("conversation-gnn"), Request("tea", settings={"budget": 9})).page
    )


def test_report_in_the_page_gives_no_advice_about_settings(models, write):
    sheet = write("r.csv", "text\nThe café was good\nThe soup was cold\n".encode("cp1252"))
    page, _ = answer(aspects.TAB, models("hag-moe"), Request("", [sheet]))
    assert ("1252" in page, "data.encoding" in page) == (True, False)
