"""Bring the marked parts of model_cards/ up to date with the descriptions that generated cards draw on too.

python scripts/write_cards.py
"""

import re
from pathlib import Path

from hier_hf.hub.card import description_part
from hier_hf.tasks import TASKS

MARKED = re.compile(
    r"(<!-- (about|limits) ([\w-]+): written by scripts/write_cards.py -->\n).*?(<!-- end -->)", re.DOTALL
)


def updated(card: str) -> str:
    def fill(match: re.Match[str]) -> str:
        task = TASKS[match[3]]
        return (
            match[1]
            + description_part(match[2], task.description, task.model_class.pipeline_class.task_name)
            + match[4]
        )

    return MARKED.sub(fill, card)


if __name__ == "__main__":
    for path in Path(__file__).parents[1].glob("model_cards/*.md"):
        path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
