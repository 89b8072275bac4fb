"""What chat programs export. The files under `exports` are model-written, in each program's own layout."""

import json
import shutil
import zipfile
from pathlib import Path

import docx
import pytest

from hier_hf import InputError
from hier_hf.models.common.conversations import check_conversation
from hier_hf.models.common.times import read_time

from ..support import reader

EXPORTS = Path(__file__).with_name("exports")
read = reader("conversation-gnn")
MIDNIGHT = read_time("2024-03-14 00:00")[0]
HOSE, LEAK = "The hose by the gate is leaking.", "The hose is leaking."


def shown(message):
    """As `speaker|time|text>link`, with the time in seconds, or as a clock from the start of 14 March 2024."""
    seconds = read_time(message["time"])[0] if "time" in message else None
    if seconds is not None and seconds > MIDNIGHT:
        minutes, rest = divmod(int(seconds - MIDNIGHT), 60)
        seconds = f"{minutes // 60}:{minutes % 60:02}" + f":{rest}" * bool(rest)
    who = message["role"] if message.get("role") == "system" else message.get("speaker", message.get("role", ""))
    return f"{who}|{seconds or ''}|{message['text']}" + "".join(f">{link}" for link in message.get("links", []))


def chats(location, **options):
    records, counts = read(location, **options)
    return [list(map(shown, record["messages"])) for record in records], counts


TELEGRAM = [f"ana|9:01|{LEAK}", "bo|9:02|Who has the shed key?", "cyd|9:03|I can mend it.>0"]
GARDEN = [f"ana|9:02|{LEAK}>0", "bo|9:04|I can mend it tonight.>0"]
CONVOKIT = [f"ana|9:02|{LEAK}>0", "bo|9:04|I can mend it.>0"]
SEEDS, BUDGET, SIDE = "ana|1.2|Shall we start with the seed order?", "ana|8.0|Then we are under budget.", "side files"
WRAPPED = SEEDS.replace(" with", "\nwith")
CHATS = {
    "whatsapp/android.txt": [
        [
            'system|9:01|ana created group "Allotment"',
            f"ana|9:02|{HOSE}",
            "bo|9:04|I can look at it tonight.\nThings to bring: tape and a clamp",
            "system|9:05|<Media omitted>",
            "ana|42:30|Thanks, it is dry now.",
        ]
    ],
    "whatsapp/ios.txt": [
        [
            f"ana|9:02:10|{HOSE}",
            "system|9:02:31|image omitted",
            "bo|9:04|I can look at it tonight.\nIs the shed open?",
            "cy|18:30:45|It is, until eight.",
        ]
    ],
    "whatsapp/android_12h.txt": [
        [f"ana|9:02|{HOSE}", "bo|9:04|I can look at it tonight.", "ana|18:30|Thanks, it is dry now."]
    ],
    "whatsapp/spanish.txt": [
        ["ana|9:02|La manguera pierde agua.", "bo|9:04|La miro esta tarde.", "ana|18:30|Gracias, ya no gotea."]
    ],
    "whatsapp/german.txt": [
        [
            "ana|9:02|Der Schlauch am Tor tropft.",
            "bo|9:04|Ich sehe heute Abend nach.",
            "ana|42:30|Danke, jetzt ist er dicht.",
        ]
    ],
    "captions/zoom.vtt": [[SEEDS, "bo (host)|4.1|Yes, it came to forty packets.", "|6.3|More or less.", BUDGET]],
    "captions/teams.vtt": [[WRAPPED, "bo|4.1|Beans & peas came to forty packets.", BUDGET]],
    "captions/meeting.srt": [[WRAPPED, "bo|4.1|It came to forty packets.", BUDGET]],
    "captions/unnumbered.vtt": [[SEEDS, "bo|4.1|It came to forty packets.", BUDGET]],
    "irc/weechat.log": [
        [
            "system|9:01|cy (cy@example.org) has joined #allotment",
            "ana|9:02:10|the hose by the gate is leaking",
            "bo|9:03|ana: I can look at it tonight",
            "bo|9:03:20|looks for a clamp",
            "cy|9:04|who has the shed key?",
            "ana|9:05|cy: I do",
        ]
    ],
    "telegram/plain.json": [TELEGRAM],
    "telegram/account.json": [TELEGRAM, ["ana|9:01|Lunch at noon?", "bo|9:02|Yes."]],
    "telegram/formatted.json": [
        [
            "system|9:01|create group",
            f"ana|9:02|{LEAK}",
            "bo|9:03|Try example.org/clamps>1",
            "user100|9:04|Mine did that too.",
        ]
    ],
    "messenger/message_1.json": [["ana|9:02|Lunch at noon?", "bo|9:04|At the café, yes.", "ana|9:05|See you there."]],
    "messenger/with_photo.json": [["ana|9:02|How do the beans look?", "bo|9:04|[photos]"]],
    "assistant-chats/sharegpt.json": [
        ["system||You help with gardens.", "user||When do I sow peas?", "assistant||In early spring."],
        ["user||Do beans need poles?", "assistant||Climbing ones do."],
    ],
    "assistant-chats/chatgpt.json": [
        ["user|9:01:50|When do I sow peas?", "assistant|9:02:10|In early spring.", "user|9:02:20|How deep?"]
    ],
    "assistant-chats/refusal.jsonl": [
        ["user||Tell me my neighbour's gate code.", "assistant||I cannot help with that.", "user||All right."]
    ],
    "assistant-chats/function_call.jsonl": [
        ["user||Will it rain?", 'assistant||forecast({"day": "today"})', "forecast||dry", "assistant||No."]
    ],
    "convokit/corpus": [CONVOKIT, ["cy|9:05|Who has the shed key?>0", "ana|9:06|I do.>0"]],
    "convokit/deleted_parent.jsonl": [[*CONVOKIT, "cy|9:06:40|That worked for me too."]],
    "slack/huddles": [GARDEN],
    "slack/canvases": [GARDEN],
    "slack/edits": [[GARDEN[0], "bo|9:04|I can mend it tomorrow.>0"]],
    "discord/pin_notice.json": [[f"ana|9:01|{LEAK}", "system|9:02|Pinned a message.", "bo|9:03|I can mend it.>0"]],
    "discord/null_reference.json": [[f"ana|9:01|{LEAK}", "system|9:02|Started a thread."]],
    "discord/server": [[f"ana|9:01|{LEAK}", "bo|9:02|I can mend it.>0"]],
    "faults/am_pm.txt": [["Ann|50700.0|hi there", "Bo|50760.0|hello", "Ann|50820.0|lunch?"]],
    "faults/comma_speaker.txt": [["Ann||hi there", "Smith, Bob||hello", "Ann||lunch?", "Smith, Bob||yes"]],
    "faults/dated.txt": [["Ann|278:05|hi there", "Bo|278:06|hello"]],
    "faults/blank_turn.csv": [["a||third", "a||first", "b||second"]],
    "hub-tables/messages_dict_of_lists.jsonl": [["ana||Is the shed open?", "bo||Until eight."]],
}
COUNTS = {
    "assistant-chats/chatgpt.json": {"answered anew": 1},
    "convokit/corpus": {SIDE: 4},
    "convokit/deleted_parent.jsonl": {"export lacks": 1},
    "slack/huddles": {SIDE: 3},
    "slack/canvases": {SIDE: 3},
    "slack/edits": {SIDE: 2, "edits and deletions": 2},
    "discord/server": {"without messages": 1},
    "faults/blank_turn.csv": {"turn has no number": 1},
}


def assert_counts(counts, expected):
    """Each count is there under words that hold the expected key, and there is no other."""
    assert {next((key for key in expected if key in what), what): count for what, count in counts.items()} == expected


@pytest.mark.parametrize("name", CHATS)
def test_export_gives_its_speakers_times_and_links(name):
    found, counts = chats(EXPORTS / name)
    assert found == CHATS[name]
    assert_counts(counts, COUNTS.get(name, {}))


@pytest.mark.parametrize(
    ("name", "stored_as", "others"),
    [
        ("whatsapp/ios.txt", "_chat.txt", ["00001-PHOTO.jpg", "00002-Rota.pdf"]),
        ("telegram/plain.json", "ChatExport/result.json", ["ChatExport/files/rota.txt"]),
        ("messenger/message_1.json", "messages/inbox/bo_1/message_1.json", ["messages/autofill_information.json"]),
        ("assistant-chats/chatgpt.json", "conversations.json", ["chat.html", "user.json", "message_feedback.json"]),
    ],
)
def test_archive_is_read_as_it_was_handed_over(tmp_path, name, stored_as, others):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(EXPORTS / name, stored_as)
        for other in others:
            archive.writestr(other, "{not a chat")
    found, counts = chats(tmp_path / "export.zip")
    assert (found, sum(count for what, count in counts.items() if "not read" in what)) == (CHATS[name], len(others))


def test_fault_in_an_archive_is_named_by_its_path_there(tmp_path, write):
    write("chats/a.csv", "chat_id,text\n,hi\n")
    with pytest.raises(InputError, match=r"/packed\.zip/a\.csv, row 2: the conversation id"):
        read(shutil.make_archive(str(tmp_path / "packed"), "zip", tmp_path / "chats"))


def test_messenger_chat_goes_on_in_its_second_file(write, tmp_path):
    export = json.loads((EXPORTS / "messenger/message_1.json").read_text())
    for number, part in enumerate([export["messages"][:1], export["messages"][1:]], 1):
        write(f"bo_1/message_{number}.json", json.dumps({**export, "messages": part}))
    assert chats(tmp_path / "bo_1") == (CHATS["messenger/message_1.json"], {})


def test_slack_edit_and_deletion_on_a_later_day_in_the_exports_own_shape(write, tmp_path):
    said = [{"type": "message", "user": "U1", "text": text, "ts": f"{ts}.0"} for ts, text in [(10, "a"), (11, "b")]]
    events = [
        {"type": "message", "subtype": "message_changed", "ts": "90000.0", "text": "A", "original": said[0]},
        {"type": "message", "subtype": "message_deleted", "ts": "90001.0", "text": "", "original": said[1]},
    ]
    write("help/2024-01-01.json", json.dumps(said))
    write("help/2024-01-02.json", json.dumps(events))
    assert chats(tmp_path / "help")[0] == [["U1|10.0|A"]]


def test_guessed_order_of_dates_is_said_and_can_be_set(write):
    path = write("chat.txt", "03/04/2024, 09:00 - ana: hi\n03/04/2024, 09:01 - bo: hello\n")
    [record], counts = read(path)
    assert record["messages"][0]["time"] == "2024-04-03 09:00"
    assert_counts(counts, {"day-first by a guess (data.time_format": 1})
    [record], counts = read(path, time_format="month-first")
    assert (record["messages"][0]["time"], counts) == ("2024-03-04 09:00", {})


def test_iphone_notice_is_no_speakers_message(write):
    lines = "[14.03.24, 09:01:00] Allotment: \u200eana created this group\n[14.03.24, 09:02:00] ana: Hi\n"
    assert chats(write("_chat.txt", lines))[0] == [["system|9:01|ana created this group", "ana|9:02|Hi"]]


def test_captions_with_two_voices_rolling_lines_and_a_broken_timing(write):
    cues = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v a>Hi\n<v b>Yo\n\n00:0x --> 00:04.000\nLost\n"
    found, counts = chats(write("a.vtt", cues))
    assert found == [["a|1.0|Hi", "b|1.0|Yo"]]
    assert_counts(counts, {"timing cannot be read": 1})
    cues = "WEBVTT\n\n00:01.000 --> 00:02.000\nwe<c> sow</c>\n\n"
    cues += "00:02.000 --> 00:03.000\nwe sow\nthe<00:00:02.500><c> peas</c>\n"
    assert chats(write("b.vtt", cues))[0] == [["|1.0|we sow", "|2.0|the peas"]]


def test_meeting_transcript_in_word(tmp_path):
    document = docx.Document()
    for text in ["Seed meeting", "Ana Lee   0:03\nShall we start?", "Bo Kim   0:09\nYes.\nAt once."]:
        document.add_paragraph(text)
    document.save(tmp_path / "meeting.docx")
    [record], _ = read(tmp_path / "meeting.docx")
    assert [(one["speaker"], one["text"]) for one in record["messages"]] == [
        ("Ana Lee", "Shall we start?"),
        ("Bo Kim", "Yes.\nAt once."),
    ]
    with pytest.raises(InputError, match="no speakers were found"):
        read(EXPORTS / "documents/letter.docx")


def test_mbox_is_a_conversation_with_its_replies(write):
    def mail(name, minute, more, body):
        return (
            f"From {name}@example.org Thu Mar 14 09:0{minute}:00 2024\nFrom: {name} <{name}@example.org>\n"
            f"Subject: Hose\nDate: 14 Mar 2024 10:0{minute}:00 +0100\nMessage-ID: <{minute}@x>\n{more}\n{body}\n\n"
        )

    found, counts = chats(
        write("list", mail("ana", 1, "", "It leaks.") + mail("bo", 2, "In-Reply-To: <1@x>\n", "> It leaks.\nOh."))
    )
    assert found == [["ana|9:01|Hose\nIt leaks.", "bo|9:02|Oh.>0"]]
    assert_counts(counts, {"quoted lines": 1})


@pytest.mark.parametrize(
    "content",
    [
        'call_id,transcript\n1,"ana: Hi\nbo: Yo"\n',
        '{"dialogue": "ana: Hi\\nbo: Yo", "summary": "Greetings."}',
        '{"utterances": ["Hi", "Yo"], "speakers": ["ana", "bo"]}',
        '{"text": ["Hi", "Yo"], "speaker": ["ana", "bo"]}',
        "dialog,speaker\n\"['Hi', 'Yo']\",\"['ana', 'bo']\"\n",
        '{"chat_messages": [{"text": "Hi", "sender": "ana", "content": []}, {"text": "Yo", "sender": "bo"}]}',
        '{"messages": [{"body": "Hi", "from": {"name": "ana"}}, {"body": "Yo", "from": {"name": "bo"}}]}',
        "chat_id,conversation,user,text\n1,x,ana,Hi\n1,x,bo,Yo\n",
        "chat_id,speaker,dialogue\n1,ana,Hi\n1,bo,Yo\n",
    ],
)
def test_other_shapes_of_a_table(write, content):
    assert chats(write("chat.csv", content)) == ([["ana||Hi", "bo||Yo"]], {})


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("parallel_lists", [["question", "inform"], ["directive", "commissive"]]),
        ("dialog_and_act", [["2", "1"], ["3", "4"]]),
    ],
)
def test_parallel_lists_label_each_message(name, labels):
    records, counts = reader("hier-utterance")(EXPORTS / f"hub-tables/{name}.jsonl")
    assert ([[one["label"] for one in record["messages"]] for record in records], counts) == (labels, {})


def test_missing_speakers_and_falling_times_are_counted(write):
    found, counts = chats(
        write("a.csv", "chat_id,speaker,date,time,text\n1,nan,2024-03-14,09:30,a\n1,Nan,2024-03-14,09:02,b\n")
    )
    assert found == [["|9:30|a", "Nan|9:02|b"]]
    assert_counts(counts, {"cells nan under speaker": 1, "times go backwards": 1})


@pytest.mark.parametrize("name", ["whatsapp/android.txt", "captions/meeting.srt", "irc/weechat.log"])
def test_spaces_at_the_ends_of_lines_change_nothing(write, name):
    assert chats(write("chat", (EXPORTS / name).read_text().replace("\n", " \n"))) == (CHATS[name], {})


def test_one_early_caption_is_no_spreadsheets_time_of_day(write):
    assert chats(write("a.vtt", "WEBVTT\n\n00:00.500 --> 00:02.000\n<v a>Hi\n")) == ([["a|0.5|Hi"]], {})


@pytest.mark.parametrize("name", ["whatsapp/ios.txt", "whatsapp/german.txt", "irc/weechat.log"])
def test_export_that_is_pasted_as_one_string_gives_the_same_messages(name):
    assert [list(map(shown, check_conversation((EXPORTS / name).read_text(), 100, 10_000)["messages"]))] == CHATS[name]
