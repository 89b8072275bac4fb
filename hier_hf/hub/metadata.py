"""A card's front matter in the form that the Hub accepts. It refuses a whole push for one unknown value."""

import logging
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from ..models.common.errors import quoted

logger = logging.getLogger("hier_hf")

_LICENSES = """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m bigscience-bloom-rail-1.0
    bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5
    cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0
    cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0
    cdla-permissive-2.0 cdla-sharing-1.0 creativeml-openrail-m deepfloyd-if-license ecl-2.0 epl-1.0 epl-2.0
    etalab-2.0 eupl-1.1 eupl-1.2 fair-noncommercial-research-license gemma gfdl gpl gpl-2.0 gpl-3.0 grok2-community
    h-research intel-research isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3 llama4
    lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openmdw-1.0 openrail openrail++ osl-3.0 other pddl
    postgresql unknown unlicense wtfpl zlib
"""
_LANGUAGE = re.compile(r"([a-z]{2,3}|code|multilingual)([-_][a-z0-9]{2,8})*", flags=re.IGNORECASE)
_LONGEST_NAME = 96


def is_repo_id(name: object) -> bool:
    try:
        validate_repo_id(str(name))
    except HFValidationError:
        return False
    return isinstance(name, str) and name.isascii()


def dataset_id(name: str) -> str | None:
    """The id in a name such as "owner/set:config", if it is that of a data set on the Hub."""
    repo_id = re.split(r"[:@\[]", name)[0]
    return repo_id if "/" in repo_id and is_repo_id(repo_id) else None


def valid_hub_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """`metadata` with each value spelt as the Hub spells it, and without those that it has no spelling for."""
    mended = {
        **metadata,
        **_license(metadata),
        **_languages(metadata),
        "base_model": _only_ids(metadata.get("base_model")),
        "datasets": _only_ids(metadata.get("datasets")),
    }
    if isinstance(models := metadata.get("model-index"), list):
        mended["model-index"] = _with_dataset_ids(models)
    return {key: value for key, value in mended.items() if value is not None}


def _license(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The Hub knows a list of licences. Any other is "other", and must have a name."""
    given = metadata.get("license")
    if not isinstance(given, str):
        return {}
    known = next((name for name in _LICENSES.split() if _spelling(name) == _spelling(given)), None)
    if known is None:
        logger.warning('The Hub lists no licence %s, so the card says "other", with that name.', quoted(given))
    elif known != "other":
        return {"license": known}
    name = metadata.get("license_name") or ("" if known else given)
    return {"license": "other", "license_name": _slug(str(name), r"[^a-z0-9.]+")}


def _spelling(license_name: str) -> str:
    """The same for "Apache License 2.0", "Apache 2" and "apache-2.0"."""
    return re.sub(r"\blicen[cs]e|v(?=\d)|\.0\b|[\s_-]", "", license_name.lower())


def _languages(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """`language` takes plain codes only. One with a region or a script has a key of its own."""
    given = [str(code) for code in _listed(metadata.get("language"))]
    matches = [match for code in given if (match := _LANGUAGE.fullmatch(code))]
    for name in sorted(set(given) - {match[0] for match in matches}):
        logger.warning('The card leaves out the language %s. The Hub takes a code, such as "en".', quoted(name))
    codes = list(dict.fromkeys(match[1].lower() for match in matches))
    if codes == given:
        return {}
    regional = [*_listed(metadata.get("language_bcp47")), *(one[0].replace("_", "-") for one in matches if one[2])]
    return {"language": codes or None, "language_bcp47": regional or None}


def _only_ids(names: object) -> Any:
    ids = list(filter(is_repo_id, _listed(names)))
    return (ids if isinstance(names, list) else ids[0]) if ids else None


def _with_dataset_ids(value: Any, key: object = None) -> Any:
    """A result names its data twice. `name` is free text, and `type` must look like an id."""
    if isinstance(value, list):
        return [_with_dataset_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    if key == "dataset" and not is_repo_id(kind := value.get("type")):
        return {**value, "type": dataset_id(str(kind)) or _slug(str(kind), r"[^a-z0-9]+")}
    return {name: _with_dataset_ids(item, name) for name, item in value.items()}


def _slug(text: str, separators: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(separators, "-", plain)[:_LONGEST_NAME].strip("-.") or "custom"


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
