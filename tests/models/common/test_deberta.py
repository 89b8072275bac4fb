from copy import deepcopy

import pytest
import torch
from transformers import AutoConfig, AutoModel

from hier_hf.models.common.backbones import NearAttention, use_near_attention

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
