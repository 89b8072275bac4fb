"""Chats as their members saw them: whole names, quoted replies as links, and notices that are no one's turn."""

import json

import pytest

from hier_hf import load, predict
from hier_hf.models.common.conversations import pasted_messages

from ..support import reader

read_chats = reader("conversation-gnn")
WHATSAPP = """13/06/2025, 08:00 - Ada added you
13/06/2025, 08:10 - Ada: Rehearsal moves to the library.
13/06/2025, 08:11 - Bram: <Media omitted>
13/06/2025, 08:15 - Cy: Where are we rehearsing?
"""


def column(path, key):
    [chat], _ = read_chats(path)
    return [message.get(key) for message in chat["messages"]]


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        (
            "10:01:05 From {} To Everyone:\n\tHello.\n",
            ["Bo Finch (College of St.Orrin)", "Di Vale, Harbour Trust, Finance"],
        ),
        ("00:00:03.120 --> 00:00:07.400\n{}:\xa0Hello.\n\n", ["Tom Baker | Acme Corp", "Maria de la Cruz Lopez"]),
        ("[14:01] <{}> Hello.\n\n", ["Ada Quill", "Bram Oke"]),
        ("<b>{}</b>: Hello.\n", ["Bob", "Ann"]),
        ("{}: Here it is\nOrder number: 48213\nStep 1: open the app\n", ["Customer", "Agent"]),
    ],
)
def test_speakers_are_whole_and_are_people(write, layout, names):
    assert column(write("a.txt", "".join(map(layout.format, names))), "speaker") == names


def test_zoom_reply_links_to_the_message_that_it_quotes(write):
    texts = [
        "Will the slides be shared?",
        "No sound here.",
        'Replying to "Will the slides be s..."\n\n\tYes.',
        'Reacted to "Yes." with 👍',
    ]
    path = write("a.txt", "".join(f"10:01:0{n} From Ana Reed to Everyone:\n\t{text}\n" for n, text in enumerate(texts)))
    assert (column(path, "known_links"), column(path, "text")[2]) == ([None, None, [0], [2]], "Yes.")


def test_slack_export_has_names_and_dates(tmp_path):
    (tmp_path / "users.json").write_text(
        json.dumps([{"id": "U1", "name": "ada", "profile": {"real_name": "Ada Quill"}}])
    )
    (tmp_path / "general").mkdir()
    texts = [
        "<@U1> has joined the channel",
        "Ask <@U1> in <#C1|help>, or see <https://example.com|the guide> &lt;now&gt;",
    ]
    day = [
        {"type": "message", "user": "U1", "ts": f"143355831{n}.000002", "text": text} for n, text in enumerate(texts)
    ]
    (tmp_path / "general/2015-06-06.json").write_text(json.dumps(day))
    [chat], _ = read_chats(tmp_path)
    assert chat["messages"][0]["role"] == "system"
    assert chat["messages"][1] == {
        "text": "Ask @Ada Quill in #help, or see the guide (https://example.com) <now>",
        "speaker": "Ada Quill",
        "time": "2015-06-06 02:38:31+00:00",
    }


def test_telegram_account_with_topics_has_no_false_links(write):
    topic = {"id": 1, "type": "service", "action": "topic_created", "date": "2025-01-01T10:00:00", "actor": "Ann"}
    said = [
        {"id": n, "type": "message", "date": topic["date"], "from": "Bo", "text": "Hi", "reply_to_message_id": n - 1}
        for n in (2, 3)
    ]
    path = write("result.json", json.dumps({"chats": {"list": [{"name": "Club", "messages": [topic, *said]}]}}))
    assert column(path, "links") == [None, None, [1]]


def test_forwarded_discord_message_has_its_text(write):
    one = {"id": "1", "author": {"id": "7", "username": "bo"}, "timestamp": "2025-01-01T10:00:00", "content": ""}
    listed = [
        one | {"message_snapshots": [{"message": {"content": "Look"}}]},
        one | {"forwardedMessage": {"content": "See"}},
    ]
    assert column(write("a.json", json.dumps(listed)), "text") == ["Look", "See"]


def test_notices_get_no_label_no_thread_and_none_of_the_budget(trained, write):
    path = write("a.txt", WHATSAPP)
    for architecture, key in [("hier-utterance", "label"), ("conversation-gnn", "thread")]:
        assert predict(trained(architecture), path)[key].notna().tolist() == [False, True, False, True]
    for budget in (1, 100):
        kept = load(trained("conversation-gnn")).select_context(WHATSAPP, budget, count_tokens=lambda message: 1)
        assert [message["speaker"] for message in kept] == ["Ada"]


def test_title_above_a_pasted_chat_moves_its_stated_replies_along():
    said = ["Is the build green", 'Replying to "Is the build green"\n\tYes']
    text = "".join(f"10:01:0{n} From Ana Reed to Everyone:\n\t{one}\n" for n, one in enumerate(said))
    assert pasted_messages(text)[1]["known_links"] == [0]
    assert pasted_messages(f"Team chat\n{text}")[2]["known_links"] == [1]
