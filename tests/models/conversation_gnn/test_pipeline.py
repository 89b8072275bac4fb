import random

import pytest
import torch

from hier_hf import InputError
from hier_hf.models.conversation_gnn.history import select
from hier_hf.models.conversation_gnn.history_ranking import relevance_to_last

from ...support import assert_same
from .channels import channel, small_pipeline, without

TOOL_CHAT = [
    {"role": "system", "content": "great"},
    {"role": "user", "content": "the food was awful"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": {"name": "menu"}}, {"id": "b"}]},
    {"role": "tool", "tool_call_id": "a", "content": "soup and salad"},
    {"role": "tool", "tool_call_id": "b", "content": "rice"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "bill", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "forty"}]},
    {"role": "user", "content": "was the soup great?"},
]


@pytest.fixture(scope="module")
def pipe(backbone):
    torch.manual_seed(0)
    return small_pipeline(backbone)


def scores(result):
    return [message["parents"] for message in result["messages"]]


def test_links_never_reach_the_input(pipe):
    messages = channel(15)
    scrambled = [message | {"links": [random.Random(index).randrange(15)]} for index, message in enumerate(messages)]
    assert pipe(messages) == pipe(without(messages, "links")) == pipe(scrambled)
    logits = [pipe.model(**pipe.processor(version)).logits for version in (messages, scrambled)]
    assert torch.equal(*logits)


def test_later_messages_change_nothing_before_them(pipe):
    messages = without(channel(15), "links")
    changed = messages[:8] + without(channel(6, seed=3, names=["laptop", "food"]), "links", "time")
    assert_same(pipe(changed, explain=True)["messages"][:8], pipe(messages, explain=True)["messages"][:8])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cross_attention": False},
        {"reads_text": False},
        {"scorer": "joint"},
        {"message_encoder": "pretrained"},
        {"exit_confidence": 0.5},
    ],
    ids=str,
)
def test_incremental_scoring_equals_the_full_run(backbone, settings):
    pipe = small_pipeline(backbone, heads=(True, settings.get("reads_text", True)), **settings)
    messages = channel(25)
    messages[9]["known_links"], messages[20]["known_links"] = [7], [1]
    stream = pipe.stream(explain=True, temperature=0.5)
    assert_same(
        [stream.add(message) for message in messages], pipe(messages, explain=True, temperature=0.5)["messages"]
    )


def test_incremental_scoring_reads_only_the_new_message(backbone):
    pipe, read = small_pipeline(backbone), []
    pipe.model.backbone.register_forward_pre_hook(lambda _, inputs: read.append(len(inputs[0])))
    stream = pipe.stream()
    for _ in range(30):
        stream.add("great food")
    assert read == [4] * 30
    assert {len(rows) for rows in stream._state.tokens.values()} == {4 * pipe.model.config.window}


def test_scores_ignore_nicknames_seconds_and_the_length_of_the_log(pipe):
    messages = without(channel(70), "links")
    expected = scores(pipe(messages))
    assert scores(pipe(without(channel(70, names=["Mr_Plonk", "xq77", "yyz|away"]), "links"))) == expected
    assert (
        scores(pipe([m | {"time": m["time"] + 7200 + index % 2 * 40} for index, m in enumerate(messages)])) == expected
    )
    shifted = [
        [{**parent, "index": parent["index"] + 20} for parent in parents] for parents in scores(pipe(messages[20:]))
    ]
    assert_same(shifted[-15:], expected[-15:])


def test_single_message_links_to_itself_and_a_batch_of_them_has_a_finite_loss(pipe):
    assert pipe("great food")["messages"] == [{"parents": [{"index": 0, "score": 1.0}], "thread": 0, "pronouns": []}]
    records = [{"messages": [{"text": text, "links": [0]}], "coreference": []} for text in ("it was", "", "tea")]
    loss = pipe.model(**pipe.processor(records)).loss
    gradients = torch.autograd.grad(loss, list(pipe.model.parameters()))
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_parents_are_ranked_and_with_the_joint_scorer_a_thread_follows_the_best(backbone):
    messages = small_pipeline(backbone, scorer="joint")(channel(30), top_k=3)["messages"]
    for index, message in enumerate(messages):
        ranked, best = [parent["score"] for parent in message["parents"]], message["parents"][0]["index"]
        assert (len(ranked), ranked) == (min(3, index + 1), sorted(ranked, reverse=True))
        assert message["thread"] == (index if best == index else messages[best]["thread"])


def test_raw_irc_log_is_read_as_its_messages(pipe):
    lines = ["[23:59] <quix> great food", "=== vex_9 has joined", "[00:01] <vex_9> quix: it was"]
    expected = pipe(
        [
            {"text": "great food", "speaker": "quix", "time": "23:59"},
            {"text": "vex_9 has joined", "speaker": "vex_9", "role": "system"},
            {"text": "quix: it was", "speaker": "vex_9", "time": "00:01"},
        ]
    )
    assert pipe("\r\n".join(lines) + "\r\n") == pipe([f"{line}\n" for line in lines]) == expected
    assert_same(list(map(pipe.stream().add, lines)), expected["messages"])


def test_low_temperature_sharpens_the_scores(pipe):
    cold, warm = (pipe(channel(6), temperature=value)["messages"][-1]["parents"][0] for value in (0.5, 2))
    assert cold["index"] == warm["index"]
    assert cold["score"] > warm["score"]


def test_known_link_is_followed_and_informs_later_messages(pipe):
    messages = without(channel(8), "links")
    told = pipe([*messages[:5], messages[5] | {"known_links": [2]}, *messages[6:]])["messages"]
    assert (told[5]["parents"], told[5]["thread"]) == ([{"index": 2, "score": 1.0}], told[2]["thread"])
    assert told[6]["parents"] != pipe(messages)["messages"][6]["parents"]
    with pytest.raises(InputError, match="nothing here looks ahead"):
        pipe([messages[0] | {"known_links": [1]}, messages[1]])


def test_offsets_of_pronouns_antecedents_and_tokens_point_at_their_text(pipe):
    messages = channel(40)
    results = pipe(messages, explain=True)["messages"]
    pronouns = [(index, pronoun) for index, result in enumerate(results) for pronoun in result["pronouns"]]
    antecedents = [(item["antecedent"]["message"], item["antecedent"]) for _, item in pronouns if "antecedent" in item]
    tokens = [(index, token) for index, result in enumerate(results) for token in result["tokens"]]
    assert {pronoun["text"] for _, pronoun in pronouns} == {"it", "them"}
    assert len(antecedents) > 5
    assert all(
        messages[at]["text"][span["start"] : span["end"]] == span["text"] != ""
        for at, span in pronouns + antecedents + tokens
    )
    assert {"index": 2, "type": "temporal"} in results[3]["edges"]


def test_head_gives_output_only_once_it_has_been_trained(backbone):
    pipe = small_pipeline(backbone, heads=(False, False))
    assert pipe(["it was"]) == {"messages": [{}], "untrained": ["links", "references"]}
    with pytest.raises(InputError, match="never trained on links"):
        pipe.select_context(["a", "b"], 10)
    batch = pipe.processor(channel(5))
    pipe.model(**batch)
    assert pipe.model.trained_heads == []
    pipe.model.train()(**batch)
    result = pipe(["it was"])
    assert (result["untrained"], list(result["messages"][0])) == (["references"], ["parents", "thread"])


def test_cut_message_is_reported(backbone):
    result = small_pipeline(backbone, message_tokens=6)(["tea", "tea " * 9])
    assert result["truncated"] == [{"index": 1, "tokens": 9, "tokens_read": 4}]


@pytest.mark.parametrize("budget", [-1, 0, 2])
def test_budget_below_every_message_selects_nothing(pipe, budget):
    assert pipe.select_context(["the food was great", "it was awful", "was it?"], budget) == []


@pytest.mark.parametrize("budget", range(9))
def test_tool_call_and_its_results_are_kept_or_dropped_together(pipe, budget):
    chosen = [TOOL_CHAT.index(message) for message in pipe.select_context(TOOL_CHAT, budget, count_tokens=lambda _: 1)]
    assert chosen == sorted(chosen)
    assert chosen == list(range(7 if budget >= 7 else min(budget, 1)))


@pytest.mark.parametrize(("budget", "expected"), [(2, [0, 1]), (4, [0, 1, 5, 6]), (5, [0, 1, 2, 3, 4])])
def test_long_run_of_tools_keeps_its_question_and_whole_calls(budget, expected):
    chat = [*TOOL_CHAT[:7], {"role": "assistant", "content": "forty"}]
    assert select(chat, relevance=[0, 0, 9, 0, 0, 1, 0], sizes=[1] * 7, budget=budget) == expected


@pytest.mark.parametrize(("budget", "expected"), [(1, []), (3, [6, 7]), (4, [2, 3, 6, 7])])
def test_question_and_answer_stay_together_and_the_latest_come_first(budget, expected):
    chat = [{"role": ["user", "assistant"][index % 2], "content": "tea"} for index in range(9)]
    assert select(chat, relevance=[0, 2, 0, 3, 0, 1, 0, 0], sizes=[1] * 8, budget=budget) == expected


def test_call_that_the_last_message_answers_comes_before_anything_more_relevant():
    assert select(TOOL_CHAT[:5], relevance=[0, 9, 0, 0], sizes=[1] * 5, budget=3) == [0, 2, 3]


def test_relevance_runs_up_the_chain_of_replies():
    parents = torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 0, 1], [0.5, 0.5, 0]])
    assert relevance_to_last(parents, None) == pytest.approx([0.5 * 0.95**2, 0, 0.5 * 0.95])


def test_1000_long_messages_are_tokenised_once_and_an_old_one_can_be_chosen(backbone, monkeypatch):
    pipe, draw, tokenised = small_pipeline(backbone, message_tokens=24), random.Random(0), []
    messages = [
        {"role": "user", "content": " ".join(draw.choices(["tea", "cake", "soup"], k=200))} for _ in range(1000)
    ]
    messages[100]["content"] = messages[-1]["content"] = "laptop screen " * 100
    tokenize = pipe.processor._tokenize
    monkeypatch.setattr(pipe.processor, "_tokenize", lambda texts: tokenised.extend(texts) or tokenize(texts))
    chosen = pipe.select_context(messages, 16_000)
    assert (len(tokenised), len(chosen)) == (1000, 80)
    assert any(message is messages[100] for message in chosen)


def test_options_that_are_none_keep_their_defaults(pipe):
    assert pipe(channel(9), top_k=None, temperature=None) == pipe(channel(9))
