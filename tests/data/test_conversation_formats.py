import json

import pytest

from hier_hf import InputError, read_records
from hier_hf.tasks import TASKS

from ..support import reader

TASK = TASKS["hier-utterance"]
read = reader("hier-utterance")

SPOKEN = [{"text": "Hello, it is 10:30.", "speaker": "Ann"}, {"text": "Yes?", "speaker": "Dr Bo"}]
LABELLED = [SPOKEN[0] | {"label": 'fo_o_fw_"_by_bc'}, SPOKEN[1] | {"label": "qy"}]


def texts(records):
    return [[message["text"] for message in record["messages"]] for record in records]


@pytest.mark.parametrize(
    ("content", "messages"),
    [
        ('Ann|Hello, it is 10:30.|fo_o_fw_"_by_bc\nDr Bo|Yes?|qy\n', LABELLED),
        ('Ann|Hello, it is 10:30.|fo_o_fw_"_by_bc|x|y\r\n\r\nDr Bo|Yes?|qy|x|y', LABELLED),
        ('Call 7||\n"Ann"|"Hello, it is 10:30."|"fo_o_fw_""_by_bc"\nDr Bo| Yes?| qy\n||\n', LABELLED),
        ("Ann|Hello, it is 10:30.\nDr Bo|Yes?\n", SPOKEN),
        ("speaker|text\nAnn|Hello, it is 10:30.\nDr Bo|Yes?\n", SPOKEN),
        ("Ann: Hello, it is 10:30.\n\nDr Bo: Yes?\n", SPOKEN),
        ("Minutes\nAnn:\nHello, it is 10:30.\nDr Bo: Yes?\n", SPOKEN),
        ("[09:15] Ann: Hello,\n  again\n", [{"text": "Hello,\nagain", "speaker": "Ann", "time": "09:15"}]),
        (
            'Dialogue_ID,Speaker,Utterance,Emotion,Sentiment\n0,Ann,"Hello, it is 10:30.","fo_o_fw_""_by_bc",x\n'
            "0,Dr Bo,Yes?,qy,x\n",
            LABELLED,
        ),
        (json.dumps({"messages": LABELLED}), LABELLED),
        (json.dumps(LABELLED, indent=2), LABELLED),
        (json.dumps([SPOKEN]), SPOKEN),
        ("\n".join(json.dumps({"conversation_id": 3, **message}) for message in LABELLED), LABELLED),
        ("Hello there\nYes?\n", [{"text": "Hello there"}, {"text": "Yes?"}]),
    ],
)
def test_every_layout_gives_one_conversation(write, content, messages):
    [record], _ = read(write("talk.txt", content))
    assert record["messages"] == messages


@pytest.mark.parametrize("wrap", [lambda messages: {"messages": messages}, lambda messages: messages])
def test_chat_json_with_parts_and_tool_calls(write, wrap):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url"}]},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "1", "function": {"name": "sky", "arguments": "{}"}}],
        },
        {"role": "tool", "content": "Rain"},
    ]
    [record], _ = read(write("chat.jsonl", json.dumps(wrap(messages))))
    assert record["messages"] == [
        {"text": "Weather?\n[image_url]", "role": "user"},
        {"text": "sky({})", "role": "assistant"},
        {"text": "Rain", "role": "tool"},
    ]


def test_interleaved_rows_with_gaps_in_their_ids_are_grouped_and_ordered(write):
    rows = "dialogue_id,utterance_id,text\n7,10,third\n2,5,b\n7,0,first\n2.0,1,a\n7,9,\n"
    records, _ = read(write("rows.csv", rows))
    assert texts(records) == [["first", "", "third"], ["a", "b"]]
    assert [record["id"] for record in records] == ["7", "2"]


def test_ids_that_restart_in_each_file_or_split_stay_apart(write, tmp_path):
    for name in ("dev", "train"):
        write(f"data/{name}.csv", f"dialogue_id,utterance_id,text\n0,0,{name} one\n0,1,{name} two\n")
    write("data/.DS_Store", b"\0\1")
    write("data/LICENSE", "All rights reserved")
    assert texts(read(tmp_path / "data")[0]) == [["dev one", "dev two"], ["train one", "train two"]]
    assert texts(read(write("all.csv", "split,dialogue_id,turn,text\ntrain,0,0,a\ndev,0,0,b\n"))[0]) == [["a"], ["b"]]


def test_conversation_label_comes_from_its_column_and_is_mapped(write):
    path = write("rows.csv", "chat_id,text,outcome\n1,a,1\n1,b,\n2,c,0\n")
    records, _ = read(path, columns={"conversation_label": "outcome"}, labels={0: "open", 1: "solved"})
    assert [record["label"] for record in records] == ["solved", "open"]


def test_labels_that_differ_in_case_only_are_one_class(write):
    records, counts = read(write("rows.csv", "chat_id,text,label\n1,a,Joy\n1,b, JOY \n2,c,joy\n"))
    assert TASK.count_labels(records) == {"Joy": 3}
    assert counts == {"labels in another case, read as their first spelling": 2}


def test_table_without_a_conversation_id_says_so(write):
    _, counts = read(write("rows.csv", "room,speaker,text\n1,A,a\n2,B,b\n"))
    assert counts == {
        "tables without a column of ids, each read as one chat (--set data.columns.conversation_id=NAME)": 1
    }


@pytest.mark.parametrize(
    "name", ["Ticket #", "Ticket", "Case Number", "chat no.", "Interaction ID", "Conversation Ref"]
)
def test_help_desks_name_for_the_id_parts_the_chats(write, name):
    records, counts = read(write("rows.csv", f"{name},speaker,text\n01,A,a\n01,B,b\n02,A,c\n"))
    assert ([(one["id"], len(one["messages"])) for one in records], counts) == ([("01", 2), ("02", 1)], {})


def test_labels_follow_the_distance_to_the_end_only_where_there_are_none(write):
    shares = {"normal": 1, "critical": 0.05, "elevated": 0.15, "early_warning": 0.35}
    [record], _ = read(write("cvr.csv", "case_id,text\n" + "1,check\n" * 100), labels_from_end=shares)
    assert TASK.labels_of(record) == ["normal"] * 65 + ["early_warning"] * 20 + ["elevated"] * 10 + ["critical"] * 5
    [record], _ = read(write("own.csv", "case_id,text,label\n1,check,calm\n"), labels_from_end=shares)
    assert TASK.labels_of(record) == ["calm"]
    with pytest.raises(InputError, match="whole conversation"):
        read("cvr.csv", labels_from_end={"end": 0.1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dialogue_id,turn,text\n0,0,a\n0,0,b\n", "bad.txt, row 3: its conversation has a turn 0 already"),
        ("dialogue_id,text\n0,a\n,b\n", "row 3: the conversation id is empty"),
        ("dialogue_id,words\n0,a\n", "row 2: there is no text column"),
        ("dialogue_id,text,conversation_label\n0,a,x\n0,b,y\n", "row 2: its conversation has the labels"),
        ("A|fine|sd\nB|this | that|sd\n", "line 2: it has 4 fields"),
        ('{"messages": ["a"]}\n{"messages": []}\n', "bad.txt, line 2: the conversation has no messages"),
    ],
)
def test_bad_file_gets_its_place_cause_and_mend(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("bad.txt", content))


@pytest.mark.parametrize(
    ("name", "conversations", "labels", "classes", "commonest"),
    [
        ("meld/train_sent_emo.csv", 1038, 9989, 7, ("neutral", 4710)),
        ("meld/dev_sent_emo.csv", 114, 1109, 7, ("neutral", 470)),
        ("meld/test_sent_emo.csv", 280, 2610, 7, ("neutral", 1256)),
        ("swda/train", 1115, 192_390, 41, ("sd", 72_549)),
        ("swda/val", 21, 3272, 35, ("sd", 1270)),
        ("swda/test", 19, 4078, 38, ("sd", 1317)),
        ("deal_or_no_deal/test.jsonl", 1321, 1321, 2, ("deal", 996)),
    ],
)
def test_real_data_gives_its_published_counts(real_data, name, conversations, labels, classes, commonest):
    records, dropped = read(real_data / "dialogue" / name)
    counts = TASK.count_labels(records)
    times = {'rows whose "StartTime" is not read (data.columns.time can name it)': labels} if "meld" in name else {}
    assert (len(records), counts.total(), len(counts), dropped) == (conversations, labels, classes, times)
    assert counts.most_common(1) == [commonest]


def test_times_of_mixed_kinds_fit_one_dataset(write):
    path = write("times.jsonl", json.dumps({"messages": [{"text": "a", "time": 5}, {"text": "b", "time": "09:00"}]}))
    assert [message["time"] for message in read_records("hier-utterance", path)[0]["messages"]] == ["5", "09:00"]
