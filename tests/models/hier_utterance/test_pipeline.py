import pytest
import torch
from transformers import AutoModel, AutoProcessor

from hier_hf import InputError

from ...support import assert_same, pipeline_of
from .conversations import LAYOUTS, SEQUENCE_MODELS, chat, last_answer, small_pipeline


def differ(result, other):
    return result["scores"] != pytest.approx(other["scores"], abs=1e-5)


def record_sizes(module, size_of):
    sizes = []
    module.register_forward_pre_hook(lambda _, args, kwargs: sizes.append(size_of(args, kwargs)), with_kwargs=True)
    return sizes


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sequence_model", SEQUENCE_MODELS)
def test_batch_of_1_and_10_turns_with_an_empty_utterance(backbone, layout, sequence_model):
    pipe = small_pipeline(backbone, layout=layout, sequence_model=sequence_model)
    records = [{"messages": chat(1), "label": "x"}, {"messages": chat(10, seed=1), "label": "z"}]
    records[1]["messages"][4]["text"] = ""
    loss = pipe.model(**pipe.processor(records)).loss
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in pipe.model.parameters())
    assert_same(pipe(records, explain=True), [pipe(record, explain=True) for record in records])


@pytest.mark.parametrize("sequence_model", SEQUENCE_MODELS)
@pytest.mark.parametrize("turns", [5, 20])
def test_first_and_last_message_both_move_the_scores_after_reloading_too(backbone, tmp_path, sequence_model, turns):
    pipe, messages = small_pipeline(backbone, sequence_model=sequence_model), chat(turns)
    other = {"text": "what a dreadful evening"}
    versions = [messages, [*messages[:-1], messages[-1] | other], [messages[0] | other, *messages[1:]]]
    plain, last_changed, first_changed = results = pipe(versions)
    assert differ(last_changed, plain)
    assert differ(first_changed, plain)

    pipe.save_pretrained(tmp_path)
    torch.use_deterministic_algorithms(True)
    try:
        reloaded = pipeline_of(AutoModel.from_pretrained(tmp_path), AutoProcessor.from_pretrained(tmp_path))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same(reloaded(versions), results, 1e-6)


def test_speakers_count_by_pattern_and_not_by_name(backbone):
    pipe, messages = small_pipeline(backbone), chat(6)
    assert pipe([message | {"speaker": f"Dr {message['speaker']}é"} for message in messages]) == pipe(messages)
    assert differ(pipe([message | {"speaker": "A"} for message in messages]), pipe(messages))


@pytest.mark.parametrize("sequence_model", ["transformer", "lstm"])
def test_later_turns_reach_earlier_results_only_with_full_context(backbone, sequence_model):
    messages, changed = chat(20), chat(20)[:10] + chat(7, seed=5)
    causal, full = (
        small_pipeline(backbone, layout="utterance", sequence_model=sequence_model, causal=flag)
        for flag in (True, False)
    )
    assert_same(causal(changed)["messages"][:10], causal(messages)["messages"][:10], 1e-5)
    assert differ(full(changed)["messages"][9], full(messages)["messages"][9])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sequence_model", SEQUENCE_MODELS)
def test_streaming_equals_the_full_run(backbone, layout, sequence_model):
    pipe, messages = small_pipeline(backbone, layout=layout, sequence_model=sequence_model, causal=True), chat(14)
    stream = pipe.stream()
    full_runs = pipe([messages[: turn + 1] for turn in range(len(messages))])
    assert_same([stream.add(message) for message in messages], [last_answer(result) for result in full_runs])


def test_streaming_encodes_one_utterance_and_reads_one_window_however_long_it_runs(backbone):
    pipe = small_pipeline(backbone, layout="utterance", causal=True)
    encoded = record_sizes(pipe.model.backbone, lambda _, inputs: inputs["input_ids"].numel())
    read = record_sizes(pipe.model.sequence_model, lambda inputs, _: inputs[2].numel())
    stream = pipe.stream()
    for _ in range(100):
        stream.add("great tea")
    assert encoded == [4] * 100
    assert max(read) == 6


def test_bad_message_leaves_a_stream_as_it_was(backbone):
    pipe = small_pipeline(backbone, layout="utterance", causal=True)
    stream = pipe.stream()
    stream.add("we had tea")
    with pytest.raises(InputError, match='"text" is missing'):
        stream.add({"speaker": "A"})
    assert_same(stream.add("great"), pipe(["we had tea", "great"])["messages"][1])


def test_full_context_model_refuses_to_stream(backbone):
    with pytest.raises(InputError, match="causal=true"):
        small_pipeline(backbone, layout="utterance").stream()


@pytest.mark.parametrize("causal", [False, True])
def test_3000_turns_are_all_labelled_a_bounded_number_at_a_time(backbone, causal):
    pipe = small_pipeline(backbone, layout="utterance", causal=causal, context_turns=64, tokens_per_pass=512)
    encoded = record_sizes(pipe.model.backbone, lambda _, inputs: inputs["input_ids"].numel())
    read = record_sizes(pipe.model.sequence_model, lambda inputs, _: inputs[2].numel())
    messages = chat(3000)
    labelled = pipe(messages)["messages"]
    assert len(labelled) == 3000
    assert max(encoded + read) <= 512
    assert_same(labelled[-20:], pipe(messages[-88 if causal else -64 :])["messages"][-20:])


def test_utterance_is_encoded_once_however_many_windows_hold_it(backbone):
    pipe = small_pipeline(backbone, layout="window", window_size=10, window_stride=1)
    encoded = record_sizes(pipe.model.backbone, lambda _, inputs: inputs["input_ids"].count_nonzero())
    assert len(pipe(["great tea"] * 30)["windows"]) == 21
    assert sum(encoded) == 30 * 4


def test_window_knows_nothing_of_its_place_in_the_conversation(backbone):
    pipe, messages = small_pipeline(backbone, layout="window"), chat(12)
    assert_same(last_answer(pipe(messages)), last_answer(pipe(messages[-4:])))


def test_cut_utterance_is_reported(backbone):
    pipe = small_pipeline(backbone, utterance_tokens=10, causal=True)
    expected = [{"index": 1, "tokens": 30, "tokens_read": 8}]
    assert pipe(["tea", "tea " * 30])["truncated"] == expected
    assert "truncated" not in pipe(["tea " * 8])
    stream = pipe.stream()
    assert [stream.add(text).get("truncated") for text in ("tea", "tea " * 30)] == [None, expected]


def test_short_forms_mean_the_full_record(backbone):
    pipe = small_pipeline(backbone)
    spoken = pipe({"messages": [{"speaker": "A", "text": "we had tea"}, {"speaker": "B", "text": "great"}]})
    parts = [{"type": "text", "text": "great"}]
    assert pipe([{"role": "user", "content": "we had tea"}, {"role": "assistant", "content": parts}]) == spoken
    unspoken = pipe({"messages": [{"text": "we had tea"}, {"text": "great"}]})
    assert pipe(["we had tea", "great"]) == unspoken
    assert pipe([["we had tea", "great"]]) == [unspoken]


@pytest.mark.parametrize(
    ("conversation", "message"),
    [
        ({"messages": []}, "record 0: the conversation has no messages"),
        ({"messages": ["fine", {"text": 5}]}, 'record 0, message 1: "text" must be a string'),
        ({"messages": [{"text": "a", "links": [3]}]}, "names message 3, of 1"),
        ({"messages": ["a"] * 4}, "it has 4 messages, and the limit is 3"),
        ({"text": "a"}, '"messages" must be a list'),
    ],
)
def test_bad_conversation_gets_a_clear_error(backbone, conversation, message):
    with pytest.raises(InputError, match=message):
        small_pipeline(backbone, max_messages=3)(conversation)
