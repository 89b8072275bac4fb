"""Each refusal and each notice names a mend. Here a user follows it, and gets the right records."""

import re
import zipfile
from pathlib import Path

import pytest

from ..support import hier_hf, json_lines, settings
from .test_chat_exports import EXPORTS

CHAT, DOCUMENT, REVIEW, QUESTION = "conversation-gnn", "hier-document", "hag-moe", "hier-document-qa"
TURNS = "chat_id,speaker,text,"
ASPECT = {"term": "tea", "start": 5, "end": 8, "label": "positive"}


def convert(architecture, path, *arguments, status=0):
    result = hier_hf("convert", architecture, path, *arguments, status=status)
    return json_lines(result.stdout), " ".join(result.stderr.split())


def values(records, key):
    """Those of the records, or else of their messages."""
    own = [record[key] for record in records if key in record]
    return own or [message.get(key) for record in records for message in record.get("messages", [])]


@pytest.mark.parametrize(
    ("architecture", "content", "setting", "key", "expected"),
    [
        (DOCUMENT, "Brief,label\nHi,a\n", "data.columns.text=Brief", "text", ["Hi"]),
        (DOCUMENT, '{"snippet": {"said": "Hi"}}', "data.columns.text=snippet.said", "text", ["Hi"]),
        (DOCUMENT, "text\ncafé né à Noël\nl'\u00e9t\udce9\n", "data.encoding=latin-1", "label", []),
        (REVIEW, "text,thing,label\nGood tea,tea,pos\n", "data.columns.aspect=thing", "aspects", [[ASPECT]]),
        (QUESTION, "Frage,context\nWho?,Ann.\n", "data.columns.question=Frage", "question", ["Who?"]),
        (CHAT, '{"log": ["Hi", "Yo"]}', "data.columns.messages=log", "text", ["Hi", "Yo"]),
        (CHAT, f"{TURNS}time\n1,a,Hi,01/02/2024 9:00\n", "data.time_format=day-first", "time", ["2024-02-01 09:00:00"]),
        (CHAT, f"{TURNS}time\n1,a,Hi,45365.5\n", "data.time_format=spreadsheet", "time", ["2024-03-14 12:00:00"]),
        (CHAT, f"{TURNS}time\n1,a,Hi,45365.5\n", "data.time_format=seconds", "time", ["45365.5"]),
        (CHAT, "room,turn,text\nx,1,Hi\ny,1,Yo\n", "data.columns.conversation_id=room", "id", ["x", "y"]),
        (CHAT, '{"ts": "noon", "type": "note", "text": "Hi"}', "data.format=table", "text", ["Hi"]),
    ],
)
def test_refusal_names_the_setting_that_mends_it(write, architecture, content, setting, key, expected):
    path = write("a.csv", content.encode(errors="surrogateescape"))
    assert setting.partition("=")[0] in convert(architecture, path, status=2)[1]
    records, _ = convert(architecture, path, *settings(setting))
    assert records
    assert values(records, key) == expected


@pytest.mark.parametrize(
    ("architecture", "content", "setting", "key", "expected"),
    [
        (DOCUMENT, "text,Star Rating\nHi,5\n", "data.columns.label=Star Rating", "label", ["5"]),
        (DOCUMENT, "text\nZupa by³a zimna\n".encode("latin-1"), "data.encoding=cp1250", "text", ["Zupa była zimna"]),
        (CHAT, "chat_id,Wer,text\n1,ana,Hi\n", "data.columns.speaker=Wer", "speaker", ["ana"]),
        (CHAT, f"{TURNS}posted\n1,a,Hi,2024-03-14 09:00\n", "data.columns.time=posted", "time", ["2024-03-14 09:00"]),
        (CHAT, f"{TURNS}date\n1,a,Hi,14/03/2024 9:00\n", "data.columns.date=date", "time", ["2024-03-14 09:00:00"]),
        (CHAT, f"{TURNS}parent\n1,a,Hi,\n1,b,Yo,0\n", "data.columns.reply_to=parent", "links", [[0], [0]]),
        (CHAT, "room,speaker,text\nx,a,Hi\ny,b,Yo\n", "data.columns.conversation_id=room", "id", ["x", "y"]),
        (CHAT, "Hi there\nYo\n", "data.format=lines", "text", ["Hi there", "Yo"]),
        (
            REVIEW,
            '{"text": "Good tea", "my_aspects": ["tea"]}',
            "data.columns.aspects=my_aspects",
            "text",
            ["Good tea"],
        ),
        (
            QUESTION,
            "question,context,gold_answer\nWho?,Ann.,Ann\n",
            "data.columns.answer=gold_answer",
            "answer",
            ["Ann"],
        ),
        (
            "section-led",
            '{"article": "It grew.", "tldr": "Growth."}',
            "data.columns.summary=tldr",
            "summary",
            ["Growth."],
        ),
    ],
)
def test_notice_names_the_setting_that_decides_and_then_ends(write, architecture, content, setting, key, expected):
    path, name = write("a.txt" if "format" in setting else "a.csv", content), setting.partition("=")[0]
    assert name in convert(architecture, path)[1]
    records, said = convert(architecture, path, *settings(setting))
    assert (values(records, key), name in said) == (expected, False)


@pytest.mark.parametrize(
    ("architecture", "content", "status", "key", "expected"),
    [
        (DOCUMENT, "Body,Content\nHi,Yo\n", 2, "text", ["Yo"]),
        ("hier-utterance", '{"dialog": ["Hi", "Yo"], "intents": ["greet"]}', 2, "label", [["greet"]]),
        (DOCUMENT, "text,label\nHi,NA\n", 0, "label", ["NAME"]),
        (DOCUMENT, "text,label\nHi,\\N\nYo,a\n", 0, "label", ["NAME", "a"]),
        (DOCUMENT, "text,label\nHi,#N/A\n", 0, "label", ["NAME"]),
        (DOCUMENT, '{"text": "Hi", "label": "REPAIR", "answer": "reject"}', 0, "label", ["NAME"]),
    ],
)
def test_setting_works_as_the_message_spells_it(write, architecture, content, status, key, expected):
    _, said = convert(architecture, path := write("a.csv", content), status=status)
    spelt = re.search(r"'(data\.[^']+)'|(data\.labels=\{.*?\}|data\.[\w.]+=\w+)", said)
    assert values(convert(architecture, path, *settings(spelt[1] or spelt[2]))[0], key) == expected


@pytest.mark.parametrize(
    ("architecture", "name", "content", "advice", "mended"),
    [
        (DOCUMENT, "a.csv", "text,label\nHi, you,a\n", "Quote text", 'text,label\n"Hi, you",a\n'),
        (DOCUMENT, "a.csv", 'text,label\n"Hi, you,a\n', "Close the quote", 'text,label\n"Hi, you",a\n'),
        (DOCUMENT, "a.csv", "text,text\nHi you,a\n", "Rename one", 'text,other\n"Hi, you",a\n'),
        (DOCUMENT, "a.csv", b"text\n\xc3\xa9\xc3\xa9\nHi\xe9 you\n", "line 3.*Type that", 'text\néé\n"Hi, you"\n'),
        (DOCUMENT, "a.rtf", r"{\rtf1 Hi, you}", "Rich Text.*as plain text", "Hi, you"),
        (DOCUMENT, "a.doc", b"\xd0\xcf\x11\xe0", r"old Office file.*\.eml", "From: a@b\nMessage-ID: <1>\n\nHi, you"),
        (CHAT, "a.html", "<p>Ann: Hi, you</p>", "HTML page.*copy its text into a text file", "Ann: Hi, you\n"),
        (CHAT, "a.csv", "chat_id,text\n,Hi\n", "Fill it in", 'chat_id,text\n1,"Hi, you"\n'),
        (CHAT, "a.csv", "turn,text\n1,a\n1,b\n", "column named split", 'split,turn,text\nx,1,a\ny,1,"Hi, you"\n'),
        (CHAT, "a.txt", "a|x|b\nb|Hi| you|c\n", r'no "\|" in the text', "a|x|b\nb|Hi, you|c\n"),
        (REVIEW, "a.csv", "text,aspects\nHi,Hi\n", r'\["one", "two"\]', 'text,aspects\n"Hi, you","[""Hi""]"\n'),
    ],
)
def test_file_that_is_changed_as_advised_is_read(write, architecture, name, content, advice, mended):
    assert re.search(advice, convert(architecture, write(name, content), status=2)[1])
    path = write(name if name.endswith(".csv") else "mended.txt", mended)
    assert values(convert(architecture, path)[0], "text")[-1] == "Hi, you"


@pytest.mark.parametrize(
    ("architecture", "content", "advised"),
    [
        (DOCUMENT, (EXPORTS / "span-exports/doccano.jsonl").read_text(), REVIEW),
        (REVIEW, "text,shop,label\nHi,x,pos\n", DOCUMENT),
    ],
    ids=["spans", "whole reviews"],
)
def test_labels_of_another_task_are_read_by_the_one_that_is_named(write, architecture, content, advised):
    assert advised in convert(architecture, path := write("a.csv", content), status=2)[1]
    assert convert(advised, path)[0][0].keys() & {"aspects", "label"}


def test_reply_to_a_deleted_message_stays_with_the_flag_that_is_named(write):
    path = write("a.csv", f"{TURNS}id,reply_to\n1,a,Hi,5,\n1,b,Yo,6,4\n")
    [flag] = re.findall(r"--[\w-]+", convert(CHAT, path, status=2)[1])
    assert values(convert(CHAT, path, flag)[0], "links") == [[0], None]


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        ("chat_id,text\n1,a\n2,b\n1,c\n", "data.streaming=true"),
        ("text,time\na,1710406860\n", "data.time_format=spreadsheet"),
    ],
)
def test_setting_that_does_not_fit_can_be_left_out(write, content, setting):
    said = convert(CHAT, path := write("a.csv", content), *settings(setting), status=2)[1]
    assert f"eave out {setting.partition('=')[0]}" in said
    assert len(values(convert(CHAT, path)[0], "text")) == content.count("\n") - 1


def test_archive_or_split_inside_a_folder_is_read_by_its_own_path(write, tmp_path):
    write("letters/train/repair/a.txt", "It drips.")
    assert "Give that folder itself" in convert(DOCUMENT, tmp_path / "letters", status=2)[1]
    assert values(convert(DOCUMENT, tmp_path / "letters/train")[0], "label") == ["repair"]
    with zipfile.ZipFile(path := write("packed/a.zip", ""), "w") as archive:
        archive.writestr("a.txt", "It drips.")
    assert "Give its path by itself" in convert(DOCUMENT, Path(path).parent, status=2)[1]
    assert values(convert(DOCUMENT, path)[0], "text") == ["It drips."]


def test_stray_byte_is_found_by_its_line_and_a_code_page_is_guessed_aloud(write):
    rows = ["text", "The crème brûlée was fine.", "A good café.", "The waiter’s tip."]
    stray = "\n".join(rows).encode().replace("’".encode(), b"\x92")
    assert "line 4" in convert(REVIEW, write("a.csv", stray), status=2)[1]
    rows = ["Obsługa była miła i szybka.", "Zupa była zimna i za słona.", "Świetna kawa i duże ciastka."]
    records, said = convert(REVIEW, write("b.csv", "\n".join(["text", *rows]).encode("cp1250")))
    assert (values(records, "text"), "by a guess as cp1250" in said) == (rows, True)
