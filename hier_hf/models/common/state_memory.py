"""The token states that a frozen encoder has given, so that training encodes each text once."""

from collections.abc import Callable

import torch
from torch import Tensor

_MOST_BYTES = 3 * 1024**3


class StateMemory:
    """Set one as an encoder's `state_memory` while its weights stay as they are. Once full, it takes no more texts."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._states: dict[bytes, Tensor] = {}
        self._room = most_bytes

    def states_of(self, tokens: Tensor, lengths: Tensor, encode: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """What `encode(tokens, lengths)` gives, (tokens, width). It is called for the texts that are new."""
        texts = tokens.cpu().split(lengths.tolist())
        keys = [text.numpy().tobytes() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._states}
        fresh: dict[bytes, Tensor] = {}
        if new:
            sizes = list(map(len, new.values()))
            with torch.no_grad():
                states = encode(torch.cat(list(new.values())).to(tokens.device), torch.tensor(sizes))
            fresh = dict(zip(new, states.cpu().split(sizes), strict=True))
            if states.nbytes <= self._room:
                self._states |= fresh
                self._room -= states.nbytes
        return torch.cat([fresh[key] if key in fresh else self._states[key] for key in keys]).to(tokens.device)
