"""Records near and past the limits."""

import pytest

from hier_hf import InputError
from hier_hf.models.conversation_gnn import pipeline_conversation_gnn
from hier_hf.tasks import TASKS

from ..subjects import Subject
from ..support import assert_same


def test_long_chat_is_read_in_parts_with_the_same_result(backbone, monkeypatch):
    subject = Subject(TASKS["conversation-gnn"], backbone)
    pipe, chat = subject.decisive_pipeline(), subject.records[0]["messages"]
    chat = [*chat, {"text": "word " * 500}, *chat]
    expected, sizes = pipe(chat, explain=True), []
    monkeypatch.setattr(pipeline_conversation_gnn, "MESSAGES_AT_ONCE", 7)
    pipe.model.register_forward_hook(lambda model, inputs, outputs: sizes.append(outputs.logits.shape[1]))
    assert_same(pipe(chat, explain=True), expected)
    assert (max(sizes), sum(sizes)) == (7, len(chat))


@pytest.mark.parametrize(
    ("architecture", "record_of"),
    [("hier-document", str), ("hier-document-qa", lambda text: {"question": "Why?", "context": [["A", [text]]]})],
)
def test_text_far_past_the_token_limit_is_refused_from_its_start(backbone, monkeypatch, architecture, record_of):
    _, processor = Subject(TASKS[architecture], backbone).start(max_tokens=1000)
    tokenize, sizes = processor._tokenize, []
    monkeypatch.setattr(processor, "_tokenize", lambda texts: sizes.extend(map(len, texts)) or tokenize(texts))
    with pytest.raises(InputError, match="raise the model's max_tokens"):
        processor(record_of("a," * 2_450_000))
    assert sum(sizes) < 200_000
