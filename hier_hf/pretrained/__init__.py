"""The ready-made models. Each folder here holds what one of them adds to a public base model, and its card."""

from .assembly import assembled
from .catalogue import find_ready_made


def pretrained(name: str) -> str:
    """The folder of the ready-made model `name`, for `AutoModel.from_pretrained` and `pipeline`.

    The first call downloads its base from the Hub and assembles it in the cache. Later calls work offline.
    """
    return str(assembled(find_ready_made(name)))
