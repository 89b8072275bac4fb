"""Opening a folder that holds adapters alone."""

import os
from typing import Any

from safetensors.torch import load_file
from transformers import GenerationConfig
from transformers.utils import GENERATION_CONFIG_NAME, SAFE_WEIGHTS_NAME, cached_file

from ..common.backbones import weights_checksum
from ..common.errors import InputError, quoted
from .base_conversion import load_base
from .configuration_section_led import SectionLEDConfig

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


def load_adapters(model_class: Any, name: str | os.PathLike[str], config: SectionLEDConfig, **hub_options: Any) -> Any:
    """The base that `config` names, with the adapters of `name` on it."""
    base = load_base(str(config.base_name), config.text_config)
    if weights_checksum(base.state_dict()) != config.base_checksum:
        raise InputError(
            f"the base {quoted(config.base_name, 200)} has other weights than these adapters were trained on. "
            "Set base_name to a copy of the right ones."
        )
    model = model_class(config, base)
    report = model.load_state_dict(load_file(cached_file(name, SAFE_WEIGHTS_NAME, **hub_options)), strict=False)
    if odd := [key for key in report.missing_keys if not key.startswith("backbone.")] + report.unexpected_keys:
        raise InputError(f"the adapters do not fit the configuration, as {odd[0]} shows. Save them again.")
    if cached_file(name, GENERATION_CONFIG_NAME, _raise_exceptions_for_missing_entries=False, **hub_options):
        model.generation_config = GenerationConfig.from_pretrained(name, **hub_options)
    return model.eval()
