"""DeBERTa's attention, with the same results in less time on short texts."""

import torch
from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention


class NearAttention(DisentangledSelfAttention):
    """The stock layer projects and scores all 512 distances in every pass. This takes those that the texts can have."""

    def disentangled_attention_bias(
        self, query: Tensor, key: Tensor, distances: Tensor, table: Tensor, scale_factor: int
    ) -> Tensor:
        """(texts * heads, tokens, tokens), from `query` and `key` (texts * heads, tokens, width)."""
        heads, middle = self.num_attention_heads, self.pos_ebd_size
        reach = torch.sym_min(query.shape[1], middle)
        near = table[torch.arange(middle - reach, middle + reach, device=table.device)]

        def scores(content: Tensor, projection: nn.Module, offsets: Tensor) -> Tensor:
            positions = projection(near).unflatten(1, (heads, -1)).permute(1, 2, 0)
            by_distance = (content.unflatten(0, (-1, heads)) @ positions).flatten(0, 1)
            return by_distance.gather(-1, (reach + offsets).clamp(0, 2 * reach - 1).expand(content.shape[0], -1, -1))

        both = scores(query, self.key_proj, distances) + scores(key, self.query_proj, -distances).mT
        return both / (query.shape[2] * scale_factor) ** 0.5


def use_near_attention(encoder: nn.Module) -> None:
    """Only the layout of DeBERTa-v3 is taken over."""
    for layer in encoder.modules():
        is_stock = type(layer) is DisentangledSelfAttention and layer.relative_attention
        if is_stock and layer.share_att_key and set(layer.pos_att_type) == {"c2p", "p2c"}:
            layer.__class__ = NearAttention
