"""Short forms of input, the Hub's own client, and clients that send much or leave."""

import json
import threading

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.inference._generated.types import TextClassificationOutputElement

from hier_hf.models.hag_moe import results as long_reviews

from ..support import assert_same
from .client import ask, metric, review, send
from .conftest import wait_until


@pytest.mark.parametrize("name", ["hier-utterance", "conversation-gnn"])
def test_plain_texts_to_a_chat_model_are_each_a_chat_of_their_own(name, subjects, serve):
    pipe, _ = subjects(name)
    url, texts = serve({"chat": pipe}), [f"Ann: hi {number}\nBob: hello" for number in range(4)]
    connections = [send(url, {"inputs": text}) for text in texts]
    assert_same([json.loads(one.getresponse().read()) for one in connections], list(map(pipe, texts)))


def test_hub_client_gets_offsets_and_may_send_its_usual_parameters(subjects, serve):
    url = serve({name: subjects(name)[0] for name in ("hier-document-qa", "hier-utterance")})
    client = InferenceClient(f"{url}/models/hier-document-qa")
    found = client.question_answering("When?", "It rained.", top_k=1, handle_impossible_answer=True, max_answer_len=5)
    assert 0 <= found.start <= found.end <= len("It rained.")
    labels = InferenceClient(f"{url}/models/hier-utterance").text_classification("Hello", function_to_apply="softmax")
    assert labels[0].score > 0


def test_endpoint_answers_the_hub_client_in_its_shape_and_others_in_ours(subjects):
    pipe, _ = subjects("hier-document")
    [labels] = TextClassificationOutputElement.parse_obj_as_list(
        pipe.answer_request({"inputs": "Hi.", "parameters": {}})
    )
    assert labels[0].label == pipe.answer_request({"inputs": "Hi."})["label"]


def test_long_review_lets_a_short_one_pass_and_gets_its_own_result(pipe, serve, gate, monkeypatch):
    monkeypatch.setattr(long_reviews, "PART_CHARACTERS", 2500)
    url, long = serve({"aspects": pipe}), {"text": "The soup was cold. " * 400, "aspects": ["soup"]}
    first = send(url, {"inputs": long})
    wait_until(lambda: gate.batches)
    second = send(url, {"inputs": review(1)})
    wait_until(lambda: metric(url, "hier_hf_open_requests") == 2)
    gate.opened.set()
    answers = [json.loads(one.getresponse().read()) for one in (first, second)]
    assert review(1)["text"] in gate.batches[1]
    assert_same(answers, pipe([long, review(1)]))


def test_work_stops_when_its_client_goes(pipe, serve, gate):
    passes, url = threading.Semaphore(0), serve({"aspects": pipe})
    with pipe.model.backbone.register_forward_hook(lambda *_: passes.release()):
        leaving = send(url, {"inputs": review(1)})
        wait_until(lambda: gate.batches)
        leaving.close()
        wait_until(lambda: metric(url, "hier_hf_open_requests") == 0)
        gate.opened.set()
        assert ask(url, {"inputs": review(2)}).status == 200
    assert [passes.acquire(blocking=False) for _ in range(2)] == [True, False]
