import json

import pytest

from hier_hf import InputError
from hier_hf.tasks import TASKS

from ..support import reader

TASK = TASKS["conversation-gnn"]
read = reader("conversation-gnn")
LOG = "[23:59] <ann> hello\n=== bo [~b@host] has joined #help\n[00:01] <bo>\n[00:02] <bo> ann: hi\n"


def links(record):
    return [message.get("links") for message in record["messages"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[09:05] <ann> a | b", {"text": "a | b", "speaker": "ann", "time": "09:05"}),
        ("[09:05]  * ann waves", {"text": "waves", "speaker": "ann", "time": "09:05"}),
        ("[09:05:30] *ann waves", {"text": "waves", "speaker": "ann", "time": "09:05:30"}),
        ("[09:05] (ann/#help) hi", {"text": "hi", "speaker": "ann", "time": "09:05"}),
        ("[09:05] -ann:#help- hi", {"text": "hi", "speaker": "ann", "time": "09:05"}),
        ("09:05 <@ann> hi", {"text": "hi", "speaker": "ann", "time": "09:05"}),
        ("<ann> hi", {"text": "hi", "speaker": "ann"}),
        ("rust 2018-05-29 [21:20:37] <ann>\thi", {"text": "hi", "speaker": "ann", "time": "2018-05-29 21:20:37"}),
        ("=== ann is now known as anna", {"text": "ann is now known as anna", "speaker": "ann", "role": "system"}),
        ("=== mode/#help [+o ann]", {"text": "mode/#help [+o ann]", "role": "system"}),
    ],
)
def test_irc_line_shapes(write, line, message):
    assert read(write("log.txt", line))[0][0]["messages"] == [message]


def test_irc_indices_are_line_numbers_and_the_annotations_beside_a_log_are_read(write, tmp_path):
    write("logs/day.ascii.txt", LOG + "\n[00:03]\xa0<ann> bye\n\n \n")
    write("logs/day.annotation.txt", "1 1 -\n0 3 -\n2 3 - \n3 5 -\n")
    write("logs/other.log", LOG)
    (annotated, plain), counts = read(tmp_path / "logs")
    assert links(annotated) == [None, [1], None, [0, 2], None, [3]]
    assert links(plain) == [None] * 4
    assert counts == {"lines of no known shape, read as system lines": 1}


@pytest.mark.parametrize(
    ("line", "message"), [("3 4 -", "it links message 4, and the log has 4"), ("3", "it must hold two")]
)
def test_link_to_a_message_that_does_not_exist_names_file_and_line(write, line, message):
    write("day.annotation.txt", f"0 0 -\n{line}\n")
    with pytest.raises(InputError, match=f"day.annotation.txt, line 2: {message}"):
        read(write("day.txt", LOG))


def test_stac_roots_link_to_themselves_and_links_to_later_units_are_counted(write):
    relations = [{"x": 0, "y": 1}, {"x": 0, "y": 1}, {"x": "3", "y": 2.0}, {"x": 1, "y": 2}]
    dialogue = {"id": "game", "edus": [{"speaker": "A", "text": "wood?"}] * 4, "relations": relations}
    [record], counts = read(write("stac.json", json.dumps([dialogue])))
    assert links(record) == [[0], [0], [1, 3], [3]]
    assert counts == {"links to a later message, not learned from and scored as missed": 1}
    with pytest.raises(InputError, match=r"stac.json, record 0: the relation .* names a unit"):
        read(write("stac.json", json.dumps([{**dialogue, "relations": [{"x": 0, "y": 4}]}])))


def test_mudoco_mentions_become_character_offsets(write):
    dialogue = {
        "doc_key": "d",
        "sentences": [["Call", "my", "aunt", "."], ["Calling", "her"]],
        "speakers": [["user"] * 4, ["system"] * 2],
        "clusters": [[[5, 5], [1, 2], [5, 5]]],
    }
    assert read(write("d.jsonlines", json.dumps(dialogue)))[0] == [
        {
            "id": "d",
            "messages": [{"text": "Call my aunt .", "role": "user"}, {"text": "Calling her", "role": "assistant"}],
            "coreference": [[{"message": 0, "start": 5, "end": 12}, {"message": 1, "start": 8, "end": 11}]],
        }
    ]


def test_table_replies_name_ids(write):
    rows = "chat_id,message_id,reply_to,author,text\n1,m7,,ann,a\n2,x,,cy,c\n1,m9,,bo,b\n1,m3,m7,bo,c\n"
    assert [links(record) for record in read(write("chat.csv", rows))[0]] == [[[0], [1], [0]], [None]]
    with pytest.raises(InputError, match=r'chat\.csv, row 6: it replies to "m4"'):
        read(write("chat.csv", rows + "1,m5,m4,ann,d\n"))


def test_slack_export_joins_a_channels_days(write, tmp_path):
    def said(ts, **more):
        return {"type": "message", "user": "U1", "text": "a &amp; b", "ts": ts, **more}

    write("export/users.json", json.dumps([{"id": "U1", "name": "ann"}]))
    write(
        "export/help/2024-01-01.json",
        json.dumps([said("10.1", thread_ts="10.1"), said("11.0", subtype="channel_join")]),
    )
    write(
        "export/help/2024-01-02.json", json.dumps([said("90000.0", thread_ts="10.1"), said("90001.0", thread_ts="1.0")])
    )
    write("export/random/2024-01-01.json", json.dumps([said("12.0")]))
    (first, second), counts = read(tmp_path / "export")
    assert (first["id"], links(first), second["id"]) == ("help", [[0], None, [0], None], "random")
    assert first["messages"][1] == {
        "text": "a & b",
        "speaker": "ann",
        "role": "system",
        "time": "1970-01-01 00:00:11+00:00",
    }
    assert counts["replies to a message that the export lacks, left without a link"] == 1


def test_discord_exports_give_the_same_links_in_either_shape(write):
    def said(number, **more):
        return {"id": str(number), "timestamp": f"2024-01-01T10:0{number}:00+00:00", "content": "hi", **more}

    exporter = [said(1, author={"name": "ann"}), said(2, author={"name": "bo"}, reference={"messageId": "1"})]
    interface = [
        said(2, author={"username": "bo"}, message_reference={"message_id": "1"}),
        said(1, author={"username": "ann"}),
    ]
    [record], _ = read(write("chat.json", json.dumps({"channel": {"name": "help"}, "messages": exporter}, indent=2)))
    assert (links(record), record["messages"][1]["speaker"]) == ([None, [0]], "bo")
    assert read(write("chat.json", json.dumps(interface)))[0] == [record]


def test_our_own_records_keep_their_links(write):
    record = {
        "messages": [{"text": "it", "links": [0]}, {"text": "b", "known_links": [0], "time": 5}],
        "coreference": [],
    }
    assert read(write("ours.jsonl", json.dumps(record)))[0] == [record]
    with pytest.raises(InputError, match=r'ours.jsonl, line 2, message 0: "links" names message 2'):
        read(write("ours.jsonl", json.dumps(record) + '\n{"messages": [{"text": "a", "links": [2]}]}'))


@pytest.mark.parametrize(
    ("name", "records", "messages", "annotated", "self_links"),
    [
        ("irc/train", 153, 220_463, 67_463, 16_754),
        ("irc/dev", 10, 12_500, 2500, 462),
        ("irc/test", 10, 15_000, 5000, 922),
    ],
)
def test_real_logs_give_their_published_counts(real_data, name, records, messages, annotated, self_links):
    logs, counts = read(real_data / "links" / name)
    lines = [message for log in logs for message in log["messages"]]
    assert (len(logs), len(lines), sum("links" in line for line in lines)) == (records, messages, annotated)
    assert TASK.count_labels(logs)["self-link"] == self_links
    assert not any("no known shape" in what for what in counts)
