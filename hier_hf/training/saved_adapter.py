"""A LoRA adapter as a small folder: peft's two files, with the configuration and the processor beside them."""

import copy
import json
import os
from pathlib import Path
from typing import Any

from ..models.common.backbones import load_backbone, read_config, weights_checksum
from ..models.common.base_config import HierConfig
from ..models.common.base_model import HierModel
from ..models.common.errors import InputError, quoted
from ..models.common.saving import staged
from ..models.registration import model_class_of
from ..pretrained.assembly import assembled
from ..pretrained.catalogue import named_by

_BASE_FILE = "base.json"


def is_adapter(name: str) -> bool:
    return Path(name, _BASE_FILE).is_file() and Path(name, "adapter_config.json").is_file()


def save_adapter(adapted: Any, processor: Any, folder: str | os.PathLike[str], base: str) -> None:
    """`base` is what training started from: a backbone, a saved model or a ready-made one."""
    plain = copy.deepcopy(adapted).unload()
    base = str(Path(base).resolve()) if Path(base).exists() else base
    with staged(folder) as stage:
        adapted.save_pretrained(str(stage), save_embedding_layers=False)
        (stage / "README.md").unlink(missing_ok=True)  # peft's is a form with nothing filled in.
        processor.save_pretrained(stage)
        plain.config.save_pretrained(stage)
        described = {"name": base, "checksum": weights_checksum(plain.backbone.state_dict())}
        (stage / _BASE_FILE).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")


def load_adapter(folder: str, config: HierConfig) -> HierModel:
    """A plain model: the base that the folder names, with the adapter merged into it."""
    try:
        from peft import PeftModel
    except ImportError:
        raise InputError("an adapter needs peft. Run: pip install peft") from None
    base = json.loads(Path(folder, _BASE_FILE).read_bytes())
    mend = f"Put the name of the right one in {_BASE_FILE}."
    try:
        weights = _weights_of(base["name"], config)
    except (OSError, ValueError) as error:
        raise InputError(f"its base {quoted(base['name'], 200)} could not be loaded. {mend}") from error

    model = model_class_of(config)(config)
    shapes = {key: value.shape for key, value in model.state_dict().items()}
    model.load_state_dict(
        {key: value for key, value in weights.items() if shapes.get(key) == value.shape}, strict=False
    )
    if weights_checksum(model.backbone.state_dict()) != base["checksum"]:
        raise InputError(f"its base {quoted(base['name'], 200)} has other weights than it was trained on. {mend}")
    return PeftModel.from_pretrained(model, folder, torch_device="cpu").merge_and_unload().requires_grad_().eval()


def _weights_of(base: str, config: HierConfig) -> dict[str, Any]:
    base = str(assembled(ready_made)) if (ready_made := named_by(base)) else base
    if isinstance(found := read_config(base), HierConfig):
        return model_class_of(found).from_pretrained(base).state_dict()
    return load_backbone(base, layers=getattr(config, "backbone_layers", None)).state_dict(prefix="backbone.")
