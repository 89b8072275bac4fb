"""Classes by name on sets that were left out of training, beside the nearest name by the model's own base.

    HIER_HF_DATA=FOLDER python scripts/measure_classes.py hier-document [--validation]

A third of the names is removed, in six seeded draws. "Caught" is the share of those names' documents that go under
`other`, and "loss" is what `other` costs the rest. With --validation, other cosines and scales are tried too.
"""

import argparse
from itertools import product
from random import Random
from statistics import fmean

import torch
from prepare_classes import name_sets
from prepare_reviews import rows
from torch import Tensor
from torch.nn.functional import pad

import hier_hf
from hier_hf.models.common.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hier_hf.models.hier_document.pipeline_hier_document import name_vectors

SETS = ("cfpb_complaints", "ag_news", "textbook_subjects")
_DRAWS, _BINS = 6, 10


def calibration_error(logits: Tensor, true: Tensor) -> float:
    scores, chosen = logits.softmax(1).max(1)
    gaps = torch.zeros(_BINS + 1).index_add(0, (scores * _BINS).long(), scores - (chosen == true).float())
    return float(gaps.abs().sum() / len(true))


def figures(cosines: Tensor, true: Tensor, other: float, scale: float) -> dict[str, float]:
    with_other, count, caught, loss = pad(cosines, (0, 1), value=other), cosines.shape[1], [], []
    for seed in range(_DRAWS):
        removed = torch.tensor(Random(seed).sample(range(count), round(count / 3)))
        fewer, is_gone = with_other.index_fill(1, removed, -1), torch.isin(true, removed)
        caught += (fewer.argmax(1) == count)[is_gone].tolist()
        loss += ((fewer[:, :-1].argmax(1) == true) & (fewer.argmax(1) != true))[~is_gone].tolist()
    right = {
        name: fmean((own.argmax(1) == true).tolist()) for name, own in [("forced", cosines), ("accuracy", with_other)]
    }
    return right | {
        "caught": fmean(caught),
        "loss": fmean(loss),
        "calibration": calibration_error(scale * with_other, true),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    pipe, split = hier_hf.load(options.model), "validation" if options.validation else "test"
    config = pipe.model.config
    base = SentenceEncoder(*load_sentence_encoder(config.text_config.name_or_path, torch.device("cpu")))
    sets = {name: [rows(f"documents/{name}/{split}.jsonl.gz")] for name in SETS}
    tried = [(config.other_cosine, config.name_scale)]
    if options.validation:
        sets["model-written"], tried = (
            list(name_sets(split).values()),
            list(product([0.08, 0.11, 0.14, 0.17, 0.2], [14, 20, 26])),
        )
    for name, parts in sets.items():
        cases, of_base = [], []
        for records in parts:
            texts, names = [one["text"] for one in records], sorted({one["label"] for one in records})
            true = torch.tensor([names.index(one["label"]) for one in records])
            vectors = name_vectors(names, lambda own: torch.from_numpy(pipe.embed(own)))
            cases.append((torch.from_numpy(pipe.embed(texts)) @ vectors.T, true))
            of_base += (
                []
                if options.validation
                else ((base.embed(texts, 256) @ base.embed(names).T).argmax(1) == true).tolist()
            )
        print(name + (f": the base's nearest name {100 * fmean(of_base):.1f}" if of_base else ""))
        for other, scale in tried:
            found = [figures(*case, other, scale) for case in cases]
            print(
                f"  {other}, {scale}:",
                *(f"{key} {100 * fmean(one[key] for one in found):.1f}" for key in found[0]),
                flush=True,
            )


if __name__ == "__main__":
    main()
