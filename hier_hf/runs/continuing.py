"""Going on from a trained model: which of its weights, settings and terms of use carry over."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from transformers.utils import cached_file

from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.errors import InputError
from ..models.common.records import Record
from .folder import RECIPE_FILE

logger = logging.getLogger("hier_hf")

_BY_LABEL = ("class_weights", "label_biases", "label_thresholds")
_FITTED_TO_THE_OLD_DATA = {**dict.fromkeys(_BY_LABEL), "score_temperature": 1.0}


def continued(saved: HierModel, model_class: type[HierModel], settings: Mapping[str, Any]) -> HierModel:
    """A model under `settings` with the weights of `saved`. A layer that no longer fits starts afresh.

    The classifier stays where it knows every new label, in whatever case.
    """
    if saved.config_class is not model_class.config_class:
        found, wanted = (owner.config_class.model_type.replace("_", "-") for owner in (saved, model_class))
        raise InputError(f"it is a {found} model, and the recipe is for {wanted}.")
    labels = settings.get("labels", saved.config.labels)
    old_labels, weights = respelt(saved.config, labels)["labels"], saved.state_dict()
    if knows_all := set(labels) <= set(old_labels):
        labels = [label for label in old_labels if label in labels]
    config = saved.config.from_settings(
        **{**saved.config.settings(), **_FITTED_TO_THE_OLD_DATA, **settings, "labels": labels}
    )
    model = model_class(config)

    classifier = {key: weights.pop(key) for key in ("classifier.weight", "classifier.bias") if key in weights}
    if classifier and knows_all:
        if saved.config.label_biases and "label_biases" not in settings:  # Training starts from the answers it gave.
            biases = [saved.config.label_biases.get(label, 0.0) for label in saved.config.labels]
            classifier["classifier.bias"] = classifier["classifier.bias"] + weights[next(iter(weights))].new_tensor(
                biases
            )
        weights |= {key: rows[list(map(old_labels.index, labels))] for key, rows in classifier.items()}
    shapes, stale = {key: value.shape for key, value in model.state_dict().items()}, model.layers_unlike(saved.config)
    fitting = {
        key: value for key, value in weights.items() if shapes.get(key) == value.shape and not key.startswith(stale)
    }
    if fresh := model.load_state_dict(fitting, strict=False).missing_keys:
        logger.warning("These layers start afresh: %s", ", ".join(sorted({key.split(".")[0] for key in fresh})))
    return model


def respelt(config: HierConfig, labels: Sequence[str]) -> dict[str, Any]:
    """The settings of `config` that name labels, each spelt as in `labels` where that differs in case only."""
    spellings = {label.casefold(): label for label in labels if label not in config.label2id}
    names = {label: spellings.get(label.casefold(), label) for label in config.labels}
    by_label = {key: {names[old]: value for old, value in (getattr(config, key) or {}).items()} for key in _BY_LABEL}
    return {"labels": list(names.values()), **{key: values or None for key, values in by_label.items()}}


def terms_of(name: str, folder: str) -> list[Record]:
    """The credit and licence of each data set behind the model `name`, which is saved at `folder` or that Hub id."""

    def read(file: str) -> bytes:
        path = cached_file(folder, file, _raise_exceptions_for_missing_entries=False)
        return Path(path).read_bytes() if path else b"{}"

    run = json.loads(read("run.json"))
    own = run.get("data_terms") or yaml.safe_load(read(RECIPE_FILE)).get("card", {})
    stated = {key: own[key] for key in ("data_credit", "data_license") if own.get(key)}
    return run.get("inherited_terms", []) + [{"model": name, **stated}] * bool(stated)
