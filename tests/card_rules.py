"""The rules by which the Hub refuses a card's front matter, as far as its documentation and its messages tell them."""

import re

import yaml

# A part of the Hub's list.
LICENSES = {"apache-2.0", "mit", "gpl-3.0", "bsd-3-clause", "other", "cc-by-nc-sa-3.0"}
LICENSES |= {f"cc-by{terms}-4.0" for terms in ("", "-sa", "-nc", "-nc-sa")}
REPO_ID = r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}"


def card_faults(card):
    """The keys that are wrong."""
    metadata = yaml.safe_load(re.split(r"(?m)^---\s*$", card)[1])
    if not isinstance(metadata, dict):
        return ["the front matter"]

    def match(pattern, values):
        values = values if isinstance(values, list) else [values]
        return all(isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII) for value in values)

    results = [result for model in metadata.get("model-index", []) for result in model["results"]]
    checks = {
        "license": metadata.get("license", "mit") in LICENSES,
        "license_name": metadata.get("license") != "other" or match(r"[a-z0-9.-]+", metadata.get("license_name")),
        "language": match(r"[a-z]{2,3}|code|multilingual", metadata.get("language", [])),
        "base_model": match(REPO_ID, metadata.get("base_model", [])),
        "datasets": match(REPO_ID, metadata.get("datasets", [])),
        "model-index": match(REPO_ID, [result["dataset"]["type"] for result in results]),
    }
    return [key for key, is_right in checks.items() if not is_right]
