"""What the server answers."""

import re

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from hier_hf.tasks import TASKS

from ..support import assert_same
from .client import ask, metric, review


def test_every_architecture_answers_as_its_pipeline_does(serve, subjects):
    url = serve({f"me/{name}": subjects(name)[0] for name in TASKS})
    for name in TASKS:
        pipe, records = subjects(name)
        many = ask(f"{url}/models/me/{name}", {"inputs": records[:2], "parameters": {"explain": True}})
        assert_same(many.body, pipe(records[:2], explain=True))
        assert_same(ask(f"{url}/models/me/{name}", {"inputs": records[0]}).body, pipe(records[0]))
    assert ask(f"{url}/models").body["me/hag-moe"]["task"] == "aspect-sentiment"
    assert "/models/NAME" in ask(url, {"inputs": "Fine."}).body["error"]
    assert 'Did you mean "me/hag-moe"' in ask(f"{url}/models/me/hagmoe", {"inputs": "Fine."}).body["error"]


def test_short_forms_and_the_root_of_a_single_model(serve, subjects):
    pipe = subjects("hier-utterance")[0]
    url = serve({"chat": pipe})
    for inputs in (["Hello", "Hi, who is this?"], [["Hello"], ["Bye"]], [{"role": "user", "content": "Hi"}]):
        assert_same(ask(url, {"inputs": inputs}).body, pipe(inputs))


def test_inference_client_reads_the_answers(serve, subjects):
    names = ("hag-moe", "hier-document", "hier-document-qa", "section-led")
    (reviews, [labelled, *_]), (documents, _), (questions, _), (papers, _) = map(subjects, names)
    url, text = serve({name: subjects(name)[0] for name in names}, token="sesame"), labelled["text"]
    clients = [InferenceClient(f"{url}/models/{name}", token="sesame") for name in names]
    assert InferenceClient(url, provider="hf-inference", token="wrong").health_check()

    aspects = reviews(text)["aspects"]
    assert aspects
    assert_same([dict(one) for one in clients[0].text_classification(text)], aspects)
    best = sorted(documents(text)["scores"].items(), key=lambda pair: -pair[1])[:2]
    assert_same(
        [[one.label, one.score] for one in clients[1].text_classification(text, top_k=2)], list(map(list, best))
    )
    answer = clients[2].question_answering("What was cold?", text)
    assert_same(
        [answer.answer, answer.score],
        [*map(questions({"question": "What was cold?", "context": text}).get, ["answer", "score"])],
    )
    summary = clients[3].summarization(text, generate_parameters={"max_new_tokens": 3})
    assert summary.summary_text == papers(text, max_new_tokens=3)["summary_text"]

    with pytest.raises(HfHubHTTPError, match="function_to_apply"):
        clients[1].text_classification(text, function_to_apply="sigmoid")
    with pytest.raises(HfHubHTTPError, match="token is missing or wrong"):
        InferenceClient(f"{url}/models/hag-moe", token="wrong").text_classification(text)


BAD_BODIES = [
    (b"", 400, "not JSON"),
    (b"text=hello", 400, "not JSON"),
    ('{"inputs": "café"}'.encode("latin-1"), 400, "UTF-8"),
    (b'{"inputs": {"id": NaN, "text": "a"}}', 400, "not JSON"),
    (b'{"inputs": "\\ud800"}', 400, "not JSON"),
    (b"[" * 50_000, 400, "recursion"),
    (b'["a"]', 422, '"inputs"'),
    ({"text": "a"}, 422, '"inputs"'),
    ({"inputs": None}, 422, '"inputs"'),
    ({"inputs": "a", "parameter": {}}, 422, '"parameter"'),
    ({"inputs": "a", "parameters": []}, 422, '"parameters"'),
    ({"inputs": "a", "parameters": {"explian": True}}, 422, 'Did you mean "explain"'),
    ({"inputs": "a", "parameters": {"batch_size": 1}}, 422, "batch_size"),
    ({"inputs": "a", "parameters": {"threshold": 2}}, 422, "from 0 to 1"),
    ({"inputs": "a", "parameters": {"num_beams": 10**6}}, 422, "num_beams.*16"),
    ({"inputs": "a", "parameters": {"categories": 3}}, 422, "categories"),
    ({"inputs": ["a", {"text": 3}]}, 422, "record 1: .*string"),
    ({"inputs": [review(0)] * 500 + [{"text": "a", "aspects": ["b"]}]}, 422, 'record 500: .*"b"'),
    ({"inputs": "a" * 100_000}, 413, "100,000 bytes"),
    (iter([b" " * 60_000] * 2), 413, "100,000 bytes"),
]


def test_bad_request_gets_a_4xx_that_names_the_cause(serve, pipe):
    url = serve({"reviews": pipe})
    for body, status, cause in BAD_BODIES:
        answer = ask(url, body)
        assert answer.status == status and re.search(cause, answer.body["error"]), (answer, cause)
    assert ask(url, {"inputs": []}).body == []


def test_stalled_upload_is_given_up(serve, pipe):
    assert ask(serve({"reviews": pipe}, upload_seconds=0.05), b"{", {"Content-Length": "50"}).status == 408


def test_token_guards_all_but_health_and_the_description(serve, pipe):
    url = serve({"reviews": pipe}, token="sesame")
    for path, body in [
        ("/", {"inputs": "a"}),
        ("/models/reviews", {"inputs": "a"}),
        ("/models", None),
        ("/metrics", None),
    ]:
        given = [
            {},
            *({"Authorization": value} for value in ("Bearer sesam", "Basic sesame", "Bearer é", "bearer sesame")),
        ]
        assert [ask(url + path, body, headers).status for headers in given] == [401, 401, 401, 401, 200]
    assert ask(f"{url}/health").body == {"status": "ok"}
    assert ask(f"{url}/openapi.json").body["paths"]["/"]["post"]["security"] == [{"bearer": []}]


def test_description_is_whole(serve, pipe):
    description = ask(f"{serve({'reviews': pipe})}/openapi.json").body
    route = description["paths"]["/models/{name}"]["post"]
    assert route["requestBody"]["content"]["application/json"]["schema"]["required"] == ["inputs"]
    assert {"200", "413", "422", "429"} <= set(route["responses"])
    assert set(re.findall(r"#/components/schemas/(\w+)", str(description))) == set(description["components"]["schemas"])


def test_metrics_count_requests_and_hold_no_name_that_a_client_chose(serve, pipe):
    url = serve({"reviews": pipe})
    for path, inputs in [("reviews", ["a", "b"]), ("reviews", "c"), ("reviews", {}), ("secret", "a")]:
        ask(f"{url}/models/{path}", {"inputs": inputs})
    assert metric(url, 'hier_hf_requests_total{model="reviews",status="200"}') == 2
    assert metric(url, "hier_hf_requests_total") == 4
    assert metric(url, "hier_hf_request_seconds_count") == 2
    assert "secret" not in ask(f"{url}/metrics").body
