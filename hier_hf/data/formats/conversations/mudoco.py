"""MuDoCo's dialogues, with their clusters of mentions."""

from itertools import accumulate
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, index_field
from ...io.json_text import has_keys, read_shaped_json
from ...io.reading import Format

_MUDOCO_ROLES = {"user": "user", "system": "assistant"}


def _mudoco(dialogue: Any) -> Record:
    """Mentions count tokens across the dialogue, with the end included."""
    messages, tokens = [], []
    for index, (words, speakers) in enumerate(zip(dialogue["sentences"], dialogue["speakers"], strict=True)):
        speaker = speakers[0] if speakers else ""
        who = {"role": role} if (role := _MUDOCO_ROLES.get(speaker.strip().casefold())) else {"speaker": speaker}
        messages.append({"text": " ".join(words), **who})
        ends = accumulate(len(word) + 1 for word in words)
        tokens += [(index, end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]

    def mention(first: int, last: int) -> Record:
        if not first <= last < len(tokens) or tokens[first][0] != tokens[last][0]:
            raise InputError(f"the mention [{first}, {last}] does not lie within one turn. Its end is inclusive.")
        return {"message": tokens[first][0], "start": tokens[first][1], "end": tokens[last][2]}

    def spans(cluster: Any) -> list[tuple[int, ...]]:
        return sorted({tuple(index_field({"an offset": end}, "an offset") for end in span) for span in cluster})

    clusters = [[mention(*span) for span in spans(cluster)] for cluster in dialogue["clusters"]]
    return {"id": dialogue.get("doc_key"), "messages": messages, "coreference": clusters}


FORMAT = Format(
    "mudoco", has_keys("sentences", "clusters"), lambda source, _: read_shaped_json(source, "MuDoCo", _mudoco)
)
