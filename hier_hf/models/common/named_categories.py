"""Short texts put under the user's categories, by the names of those alone."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import torch
from torch import Tensor

from .base_pipeline import ClassifyingPipeline, listed_names
from .errors import InputError, quoted
from .sentence_encoder import OnLoad, SentenceEncoder, load_sentence_encoder
from .themes import ThemeSpace, likeness_to

# Each category's name, with its example words.
Categories = dict[str, tuple[str, ...]]

_TOPIC_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# These were chosen on validation reviews of restaurants, hotels, clothes, laptops and apps.
_GENERALITY_DISCOUNT, _THRESHOLD = 0.6, 0.11


def read_categories(given: str | Iterable[str] | Mapping[str, Any]) -> Categories:
    """From names, each with optional examples after a colon; from one text of them with commas; or from a mapping."""
    if isinstance(given, Mapping):
        entries = list(given.items())
    else:
        parts = [entry.partition(":") for entry in listed_names(given)]
        entries = [(name, examples) for name, _, examples in parts]
    categories: Categories = {}
    for name, examples in entries:
        if not (name := str(name).strip()) or name in categories:
            fault = f"{quoted(name)} is named twice" if name else "a name is empty"
            raise InputError(f'categories: {fault}. Give them as in "price:cheap costly,delivery".')
        words = re.findall(r"[^\s,|/]+", examples) if isinstance(examples, str) else examples or ()
        categories[name] = tuple(filter(None, map(str, words)))
    if not categories:
        raise InputError("categories names none. Give one or more, or leave it out.")
    return categories


def load_theme_space(config: Any, device: torch.device, on_load: OnLoad = None) -> ThemeSpace:
    """That of the configuration's `topic_encoder`."""
    name = config.topic_encoder or _TOPIC_ENCODER
    return ThemeSpace(SentenceEncoder(*load_sentence_encoder(name, device, config.auxiliary_revisions, on_load)))


class CategorisingPipeline(ClassifyingPipeline):
    """A pipeline whose quotes can be put under `categories`, and grouped by meaning."""

    options = (*ClassifyingPipeline.options, "categories")

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if options.get("categories") is not None:
            options["categories"] = read_categories(options["categories"])
            _ = self.theme_space  # An encoder that cannot be had is no fault of any record.
        return super()._sanitize_parameters(**options)

    @cached_property
    def theme_space(self) -> ThemeSpace:
        """Where quotes are compared with categories, and with each other."""
        return load_theme_space(self.model.config, self.model.device, self.on_load)


class NameMatcher:
    def __init__(self, space: ThemeSpace) -> None:
        self._space = space
        self.phrases = lru_cache(maxsize=1024)(self._embed_category)

    def choose(self, vectors: Tensor, categories: Categories) -> list[str | None]:
        """The category of each of the theme space's `vectors`, or None where none fits."""
        likeness, choices = likeness_to(vectors, [self.phrases(*one) for one in categories.items()]).max(1)
        fits, names = likeness - _GENERALITY_DISCOUNT * self._space.generality(vectors) > _THRESHOLD, list(categories)
        return [names[choice] if fit else None for choice, fit in zip(choices.tolist(), fits.tolist(), strict=True)]

    def _embed_category(self, name: str, examples: Sequence[str]) -> Tensor:
        """The name, the user's examples, and the phrases of any common theme that goes by that name."""
        name = re.sub(r"[#_\s]+", " ", name).lower()
        return torch.cat([self._space.embed([name, *examples]), self._space.phrases_like(name)])
