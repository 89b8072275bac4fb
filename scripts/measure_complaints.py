"""Measure how many complaints an aspect model finds, on data that it never learnt from.

    HIER_HF_DATA=FOLDER python scripts/measure_complaints.py hag-moe --split test
    HIER_HF_DATA=FOLDER python scripts/measure_complaints.py hag-moe-multilingual --languages

`model_cards/hag-moe.md` says what each figure means. Settings are chosen with `--split validation`.
"""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from prepare_reviews import REVIEWS, VERDICTS, rows
from review_markup import parse

import hier_hf
from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record

Predict = Callable[[list[Record]], list[Record]]
SIDES = {"negative", "positive"}


def entries(review: Record) -> list[Record]:
    return [*review.get("aspects", []), *review.get("implicit", [])]


def sides(marks: Iterable[Record]) -> set[str]:
    return {mark.get("label") for mark in marks} & SIDES


def found_in(predict: Predict, reviews: Sequence[Record]) -> list[list[Record]]:
    return list(map(entries, predict([{"text": review["text"]} for review in reviews])))


def memd(predict: Predict, split: str) -> dict[str, float]:
    reviews = rows(locate(f"absa/memd/{split}.jsonl.gz"))
    true = [sides([*entries(one), *(o for a in one["aspects"] for o in a.get("opinions", []))]) for one in reviews]
    pairs = list(zip(true, map(sides, found_in(predict, reviews)), strict=True))
    return {
        "MEMD complaints found": fmean("negative" in found for true, found in pairs if "negative" in true),
        "MEMD praise called negative": fmean("negative" in found for true, found in pairs if true == {"positive"}),
        "MEMD praise found": fmean("positive" in found for true, found in pairs if "positive" in true),
    }


def app_reviews(predict: Predict, split: str) -> dict[str, float]:
    reviews = [one for one in rows(locate(f"documents/app_reviews/{split}.jsonl.gz")) if one["text"].strip()]
    kinds = [{one.get("kind") for one in found} for found in found_in(predict, reviews)]
    pairs = [(review["label"], found) for review, found in zip(reviews, kinds, strict=True)]
    requests = [("feature request" in true, "request" in found) for true, found in pairs]
    return {
        "bug reports with a problem": fmean("problem" in found for true, found in pairs if "bug report" in true),
        "request F1": 2 * sum(map(all, requests)) / sum(map(sum, requests)),
    }


def cebab(predict: Predict, split: str) -> dict[str, float]:
    happy = [one for one in rows(locate(f"absa/cebab/{split}.jsonl.gz")) if (one.get("overall") or 0) >= 4]
    found = found_in(predict, [one for one in happy if "negative" in sides(one["categories"])])
    return {"CEBaB complaints in happy reviews": fmean("negative" in sides(marks) for marks in found)}


def is_right(marked: str, found: Sequence[Record]) -> bool:
    """Each clause of praise or complaint has a finding of its polarity, and no polarity is found that none has."""
    clauses = [(VERDICTS[one.sign]["label"], *one.span) for one in parse(marked)[1] if one.sign in "+-?"]
    places = [(one["label"], words) for one in found for words in (one, *one.get("opinions", []))]
    return sides(found) == {side for side, _, _ in clauses} and all(
        any(label == side and words["start"] < end and start < words["end"] for label, words in places)
        for side, start, end in clauses
    )


def hard_cases(predict: Predict, split: str) -> dict[str, float]:
    return {"hard cases": share_right(predict, f"hard-{split}")}


def shop_reviews(predict: Predict, split: str) -> dict[str, float]:
    return {"the sample of shop reviews": share_right(predict, "shop")}


def share_right(predict: Predict, name: str) -> float:
    cases = [row["marked"] for row in rows(REVIEWS / f"{name}.jsonl")]
    return fmean(map(is_right, cases, found_in(predict, [{"text": parse(one)[0]} for one in cases])))


def languages(predict: Predict, split: str) -> dict[str, float]:
    """The mean of the recall of each side. Chinese marks no terms, so its sentences of one side are read raw."""
    reviews, figures = rows(locate(f"absa/semeval16_languages/{split}.jsonl.gz")), {}
    for language in sorted({one["language"] for one in reviews}):
        own = [one for one in reviews if one["language"] == language]
        if given := [{"text": one["text"], "aspects": one["aspects"]} for one in own if one.get("aspects")]:
            true = [aspect.get("label") for one in given for aspect in one["aspects"]]
            found = [aspect["label"] for one in predict(given) for aspect in one["aspects"]]
        else:
            own = [one for one in own if len(sides(one["categories"])) == 1]
            true = [sides(one["categories"]).pop() for one in own]
            found = [max(marks, key=lambda m: m["score"])["label"] if marks else "" for marks in found_in(predict, own)]
        pairs = list(zip(true, found, strict=True))
        figures[language] = fmean(fmean(label == side for gold, label in pairs if gold == side) for side in SIDES)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--languages", action="store_true", help="measure on SemEval-2016 in six languages")
    options = parser.parse_args()
    predict = hier_hf.load(options.model)
    for measure in [languages] if options.languages else [memd, app_reviews, cebab, hard_cases, shop_reviews]:
        print(json.dumps({name: round(100 * value, 1) for name, value in measure(predict, options.split).items()}))


if __name__ == "__main__":
    main()
