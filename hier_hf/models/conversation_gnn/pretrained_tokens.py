"""Reading messages with a pretrained encoder, in place of the token graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from ..common.packing import encode_tokens
from ..common.padding import spread
from ..common.pooling import segment_mean
from .configuration_conversation_gnn import ConversationGNNConfig
from .turns import Kind


class PretrainedTokens(nn.Module):
    """The encoder never sees the speakers' names: two messages would seem alike for naming anyone at all."""

    def __init__(self, config: ConversationGNNConfig) -> None:
        super().__init__()
        self.tokens_per_pass = config.tokens_per_pass
        self.project = nn.Linear(config.text_config.hidden_size, config.token_width)
        self.kind_embeddings = nn.Embedding(len(Kind), config.token_width)
        self.norm = nn.LayerNorm(config.token_width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, encoder: PreTrainedModel, token_ids: Tensor, kinds: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The tokens' states (tokens, token width), and each message's meaning: the encoder's mean, of unit length."""
        is_name = kinds == Kind.NAME
        ends_address = (kinds == Kind.PUNCTUATION) & is_name.roll(1) & (kinds.roll(2) == Kind.SPECIAL)
        is_read = ~is_name & ~ends_address
        owners = torch.repeat_interleave(lengths)[is_read]
        is_read, kinds, owners = (part.to(token_ids.device) for part in (is_read, kinds, owners))

        states = encode_tokens(encoder, token_ids[is_read], owners.bincount(), self.tokens_per_pass)
        meanings = functional.normalize(segment_mean(states, owners, len(lengths)).float(), dim=-1)
        tokens = spread(self.project(self.dropout(states)), is_read) + self.kind_embeddings(kinds)
        return self.norm(tokens), meanings
