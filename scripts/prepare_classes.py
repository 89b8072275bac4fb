"""Write the record file that the recipe `hier-document/pretrained` reads: texts, each with its class's name as query.

    HIER_HF_DATA=FOLDER python scripts/prepare_classes.py

They are made from the model-written sets in `data/classes`, and from three public ones.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from prepare_reviews import rows

from hier_hf.models.common.records import Record
from hier_hf.models.hier_document.pipeline_hier_document import WORDINGS
from hier_hf.reports.json_files import write_json_lines

CLASSES = Path(__file__).parent / "data" / "classes"
OUT = Path("runs", "classes")
# How many batches each public set gives. A model-written set gives one.
PUBLIC = {"sib200": 10, "clinc150": 3, "medical_abstracts": 1}
BATCH, _STRANGERS, _MOST_NAMES, _MOST_WORDS = 24, 4, 8, 60


def name_sets(part: str) -> dict[str, list[Record]]:
    """The texts of each set of names. `part` is "train" or "validation"."""
    sets = defaultdict(list)
    for name in ("messages", "articles"):
        for row in rows(CLASSES / (f"{name}.jsonl" if part == "train" else f"{name}-{part}.jsonl")):
            sets[row["set"]].append(row)
    return sets


def public_set(name: str) -> list[Record]:
    every = rows(f"documents/{name}/train.jsonl.gz")
    return [row for row in every if row.get("language", "en").startswith("en") and row["label"] != "out of scope"]


def batches(generator: Random) -> Iterator[Record]:
    """A batch is mostly of one set, so that a text's negatives are the names that its own is chosen among."""
    written = list(name_sets("train").values())
    sets = written + [own for name, count in PUBLIC.items() for own in [public_set(name)] * count]
    for own in generator.sample(sets, len(sets)):
        names = sorted({row["label"] for row in own})
        wordings = {name: generator.choice(WORDINGS) for name in generator.sample(names, min(len(names), _MOST_NAMES))}
        chosen = [row for row in own if row["label"] in wordings]
        chosen = generator.sample(chosen, min(len(chosen), BATCH - _STRANGERS))
        chosen += [generator.choice(other) for other in generator.sample(written, BATCH - len(chosen))]
        for row in chosen:
            query = wordings.get(row["label"], "{}").format(row["label"])
            yield {"text": " ".join(row["text"].split()[:_MOST_WORDS]), "query": query}


def main() -> None:
    generator = Random(0)
    write_json_lines(OUT / "names.jsonl", pairs := [*batches(generator), *batches(generator)])
    print(f"{len(pairs) // BATCH} batches of {BATCH}")


if __name__ == "__main__":
    main()
