"""How well the check of a written sentence tells supported statements from unsupported ones.

    python scripts/measure_support.py

A statement is kept if all of its sentences are. Each set gives the same number of both kinds, drawn with a seed.
"""

import argparse
from random import Random

import torch
from prepare_reviews import rows

from hier_hf.models.common.papers import sentence_spans
from hier_hf.models.common.sentence_encoder import CrossEncoder
from hier_hf.models.section_led.support import SupportCheck
from hier_hf.runs.recipe_files import load_recipe

DATA_SETS = ("trial_claims", "summedits", "unsupported_sentences", "wice")


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--count", type=int, default=90, help="the most statements of each kind from a set")
    options = parser.parse_args()
    judge = CrossEncoder(load_recipe("section-led/pretrained-writer").model["entailment_model"], torch.device("cpu"))
    for name in DATA_SETS:
        statements = rows(f"papers/{name}/{options.split}.jsonl.gz")
        Random(0).shuffle(statements)
        for label in ("unsupported", "supported"):
            drawn = [one for one in statements if one["label"] == label][: options.count]
            checks = (SupportCheck(sentences(one["source"]), judge) for one in drawn)
            kept = sum(
                all(map(check.sources, sentences(one["text"]))) for check, one in zip(checks, drawn, strict=True)
            )
            print(f"{name}, {label}: {kept} of {len(drawn)} kept", flush=True)


if __name__ == "__main__":
    main()
