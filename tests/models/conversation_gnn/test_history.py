"""What `select_context` ranks by, remembers, counts and explains."""

import math
import pickle

import pytest
import torch
from pydantic import BaseModel

from hier_hf.models.conversation_gnn import history
from hier_hf.models.conversation_gnn.history_ranking import MessageTerms, bm25, score_parts

from ...support import assert_same
from .channels import channel, small_pipeline, without

LONG = "great food " * 150
CALLS = {
    "Vercel": [
        {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "a", "input": {}}]},
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "output": {"value": LONG}}]},
    ],
    "Bedrock": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "a", "input": {"id": LONG}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "tea"}]}}]},
    ],
    "Responses": [
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "call_id": "c", "name": "a", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": LONG},
    ],
    "Gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "a", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "a", "response": {"text": LONG}}}]},
    ],
    "Gemini in Python": [
        {"role": "model", "parts": [{"text": None, "function_call": {"name": "a", "args": {}}}]},
        {
            "role": "user",
            "parts": [{"function_call": None, "function_response": {"name": "a", "response": {"t": LONG}}}],
        },
    ],
    "LangChain": [
        {"type": "ai", "content": "", "tool_calls": [{"name": "a", "args": {}, "id": "c", "type": "tool_call"}]},
        {"type": "tool", "content": LONG, "tool_call_id": "c"},
    ],
    "thinking": [{"role": "assistant", "content": [{"type": "thinking", "thinking": LONG, "signature": "x"}]}],
    "reasoning": [{"role": "assistant", "content": "tea", "reasoning_content": LONG}],
    "base64": [{"role": "assistant", "content": "QUJD" * 100}],
    "image": [{"role": "assistant", "content": [{"type": "image_url", "image_url": {"url": "tea"}}]}],
}


@pytest.fixture
def pipe(backbone):
    torch.manual_seed(0)
    return small_pipeline(backbone)


def messages_read(pipe):
    counts = []
    pipe.model.register_forward_hook(lambda _, inputs, outputs: counts.append(outputs.logits.shape[1]))
    return counts


def one_each(message):
    return 1


@pytest.mark.parametrize("api", CALLS)
def test_call_and_result_stay_together_and_count_in_full(pipe, api):
    chat = [{"role": "user", "content": "tea"}, *CALLS[api], {"role": "assistant", "content": "soup"}]
    assert pipe.select_context(chat, 299) == chat[:1]
    assert pipe.select_context(chat, 2000) == chat[:-1]
    for budget in range(1, len(chat)):
        assert pipe.select_context(chat, budget, one_each) == (chat[:-1] if budget == len(chat) - 1 else chat[:1])


@pytest.mark.parametrize(
    "settings", [{}, {"message_encoder": "pretrained"}, {"scorer": "joint", "history_weights": None}]
)
def test_growing_chat_is_read_once_and_chooses_as_a_fresh_one_does(backbone, settings):
    pipe, chat = small_pipeline(backbone, **settings), without(channel(40), "links")
    edited = [*chat[:20], {"text": "tea"}, *chat[21:]]
    calls, read = [chat[:30], chat[:31], chat[:34], [*chat[:33], chat[39]], chat[:34], edited], messages_read(pipe)
    chosen = [pipe.select_context(messages, 25, explain=True) for messages in calls]
    assert read == [29, 1, 1, 2, 1, 1, 39, 1]
    for messages, expected in zip(calls, chosen, strict=True):
        pipe.forget_chats()
        assert_same(pipe.select_context(messages, 25, explain=True), expected)


@pytest.mark.parametrize("api", ["Vercel", "Bedrock", "Responses", "Gemini", "Gemini in Python", "LangChain"])
@pytest.mark.parametrize("budget", [0, 1])
def test_result_that_comes_last_keeps_its_call_whatever_the_budget(pipe, api, budget):
    chat = [{"role": "user", "content": "tea and cake"}, *CALLS[api]]
    assert pipe.select_context(chat, budget) == chat[1:-1]


@pytest.mark.parametrize(
    ("part", "tokens"),
    [
        ({"inlineData": {"mimeType": "image/png", "data": "QUJD" * 9000}}, 1600),
        ({"text": None, "inline_data": {"data": b"ABC" * 9000}}, 1600),
        ({"type": "document", "source": {"type": "base64", "data": "QUJD" * 9000}}, 1600),
        ({"type": "file", "file": {"file_data": "QUJD" * 9000}}, 1600),
        ({"type": "reasoning", "summary": [], "encrypted_content": "QUJD" * 9000}, 0),
        ({"thoughtSignature": "QUJD" * 9000, "functionCall": {"name": "a", "args": {"image": {"size": 1}}}}, 0),
    ],
)
def test_attachment_counts_as_a_picture_and_a_signature_as_nothing(pipe, part, tokens):
    chat = [{"role": "model", "parts": [part]}, {"role": "user", "parts": [{"text": "tea"}]}]
    assert (pipe.select_context(chat, tokens + 60), pipe.select_context(chat, tokens)) == (chat[:1], [])


def test_clients_own_objects_are_read_and_given_back(pipe):
    class Part(BaseModel):
        type: str = "tool_use"
        id: str = "c"
        name: str = "a"

    class Reply(BaseModel):
        role: str = "assistant"
        content: str | None = "tea"

    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "cake"}]}
    chat = [Reply(), {"role": "assistant", "content": [Part()]}, result]
    assert (pipe.select_context(chat, 99), pipe.select_context(chat, 0)) == (chat[:2], chat[1:2])


def test_stop_words_are_no_match(backbone):
    chat = ["what was that for", "battery", "what was the battery for"]
    chosen = small_pipeline(backbone, history_weights={"words": 1.0}).select_context(chat, 2, one_each, explain=True)
    assert [one["shared_words"] for one in chosen] == [[], ["battery"]]


def test_nothing_runs_where_all_fits(pipe):
    chat, read = channel(30), messages_read(pipe)
    assert (pipe.select_context(chat, 29, one_each), read) == (chat[:-1], [])
    assert (len(pipe.select_context(chat, 28, one_each)), read) == (28, [29, 1])


def test_memory_lets_go_of_the_chats_used_longest_ago(pipe, monkeypatch):
    monkeypatch.setattr(history, "_CACHED_MESSAGES", 45)
    pipe.forget_chats()
    chats, read = [channel(10, seed) for seed in range(3)], messages_read(pipe)
    for chat in [*chats, chats[2], chats[0]]:
        pipe.select_context(chat, 3, one_each)
    assert read == [9, 1] * 4
    assert len(pipe._chats) > len(pickle.loads(pickle.dumps(pipe._chats))) == 0


def test_explanation_gives_the_words_names_and_replies_behind_a_choice(backbone):
    pipe = small_pipeline(backbone, history_weights={"words": 1.0, "speaker": 5.0})
    chat = [{"speaker": "quix", "text": "the food was great"} for _ in range(20)]
    chat[3], chat[16] = {"speaker": "quix", "text": "the laptops run Redis"}, {"speaker": "zorblat", "text": "tea"}
    chat.append({"speaker": "vex_9", "text": "zorblat: is Redis on the laptop?"})
    first, second = pipe.select_context(chat, 2, one_each, explain=True)
    assert (first["index"], first["shared_words"], first["shared_names"]) == (3, ["laptops", "redis"], ["redis"])
    assert (second["message"], second["shared_names"], second["score_parts"]["speaker"]) == (chat[16], ["zorblat"], 5)
    assert first["score"] == pytest.approx(sum(first["score_parts"].values()))

    parents = [message["parents"][0]["index"] for message in pipe(chat)["messages"]]
    chains = {one["index"]: one["reply_chain"] for one in pipe.select_context(chat, 99, one_each, explain=True)}
    assert chains.get(parents[20], [20, 20]) == [20, parents[20]]


def test_bm25_follows_its_equation():
    wordings = [
        MessageTerms(dict.fromkeys(text.split(), ""), frozenset(), 0, []) for text in ("a b c", "a", "d e", "a b")
    ]
    common, rare = math.log(1 + 1.5 / 2.5), math.log(1 + 2.5 / 1.5)
    expected = [(common + rare) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 1.5)), common * 2.2 / (1 + 1.2 * 0.625), 0]
    assert bm25(wordings).tolist() == pytest.approx(expected)


def test_match_spreads_along_replies_and_not_to_the_messages_beside_it():
    signals = {"meaning": torch.eye(8)[2], "words": torch.eye(8)[2]}
    weights = {"meaning": 3, "words": 1, "after_a_match": 0.5, "before_a_match": 0.25, "two_from_a_match": 0.125}
    two_threads = torch.eye(3)[[0, 0, 2, 2, 2, 2, 2, 2, 0]]
    assert score_parts(signals, two_threads, weights)["neighbours"].tolist() == [1, 0, 0, 0, 2, 0, 0.5, 0]


def test_words_match_in_a_script_without_spaces(backbone):
    chat = ["今天天气很好", "我的猫叫小白", "明天一起吃饭", "我的猫叫什么"]
    assert small_pipeline(backbone, history_weights={"words": 1.0}).select_context(chat, 1, one_each) == chat[1:2]


def test_pasted_transcript_gives_its_messages(pipe):
    assert pipe.select_context("Ann: the food\nBo: great\nAnn: tea", 99) == [
        {"text": "the food", "speaker": "Ann"},
        {"text": "great", "speaker": "Bo"},
    ]


def test_sharegpt_chat_keeps_what_the_same_chat_in_roles_keeps(pipe):
    roles, names = ["system", *["user", "assistant"] * 5, "user"], {"user": "human", "assistant": "gpt"}
    chat = [{"role": role, "content": f"tea {number}"} for number, role in enumerate(roles)]
    shared = [{"from": names.get(one["role"], "system"), "value": one["content"]} for one in chat]
    kept = [one["content"] for one in pipe.select_context(chat, 4, one_each)]
    assert [one["value"] for one in pipe.select_context(shared, 4, one_each)] == kept
    assert kept[0] == "tea 0"
