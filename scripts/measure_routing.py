"""Set two writers against each other by how well each foretells the abstracts of test papers, paired.

    python scripts/measure_routing.py runs/papers/routed/seed-42 runs/papers/shared/seed-42

The measure is the loss for each token, in nats. It tells models apart on far fewer papers than ROUGE does.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import ttest_rel

import hier_hf
from hier_hf.models.common.records import Record
from hier_hf.runs.records import convert

DATA_SETS = {"pmc_trials": 100, "ten_fields": 30}


@torch.inference_mode()
def losses(model: str, papers: Sequence[Record]) -> list[float]:
    pipe = hier_hf.load(model, "cpu")
    return [float(pipe.model(**pipe.processor([paper])).loss_terms["summary"]) for paper in papers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs=2)
    models = parser.parse_args().models
    for name, count in DATA_SETS.items():
        papers = convert("section-led", f"papers/{name}/test.jsonl.gz", {})[:count]
        first, second = (losses(model, papers) for model in models)
        low, high = ttest_rel(first, second).confidence_interval()
        means = f"{np.mean(first):.3f} and {np.mean(second):.3f}"
        print(f"{name}, {len(papers)} papers: {means}; the difference is {low:+.3f} to {high:+.3f}")


if __name__ == "__main__":
    main()
