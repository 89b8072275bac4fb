from copy import deepcopy

import pytest
import torch
from transformers import AutoConfig, AutoModel

from hier_hf.models.common.backbones import NearAttention, use_near_attention
from hier_hf.models.common.packing import encode_tokens

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
V3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}


@pytest.mark.parametrize("length", [1, 3, 8, 9, 70])
def test_near_attention_gives_the_stock_states_and_gradients(length):
    stock = AutoModel.from_config(AutoConfig.for_model("deberta-v2", **SIZES, **V3, initializer_range=0.5)).eval()
    use_near_attention(near := deepcopy(stock))
    assert sum(isinstance(layer, NearAttention) for layer in near.modules()) == 2
    tokens, outcomes = torch.randint(50, (3, length)), []
    for encoder in (stock, near):
        (states := encoder(tokens).last_hidden_state)[..., 0].sum().backward()
        outcomes.append((states, encoder.encoder.rel_embeddings.weight.grad))
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("more", [{}, {"conv_kernel_size": 3}])
def test_texts_in_one_row_get_the_states_that_they_have_alone(more):
    settings = {**SIZES, **V3, **more, "position_biased_input": False, "initializer_range": 0.5}
    use_near_attention(encoder := AutoModel.from_config(AutoConfig.for_model("deberta-v2", **settings)).eval())
    lengths = [40, 3, 21, 2, 9, 14]
    ids = torch.randint(1, 50, (sum(lengths),))
    alone = torch.cat([encoder(text[None]).last_hidden_state[0] for text in ids.split(lengths)])
    torch.testing.assert_close(encode_tokens(encoder, ids, torch.tensor(lengths), 512), alone, atol=1e-4, rtol=0)
