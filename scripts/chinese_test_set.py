"""Write a Chinese test set for `hier-hf evaluate`, from the one in PyABSA's collection, as people would type it.

    python scripts/chinese_test_set.py dev.txt.dat.apc > chinese.jsonl
    hier-hf evaluate hag-moe-multilingual chinese.jsonl

That file has a space between all characters, which this takes out. Its first 400 texts were used to choose how spans
are read in scripts without spaces, and are left out.
"""

import argparse
import json
from typing import Any

import hier_hf

VALIDATION_TEXTS = 400


def as_typed(path: str) -> list[dict[str, Any]]:
    aspects_by_text: dict[str, list[dict[str, Any]]] = {}
    for review in hier_hf.read_records("hag-moe", path).to_list():
        for aspect in review["aspects"]:
            start, end = (len("".join(review["text"][: aspect[key]].split())) for key in ("start", "end"))
            marked = {"start": start, "end": end, "label": aspect["label"]}
            aspects_by_text.setdefault("".join(review["text"].split()), []).append(marked)
    return [{"text": text, "aspects": aspects} for text, aspects in aspects_by_text.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    for record in as_typed(parser.parse_args().path)[VALIDATION_TEXTS:]:
        print(json.dumps(record))
