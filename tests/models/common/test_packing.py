import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel

from hier_hf.models.common import packing
from hier_hf.models.common.backbones import load_backbone
from hier_hf.models.common.packing import LRUCache
from hier_hf.models.common.tensors import centred_windows, masked_softmax, segment_mean

LENGTHS = torch.tensor([3, 21, 2, 9, 9, 1, 14, 5])


@pytest.mark.parametrize("kind", [*sorted(packing._SHARES_ROWS), "modernbert", "mpnet"])
@pytest.mark.parametrize("budget", [1, 48, 2048])
@pytest.mark.parametrize("training", [True, False])
def test_packed_texts_equal_each_text_alone(backbones, kind, budget, training):
    encoder = AutoModel.from_pretrained(backbones(kind))
    ids = torch.randint(5, 100, (int(LENGTHS.sum()),))
    alone = [encoder(text[None]).last_hidden_state[0] for text in ids.split(LENGTHS.tolist())]
    expected = [
        torch.cat(alone),
        torch.stack([text[0] for text in alone]),
        torch.stack([text.mean(0) for text in alone]),
    ]
    with torch.set_grad_enabled(training):
        pooled = [packing.encode_texts(encoder, ids, LENGTHS, budget, pooling) for pooling in ("cls", "mean")]
        packed = [packing.encode_tokens(encoder, ids, LENGTHS, budget), *pooled]
    torch.testing.assert_close(packed, expected, atol=1e-4, rtol=0)


def test_eager_attention_keeps_packed_texts_apart(backbone):
    eager, sdpa = (AutoModel.from_pretrained(backbone, attn_implementation=name) for name in ("eager", "sdpa"))
    ids = torch.randint(5, 100, (int(LENGTHS.sum()),))
    expected = packing.encode_tokens(sdpa, ids, LENGTHS, 1)
    torch.testing.assert_close(packing.encode_tokens(eager, ids, LENGTHS, 2048), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("kind", "most_padding"), [("bert", 0.05), ("modernbert", 0.12)])
def test_passes_are_bounded_and_hardly_padded(backbones, kind, most_padding):
    encoder, sizes = AutoModel.from_pretrained(backbones(kind)), []
    encoder.register_forward_pre_hook(lambda _, __, inputs: sizes.append(inputs["input_ids"].numel()), with_kwargs=True)
    lengths = torch.randint(3, 60, (300,))
    packing.encode_texts(encoder, torch.randint(5, 100, (int(lengths.sum()),)), lengths, 512, "cls")
    assert max(sizes) <= 512
    assert sum(sizes) <= (1 + most_padding) * lengths.sum()


@pytest.mark.parametrize(
    ("lengths", "shape"), [([20, 12] * 3, (3, 40)), ([25] * 6, (3, 50)), ([40] * 12, (12, 40)), ([7], (1, 7))]
)
def test_short_texts_share_wider_rows_when_predicting(backbone, lengths, shape):
    encoder, shapes = AutoModel.from_pretrained(backbone), []
    encoder.register_forward_pre_hook(lambda _, __, inputs: shapes.append(inputs["input_ids"].shape), with_kwargs=True)
    with torch.no_grad():
        packing.encode_tokens(encoder, torch.randint(5, 100, (sum(lengths),)), torch.tensor(lengths), 512)
    assert shapes == [shape]


def test_segment_mean_of_an_empty_segment_is_zero():
    means = segment_mean(torch.tensor([[1.0], [5.0], [3.0]]), torch.tensor([0, 2, 0]), 3)
    assert means.tolist() == [[2.0], [0.0], [5.0]]


def test_masked_softmax_with_nothing_to_choose_is_zero():
    weights = masked_softmax(torch.zeros(2, 3), torch.tensor([[True, False, True], [False, False, False]]))
    assert weights.tolist() == [[0.5, 0.0, 0.5], [0.0, 0.0, 0.0]]


@given(st.integers(0, 300), st.integers(1, 40))
def test_each_item_belongs_to_one_window_that_gives_it_context(length, size):
    windows = centred_windows(length, size)
    assert [item for window in windows for item in range(window.own_start, window.own_end)] == list(range(length))
    for window in windows:
        assert window.end - window.start == min(size, length)
        assert window.own_start - window.start >= (size // 4 if window.start else 0)
        assert window.end - window.own_end >= (size // 4 if window.end < length else 0)


@pytest.mark.parametrize("most_bytes", [0, 10**6])
def test_memory_gives_the_same_states_and_encodes_a_text_once_while_it_has_room(backbone, most_bytes):
    encoder, read = load_backbone(backbone).eval(), []
    ids, lengths = torch.tensor([5, 6, 7, 8, 9, 5, 6, 7]), torch.tensor([3, 2, 3])
    expected = packing.encode_tokens(encoder, ids, lengths, 64)
    encoder.state_cache = LRUCache(most_bytes, torch.numel)
    encoder.register_forward_hook(lambda *_: read.append(1))
    for _ in range(2):
        assert torch.allclose(packing.encode_tokens(encoder, ids, lengths, 64), expected, atol=1e-5)
    assert len(read) == (1 if most_bytes else 2)
    assert not torch.allclose(
        packing.encode_tokens(encoder, ids, lengths, 64, torch.ones_like(ids)), expected, atol=1e-5
    )
