"""How well are opinions put under categories without training, beside matching each term to the nearest name?

    HIER_HF_DATA=path/to/data python scripts/measure_categories.py hag-moe

It gives the F1 of the set of categories that each sentence speaks of, from the raw text. Sentences of MAMS's
aspect-term training set, which the ready-made models learnt from, are left out. The catch-all categories
("miscellaneous", and SemEval's RESTAURANT) count as none, and SemEval's prices count as "price".
The laptops' categories are SemEval's attributes, such as "usability", in the second half of the test set. The first
half chose the settings.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import hier_hf
from hier_hf.evaluation.intervals import Score, paired_difference
from hier_hf.evaluation.metrics import CategoryF1
from hier_hf.models.common.sentence_encoder import SentenceEncoder

TEST_SETS = {
    "MAMS-ACSA": ["categories/mams_acsa/train.xml.gz", "categories/mams_acsa/test.xml"],
    "SemEval-2016 restaurants": ["semeval16_xml/EN_REST_SB1_TEST.xml.gold"],
    "SemEval-2016 laptops": ["semeval16_xml/EN_LAPT_SB1_TEST_.xml.gold"],
}
LAPTOPS_FOR_CHOOSING = 400
BEST_COSINE = 0.39  # The baseline's own threshold, chosen on the same validation data as ours.


def plain_name(category: str) -> str | None:
    entity, _, attribute = category.lower().partition("#")
    return "price" if attribute == "prices" else None if entity in ("restaurant", "miscellaneous") else entity


def attribute_name(category: str) -> str | None:
    attribute = category.lower().partition("#")[2]
    return None if attribute in ("general", "miscellaneous") else attribute.replace("_", " ")


def read(path: str, **options: Any) -> list[dict[str, Any]]:
    return hier_hf.read_records("hag-moe", Path(os.environ["HIER_HF_DATA"], "absa", path), **options).to_list()


def nearest_names(vectors: SentenceEncoder, result: dict[str, Any], names: list[str], least: float) -> set[str]:
    """An implicit opinion has no term, so its own words are matched."""
    phrases = [one["term"] for one in result["aspects"]] + [one["text"] for one in result["implicit"]]
    if not phrases:
        return set()
    embedded = vectors.embed([*names, *phrases])
    cosines, choices = (embedded[len(names) :] @ embedded[: len(names)].T).max(1)
    return {names[choice] for choice in choices[cosines > least]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    pipe = hier_hf.load(parser.parse_args().model)
    vectors = pipe.theme_space.encoder
    learnt = {review["text"] for review in read("mams_atsa/train.xml")}

    for title, paths in TEST_SETS.items():
        reviews = [
            one for path in paths for one in read(path, format="semeval-categories") if one["text"] not in learnt
        ]
        name_of, reviews = (
            (attribute_name, reviews[LAPTOPS_FOR_CHOOSING:]) if "laptops" in title else (plain_name, reviews)
        )
        wanted = [{name_of(one["category"]) or "" for one in review["categories"]} - {""} for review in reviews]
        names = sorted(set().union(*wanted))
        results = pipe([review["text"] for review in reviews], categories=names)
        methods = {
            "ours": [{one.get("category") for one in [*r["aspects"], *r["implicit"]]} - {None} for r in results],
            "the nearest name": [nearest_names(vectors, result, names, -1) for result in results],
            "the nearest name, if near enough": [nearest_names(vectors, r, names, BEST_COSINE) for r in results],
        }
        print(f"{title}: {len(reviews):,} sentences; {', '.join(names)}")
        scores = {}
        for method, found in methods.items():
            predicted, true = ([[[name] for name in own] for own in side] for side in (found, wanted))
            scores[method] = Score.of(CategoryF1, predicted, true, range(len(reviews)))
            print(f"  {method}: {scores[method].interval()}")
            if method != "ours":
                print(f"    ours minus this: {paired_difference([scores['ours']], [scores[method]])}")


if __name__ == "__main__":
    main()
