"""STAC's dialogues, with their discourse relations as links."""

from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, index_field
from ...io.json_text import has_keys, read_shaped_json
from ...io.reading import Format


def _stac(dialogue: Any) -> Record:
    """A unit that nothing links to starts a thread."""
    parents: list[list[int]] = [[] for _ in dialogue["edus"]]
    for relation in dialogue.get("relations", []):
        parent, child = index_field(relation, "x"), index_field(relation, "y")
        if max(parent, child) >= len(parents):
            raise InputError(
                f"the relation {relation} names a unit that is not among its {len(parents)}, counted from 0."
            )
        parents[child].append(parent)
    messages = [{"text": unit["text"], "speaker": unit.get("speaker")} for unit in dialogue["edus"]]
    if "relations" in dialogue:
        for index, message in enumerate(messages):
            message["links"] = sorted(set(parents[index])) or [index]
    return {"id": dialogue.get("id"), "messages": messages}


FORMAT = Format("stac", has_keys("edus"), lambda source, reading: read_shaped_json(source, "STAC", _stac))
