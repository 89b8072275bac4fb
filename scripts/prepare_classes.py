"""Write the record files that the recipe `hier-document/pretrained` reads: texts, each with its class's name as query.

    HIER_HF_DATA=FOLDER python scripts/prepare_classes.py

They are made from the model-written sets in `data/classes`, and from four public ones.
"""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random

from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record
from hier_hf.reports.json_files import write_json_lines

CLASSES = Path(__file__).parent / "data" / "classes"
OUT = Path("runs", "classes")
# How many texts of each class are taken.
PUBLIC = {"banking77": 5, "clinc150": 3, "sib200": 80, "medical_abstracts": 15}


def rows(path: str | Path) -> list[Record]:
    content = Path(locate(str(path))).read_bytes()
    return list(map(json.loads, (gzip.decompress(content) if str(path).endswith(".gz") else content).splitlines()))


def name_sets(part: str) -> dict[str, list[Record]]:
    """The texts of each set of names. `part` is "train" or "validation"."""
    sets = defaultdict(list)
    for name in ("messages", "articles"):
        for row in rows(CLASSES / (f"{name}.jsonl" if part == "train" else f"{name}-{part}.jsonl")):
            sets[row["set"]].append(row)
    return dict(sets) | ({name: list(sampled(name)) for name in PUBLIC} if part == "train" else {})


def sampled(name: str) -> Iterator[Record]:
    by_label = defaultdict(list)
    for row in rows(f"documents/{name}/train.jsonl.gz"):
        if row.get("language", "en").startswith("en") and row["label"] != "out of scope":
            by_label[row["label"]].append(row)
    for own in by_label.values():
        yield from Random(0).sample(own, min(len(own), PUBLIC[name]))


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    pairs = [{"text": row["text"], "query": row["label"]} for own in name_sets("train").values() for row in own]
    write_json_lines(OUT / "names.jsonl", pairs)
    print(f"{len(pairs):,} texts under {len({pair['query'] for pair in pairs})} names")


if __name__ == "__main__":
    main()
