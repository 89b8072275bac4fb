"""Have a large model label real text, for the small ready-made aspect models to learn from.

    hier-hf train hag-moe/teacher --out runs/teacher
    HIER_HF_DATA=FOLDER python scripts/label_reviews.py runs/teacher

It writes runs/reviews/taught.jsonl. Only the training splits are read.
"""

import argparse
from collections.abc import Iterator
from random import Random

from measure_complaints import Predict, entries, sides
from prepare_reviews import rows, write

import hier_hf
from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record
from hier_hf.models.hag_moe.reviews import as_annotation

# How many texts of each set of documents are labelled. Reviews are all labelled.
DOCUMENTS = {"cfpb_complaints": 900, "banking77": 2500, "goemotions": 4000}
LONGEST = 1200


def texts() -> list[Record]:
    """CEBaB's come with the `categories` that its workers labelled."""
    found = rows(locate("absa/cebab/train.jsonl.gz"))
    for reviews in ("absa/mams_atsa/train.xml", "absa/dmaste/*/train.txt"):
        found += [{"text": one["text"]} for one in hier_hf.read_records("hag-moe", locate(reviews))]
    for name, count in DOCUMENTS.items():
        documents = rows(locate(f"documents/{name}/train.jsonl.gz"))
        found += Random(0).sample(documents, min(count, len(documents)))
    return [one for one in found if len(one["text"]) <= LONGEST]


def taught(teacher: Predict, records: list[Record]) -> Iterator[Record]:
    """A text is left out where the teacher misses a polarity that people found in it."""
    for record, result in zip(records, teacher([{"text": one["text"]} for one in records]), strict=True):
        if "notice" not in result and sides(record.get("categories", [])) <= sides(entries(result)):
            yield {"text": record["text"], **as_annotation(result)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("teacher")
    write("taught", taught(hier_hf.load(parser.parse_args().teacher), texts()))


if __name__ == "__main__":
    main()
