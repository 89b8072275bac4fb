"""Learn the `WEIGHTS` of passage retrieval from the ready-made question model's training data, and print them.

    python scripts/fit_retrieval_weights.py

The loss is low where the likeliest pair of passages holds the evidence. A question that has one context of its own is
put to all the contexts of its source.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from hier_hf.models.common.records import Record
from hier_hf.models.common.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hier_hf.models.hier_document.retrieval import SIGNALS, PassageIndex, Retrieval, pair_scores
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.splits import by_source, read_splits
from hier_hf.tasks.hier_document.augmentation import evidence_among

Case = tuple[Tensor, Tensor, Tensor]


def among_all(questions: Sequence[Record]) -> list[Record]:
    """Each question that has one context, with the other questions' contexts after it."""
    pool = list({tuple(one["context"][0]["sentences"]): one["context"][0] for one in questions}.values())
    return [
        {**one, "context": one["context"] + [other for other in pool if other != one["context"][0]]}
        if len(one["context"]) == 1
        else one
        for one in questions
    ]


def cases(questions: Sequence[Record], memory: PassageIndex) -> Iterator[Case]:
    """The first hops, their signals, and which pairs hold as much of the evidence as two passages can."""
    for question in questions:
        found = Retrieval(question, memory)
        needed = torch.zeros(len(found.passages))
        own = [at for at, owner in enumerate(found.owners) if owner == 0 or "supporting_facts" in question]
        needed[evidence_among(question, found, own)] = 1
        firsts, signals = found.signals()
        right = (needed[firsts, None] + needed >= needed.sum().clamp(1, 2)).scatter(1, firsts[:, None], False)
        if right.any():
            yield firsts, signals, right


def fitted(data: Sequence[Case]) -> Tensor:
    weights = torch.zeros(len(SIGNALS), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        scores = ((pair_scores(firsts, signals, weights), right) for firsts, signals, right in data)
        total = torch.stack([one.logsumexp((0, 1)) - one[right].logsumexp(0) for one, right in scores]).mean()
        (total := total + 1e-4 * weights.square().sum()).backward()
        return total

    optimizer.step(loss)
    return weights.detach()


def main() -> None:
    recipe = load_recipe("hier-document-qa/pretrained")
    sources = {split: by_source(part.records) for split, part in read_splits(recipe).items() if split != "test"}
    encoder = load_sentence_encoder(recipe.model["passage_encoder"], torch.device("cpu"))
    assert encoder is not None
    for name, memory in [
        ("words", PassageIndex()),
        ("meaning", PassageIndex(SentenceEncoder(*encoder))),
    ]:
        weights = fitted([case for records in sources["train"].values() for case in cases(among_all(records), memory)])
        print(name, tuple(round(weight, 2) for weight in weights.tolist()))
        for source, records in sources["validation"].items():
            held = cases(among_all(records), memory)
            right = sum(bool(right.flatten()[pair_scores(*case, weights).argmax()]) for *case, right in held)
            print(f"  {source}: the best pair holds the evidence for {right} of {len(records)} validation questions")


if __name__ == "__main__":
    main()
