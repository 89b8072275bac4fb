"""Classes without training: a document goes to the name that its vector is nearest."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from torch import Tensor
from torch.nn.functional import normalize

from ..common.base_pipeline import listed_names
from ..common.errors import InputError, quoted
from ..common.sentences import has_words

# Cosines become scores at this scale, which is set by hand. Those scores are not calibrated.
NAME_SCALE = 30.0
# A name's vector is its mean over some wordings, so that it depends less on any one.
_WORDINGS = ("{}", "This text is about {}.", "An article on {}")


def read_names(given: str | Iterable[str]) -> list[str]:
    """From a list, or as in transformers, from one text with commas."""
    names = listed_names(given)
    if len(names) < 2 or not all(map(has_words, names)):
        raise InputError(f'the candidate labels are {quoted(names)}. Give two names or more, as in "sport,politics".')
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise InputError(f"the candidate labels have {quoted(name)} twice. Give each name once.")
    return names


def name_vectors(names: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
    """(names, width), of unit length."""
    texts = [wording.format(name.replace("_", " ")) for name in names for wording in _WORDINGS]
    return normalize(embed(texts).view(len(names), len(_WORDINGS), -1).sum(1))
