"""Opening saved models with the installed code, and starting new ones on a backbone or on a trained model."""

import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from transformers.utils import cached_file

from ..backends import TORCH, check_backend, use_backend
from ..models.common.backbones import read_config
from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.base_pipeline import HierPipeline
from ..models.common.base_processor import HierProcessor
from ..models.common.errors import InputError, did_you_mean, located, quoted
from ..models.common.records import Record
from ..models.registration import model_class_of, model_classes
from ..pretrained.assembly import assembled
from ..pretrained.catalogue import named_by, ready_made_models
from ..tasks import task_of
from ..training.lora import is_adapter, load_adapter
from .devices import own_device
from .recipe_files import RECIPE_FILE

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")

logger = logging.getLogger("hier_hf")

_BY_LABEL = ("class_weights", "label_biases", "label_thresholds")
_FITTED_TO_THE_OLD_DATA = {**dict.fromkeys(_BY_LABEL), "score_temperature": 1.0}


def load(
    model: str | os.PathLike[str], device: str | torch.device | None = None, backend: str = "torch"
) -> HierPipeline:
    """The pipeline of a ready-made model, a saved folder or a Hub id. It runs the installed code, not the folder's.

    Args:
        device: Such as "cpu" or "cuda"; an accelerator by default, if there is one.
        backend: What runs the encoder. "torch"; or on the CPU, "onnx" or "onnx-int8". Those two keep the
            encoder's weights as they were when it was loaded, so train a model on "torch".
    """
    return load_pipeline(os.fspath(model), None if device is None else str(device), backend)


def load_pipeline(
    name: str, device: str | None, backend: str = TORCH, overrides: Mapping[str, Any] | None = None
) -> HierPipeline:
    """As `load`. `overrides` sets configuration fields."""
    chosen = own_device(device_for(backend, device))
    task_of(load_config(name))  # It refuses a model that is pretrained only.
    pipe = make_pipeline(*load_model(name, overrides), chosen)
    put_on_backend(pipe, name, backend)
    return pipe


def device_for(backend: str, device: str | None) -> str | None:
    """The device to ask for. An unknown back end is refused, and so is a device that it does not run on."""
    check_backend(backend)
    if backend != TORCH and (device := device or "cpu").partition(":")[0] != "cpu":
        raise InputError(f"the back end {backend} runs on the CPU only. Leave out the device, or use {TORCH}.")
    return device


def put_on_backend(pipe: HierPipeline, name: str, backend: str) -> list[Path]:
    """Have `backend` run the encoder of the model `name`, and give the files of its graphs."""
    if backend == TORCH:
        return []
    with located(name):
        return use_backend(pipe, backend, saved_at(name))


def saved_at(name: str) -> str:
    """Where the model that a user names is saved: the name itself, or the folder of a ready-made one."""
    return str(assembled(ready_made)) if (ready_made := named_by(name)) else name


def shown_name(name: str) -> str:
    """What a card calls a model or a backbone: of a folder, its last part only."""
    return Path(name).resolve().name if Path(name).exists() else name


def load_config(name: str) -> HierConfig:
    """A ready-made model is not assembled for this."""
    if ready_made := named_by(name):
        return read_config(ready_made.folder)
    if re.fullmatch(r"[\w-]+", name) and not Path(name).exists():
        raise InputError(
            f"{quoted(name)} is no folder, no Hub id (OWNER/NAME) and no ready-made model. "
            + did_you_mean(name, ready_made_models())
        )
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise InputError(f"{name} holds no config.json. Give the folder that `hier-hf train` finished.")
    with located(name):
        try:
            config = read_config(name)
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"no saved model could be opened ({str(error).splitlines()[0]}).") from error
        config = _adopted(name, config) or config
        model_class_of(config)
    return config


def _adopted(name: str, config: Any) -> HierConfig | None:
    """Our configuration for a stock model that one of the architectures runs as it is, such as a summariser."""
    owners = (model.config_class for model in model_classes() if hasattr(model.config_class, "of_stock_model"))
    return next(filter(None, (owner.of_stock_model(name, config) for owner in owners)), None)


def load_model(name: str, overrides: Mapping[str, Any] | None = None) -> tuple[HierModel, HierProcessor]:
    """A saved model, never with random parts, and its processor. `overrides` sets configuration fields."""
    name = saved_at(name)
    config = load_config(name)
    model_class = model_class_of(config)
    if not isinstance(read_config(name), HierConfig):
        with located(name):
            model = model_class.from_backbone(name, **_laid_over(config.own_settings(), overrides or {})).eval()
        return model, model_class.processor_class.from_backbone(name, model.config)
    with located(name):
        for file in _TOKENIZER_FILES:  # Without one, transformers guesses at what it held.
            if Path(name).is_dir() and not Path(name, file).is_file():
                raise InputError(f"{file} is missing. Copy the folder again.")
        if overrides:
            config = config.from_settings(**{**config.settings(), **overrides})
        try:
            model = load_adapter(name, config) if is_adapter(name) else model_class.from_pretrained(name, config=config)
            processor = model_class.processor_class.from_backbone(name, config)
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"the model is damaged or incomplete ({str(error).splitlines()[0]}).") from error
        if "generation" in (overrides or {}):
            model.generation_config.update(**config.generation)
    return model, processor


def _laid_over(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """An override of one field of `generation` leaves the others as they were."""
    return {**settings, **overrides, "generation": settings["generation"] | overrides.get("generation", {})}


def make_pipeline(model: HierModel, processor: HierProcessor, device: torch.device | None = None) -> HierPipeline:
    # Among several processes, transformers passes over `device` and leaves the model where it is.
    return model.pipeline_class(model.to(device or model.device), processor=processor, device=model.device)


def first_weights_at(backbone: str | None, start_from: str | None = None) -> str:
    """Where a training's first weights lie: with the saved model if one is named, and else with the backbone."""
    if (origin := saved_at(start_from) if start_from else backbone) is None:
        raise InputError("the recipe names no backbone. Pass --backbone, or --from with a saved model.")
    return origin


def start_model(
    model_class: type[HierModel], settings: Mapping[str, Any], backbone: str | None, start_from: str | None
) -> tuple[HierModel, HierProcessor]:
    """A model to train, from a saved one if that is named and else from the backbone, and its processor."""
    origin = first_weights_at(backbone, start_from)
    if start_from:
        saved, _ = load_model(origin)
        with located(start_from):
            model = load_for_fine_tuning(saved, model_class, settings)
    else:
        model = model_class.from_backbone(origin, **settings)
    return model, model_class.processor_class.from_backbone(origin, model.config)


def load_for_fine_tuning(saved: HierModel, model_class: type[HierModel], settings: Mapping[str, Any]) -> HierModel:
    """A model under `settings` with the weights of `saved`. A layer that no longer fits starts afresh.

    The classifier stays where it knows every new label, in whatever case.
    """
    if saved.config_class is not model_class.config_class:
        found, wanted = (owner.config_class.model_type.replace("_", "-") for owner in (saved, model_class))
        raise InputError(f"it is a {found} model, and the recipe is for {wanted}.")
    labels = settings.get("labels", saved.config.labels)
    old_labels = match_label_case(saved.config, labels)["labels"]
    if knows_all := set(labels) <= set(old_labels):
        labels = [label for label in old_labels if label in labels]
    config = saved.config.from_settings(
        **{**saved.config.settings(), **_FITTED_TO_THE_OLD_DATA, **settings, "labels": labels}
    )
    model = model_class(config)

    weights = model.inherited_weights(saved)
    classifier = {key: weights.pop(key) for key in ("classifier.weight", "classifier.bias") if key in weights}
    if classifier and knows_all:
        if saved.config.label_biases and "label_biases" not in settings:  # Training starts from the answers it gave.
            biases = [saved.config.label_biases.get(label, 0.0) for label in saved.config.labels]
            classifier["classifier.bias"] = classifier["classifier.bias"] + weights[next(iter(weights))].new_tensor(
                biases
            )
        weights |= {key: rows[list(map(old_labels.index, labels))] for key, rows in classifier.items()}
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    fitting = {key: value for key, value in weights.items() if shapes.get(key) == value.shape}
    if fresh := model.load_state_dict(fitting, strict=False).missing_keys:
        logger.warning("These layers start afresh: %s", ", ".join(sorted({key.split(".")[0] for key in fresh})))
    return model


def match_label_case(config: HierConfig, labels: Sequence[str]) -> dict[str, Any]:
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
    return run.get("inherited_terms", []) + ([{"model": name, **stated}] if stated else [])
