"""A line for each chat or thread, their reports, and teaching a team's own outcomes from a sheet."""

import json

import pandas
import pytest

import hier_hf as package

from ..support import hier_hf, json_lines, pipeline_of, settings, start

ENDINGS = {"resolved": "the food was great", "unresolved": "the food was awful"}
TINY = settings("model.num_layers=1", "model.num_heads=2", "model.feedforward_width=16", "training.max_steps=3")


def rows(count=12):
    return [
        {"chat_id": f"c{number}", "shop": "ab"[number % 2], "date": f"2024-0{1 + number % 3}-0{turn + 1}"}
        | {"speaker": "AB"[turn % 2], "text": text, "stars": 1 + number % 5 if turn == 2 else None}
        for number in range(count)
        for turn, text in enumerate([f"tea {number}", "<b>the screen</b>", [*ENDINGS.values()][number % 2]])
    ]


@pytest.fixture(scope="module")
def model(backbones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    chats = [
        {
            "outcome": outcome,
            "messages": [
                {"text": f"tea {number}", "label": ["asks"], "is_reason": True},
                {"text": text, "label": ["upset"] * (outcome == "unresolved"), "is_reason": False, "is_evidence": True},
            ],
        }
        for number in range(6)
        for outcome, text in ENDINGS.items()
    ]
    (folder / "chats.jsonl").write_text("".join(json.dumps(one) + "\n" for one in chats))
    given = settings(f"model.topic_encoder={backbones('bert')}", "data.validation_share=0")
    options = ["--backbone", backbones("bert"), "--train", folder / "chats.jsonl", "--out", folder / "model"]
    hier_hf("train", "hier-utterance", *options, *TINY, *given)
    return folder / "model"


def test_table_has_a_line_for_each_chat_with_the_columns_that_its_rows_agree_on(model):
    table = package.predict(model, pandas.DataFrame(rows(3)).to_dict("records"), per="conversation")
    assert list(table)[:4] == ["chat_id", "shop", "date", "stars"]
    assert list(table)[4:] == ["row", "reason", "category", "outcome", "score", "upset", "evidence", "error"]
    assert table[["chat_id", "date", "stars", "row"]].to_numpy().tolist() == [
        ["c0", "2024-01-01", 1, 0],
        ["c1", "2024-02-01", 2, 3],
        ["c2", "2024-03-01", 3, 6],
    ]


def test_every_way_out_sums_up_the_chats(model, tmp_path):
    pandas.DataFrame(rows()).to_csv(data := tmp_path / "chats.csv", index=False)
    lines = json_lines(hier_hf("predict", model, data, "--per", "conversation").stdout)
    assert [line["chat_id"] for line in lines] == [f"c{number}" for number in range(12)]
    for per in ([], ["--per", "conversation"]):
        hier_hf(
            "predict", model, data, "--out", tmp_path / "r.html", "--by", "shop", "--by", "date", "--overwrite", *per
        )
        page = (tmp_path / "r.html").read_text()
        assert (
            page.index("Why they came")
            < page.index("By shop")
            < page.index("&lt;b&gt;the screen", page.index("By shop"))
        )
    hier_hf(
        "predict",
        model,
        data,
        "--per",
        "conversation",
        "--out",
        tmp_path / "r.xlsx",
        "--by",
        "shop",
        "--rating",
        "stars",
    )
    summary = pandas.read_excel(tmp_path / "r.xlsx", sheet_name="summary", header=2)
    assert summary[["chats", "shop: a", "shop: b"]].sum().tolist() == [12, 6, 6]
    assert [name for name in summary if name.startswith("shop")] == ["shop: a", "shop: b"]


def test_own_outcomes_are_learnt_from_a_sheet_and_leave_the_rest_as_it_was(model, tmp_path):
    pandas.DataFrame(rows(24)).to_csv(data := tmp_path / "chats.csv", index=False)
    hier_hf("suggest", model, data, "--per", "conversation", "--out", sheet := tmp_path / "sheet.csv")
    table = pandas.read_csv(sheet)
    assert table["outcome"].notna().tolist() == [True, False, False] * 24
    table.loc[::3, "outcome"] = ["praised" if "great" in text else "scolded" for text in table["text"][2::3]]
    table.to_csv(sheet, index=False)
    hier_hf("train", "hier-utterance", "--from", model, "--train", sheet, "--out", tmp_path / "own", *TINY[-2:])

    before, after = (package.load(one)(["tea", "the food was awful"]) for one in (model, tmp_path / "own"))
    assert list(after["outcome_scores"]) == ["praised", "scolded"]
    assert [after[key] for key in ("messages", "reason", "upset")] == [
        before[key] for key in ("messages", "reason", "upset")
    ]
    assert json.loads((tmp_path / "own/metrics.json").read_text())["cross-validation"]["n"] == 24


def test_outcomes_alone_cannot_start_a_model(backbone, write, tmp_path):
    data = write("chats.csv", "chat_id,text,outcome\n1,tea,won\n2,cake,lost\n")
    done = hier_hf(
        "train", "hier-utterance", "--backbone", backbone, "--train", data, "--out", tmp_path / "o", status=2
    )
    assert "data.columns.conversation_label=outcome" in done.stderr


@pytest.mark.parametrize(("unit", "named"), [("thread", "conversation-gnn"), ("conversation", "hier-utterance")])
def test_model_for_another_job_names_the_right_one(trained, unit, named):
    assert named in hier_hf("predict", trained("hag-moe"), "sample:reviews_raw.txt", "--per", unit, status=2).stderr


def test_stated_replies_are_known_to_the_model_and_make_the_digest(trained, write, tmp_path):
    data = write(
        "channel.csv",
        "message_id,speaker,time,text,reply_to\n"
        "a,Ann,2024-03-04 09:00,The screen is awful.,\n"
        "b,Bo,2024-03-04 09:05,Is the battery dead too?,a\n"
        "c,Ann,2024-03-05 10:00,no idea,b\n",
    )
    model = trained("conversation-gnn")
    assert package.predict(model, data)[["parent", "score"]].to_numpy().tolist() == [[0, 1], [0, 1], [1, 1]]
    [line] = package.predict(model, data, tmp_path / "r.html", per="thread").to_dict("records")
    assert (line["title"], line["speakers"], line["messages"]) == ("The screen is awful.", "Ann; Bo", 3)
    assert (line["first_time"][:10], line["last_time"][:10]) == ("2024-03-04", "2024-03-05")
    page = (tmp_path / "r.html").read_text()
    assert page.index("Open questions") < page.index(line["open_question"]) < page.index("The largest threads")


def test_sheet_of_threads_is_refused(model, tmp_path):
    done = hier_hf("suggest", model, "sample:support.csv", "--per", "thread", "--out", tmp_path / "s.csv", status=2)
    assert "Leave out --per" in done.stderr


@pytest.mark.parametrize(("problem_type", "none"), [(None, None), ("multi_label_classification", [])])
@pytest.mark.parametrize("threshold", [0.01, 0.99])
def test_notice_has_no_label_whatever_the_threshold(backbone, problem_type, none, threshold):
    pipe = pipeline_of(
        *start(package.HierUtteranceModel, backbone, layout="utterance", causal=True, problem_type=problem_type)
    )
    notice = {"text": "Ann joined", "role": "system", "time": "10:00"}
    assert pipe({"messages": [notice]}, threshold=threshold)["messages"][0].get("label") == none
    assert pipe.stream(threshold).add(notice).get("label") == none
