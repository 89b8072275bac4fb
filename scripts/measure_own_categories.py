"""How well are a user's own categories learnt from one sheet, beside going by their names?

    HIER_HF_DATA=path/to/data python scripts/measure_own_categories.py runs/own

For each set, `suggest` writes a sheet of 50 texts. Each row gets the category that people gave its text, and `train`
learns from that. A test text is right where most of its quotes get its category. The folder keeps the same texts as
NAME-SEED.jsonl and NAME-test.jsonl, for `measure_setfit.py`.
"""

import argparse
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean

import pandas
from prepare_reviews import rows

import hier_hf
from hier_hf.models.common.records import Record
from hier_hf.models.common.reviews import findings_in
from hier_hf.reports.json_files import write_json_lines

SETS = {"aware": "absa/aware_apps", "cfpb": "documents/cfpb_complaints"}
_TEXTS = 50


def labelled(path: str) -> list[Record]:
    records = rows(path)
    return [{"text": one["text"], "label": one.get("label") or one["categories"][0]["category"]} for one in records]


def accuracy(results: Sequence[Record], test: Sequence[Record]) -> float:
    votes = (Counter(one["category"] for one in findings_in(result) if "category" in one) for result in results)
    return 100 * fmean(
        max(own, key=own.get, default=None) == one["label"] for own, one in zip(votes, test, strict=True)
    )


def trained_on(drawn: list[Record], stem: Path) -> str:
    texts, sheet, category = (
        stem.with_suffix(".json"),
        stem.with_suffix(".csv"),
        {one["text"]: one["label"] for one in drawn},
    )
    write_json_lines(texts, ({"text": one["text"]} for one in drawn))
    subprocess.run(["hier-hf", "suggest", "hag-moe", texts, "--count", str(_TEXTS), "--out", sheet], check=True)
    rows = pandas.read_csv(sheet, dtype=str, keep_default_na=False)
    rows.assign(category=rows["text"].map(category), confirmed="yes").to_csv(sheet, index=False)
    quickly = ["--set", "data.folds=null", "--set", "data.validation_share=0"]
    subprocess.run(
        ["hier-hf", "train", "hag-moe", "--from", "hag-moe", "--train", sheet, "--out", stem, *quickly], check=True
    )
    return str(stem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--draws", type=int, default=1)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    for name, folder in SETS.items():
        test = labelled(f"{folder}/test.jsonl.gz")
        write_json_lines(options.out / f"{name}-test.jsonl", test)
        texts = [one["text"] for one in test]
        before = hier_hf.load("hag-moe")(texts, categories=sorted({one["label"] for one in test}))
        print(f"{name}, {len(test)} texts: by names {accuracy(before, test):.1f}", flush=True)
        for seed in range(options.draws):
            drawn = Random(seed).sample(labelled(f"{folder}/train.jsonl.gz"), _TEXTS)
            write_json_lines(options.out / f"{name}-{seed}.jsonl", drawn)
            after = hier_hf.load(trained_on(drawn, options.out / f"{name}-{seed}"))(texts)
            found = [sum(len(findings_in(result)) for result in side) for side in (before, after)]
            print(f"  learnt: {accuracy(after, test):.1f}; findings before and after: {found}", flush=True)


if __name__ == "__main__":
    main()
