"""How well do the topics that are found without names agree with people's categories, beside BERTopic's?

    pip install bertopic
    HIER_HF_DATA=path/to/data python scripts/measure_topics.py hag-moe

It gives the B-cubed F1 of the sentences that have one category. Ours is the first group among a sentence's quotes.
Sentences whose quotes are all verdicts on the whole make one group, and any other without a group stands alone.
BERTopic has its default settings and our sentence encoder. Its outliers count in whichever way suits it best: as one
group, each alone, or moved to the nearest topic. Banking77's questions are grouped as they are, with no finder.
"""

import argparse
from collections import Counter
from collections.abc import Hashable, Sequence
from statistics import fmean, harmonic_mean
from typing import Any

from bertopic import BERTopic
from prepare_reviews import rows
from umap import UMAP

import hier_hf
from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record
from hier_hf.models.common.reviews import findings_in
from hier_hf.reports.topics import Grouping, Remark, find_topics


def b_cubed(true: Sequence[str | None], found: Sequence[Hashable]) -> float:
    pairs = [(category, group) for category, group in zip(true, found, strict=True) if category]
    both, categories, groups = Counter(pairs), Counter(one for one, _ in pairs), Counter(one for _, one in pairs)
    precision, recall = (
        fmean(both[pair] / sizes[pair[at]] for pair in pairs) for at, sizes in [(1, groups), (0, categories)]
    )
    return 100 * harmonic_mean([precision, recall])


def only_category(record: Record) -> str | None:
    names = {one["category"] for one in record["categories"]} if "categories" in record else {record["label"]}
    return names.pop() if len(names) == 1 else None


def our_groups(pipe: Any, texts: list[str], finds: bool) -> dict[str, list[Hashable]]:
    remarks = [[Remark(text)] for text in texts]
    if finds:
        found = map(findings_in, pipe(texts))
        remarks = [[Remark(e["quote"]["text"], e.get("term", ""), e.get("kind", "")) for e in own] for own in found]
    groups = find_topics(Counter(remark for own in remarks for remark in own), pipe.theme_space)

    def group(number: int, own: Sequence[Grouping], level: str) -> Hashable:
        rest = ("general",) if any(one.is_general for one in own) else number
        return next(filter(None, (getattr(one, level) for one in own)), rest)

    return {
        f"our {level}s": [group(number, [groups[one] for one in own], level) for number, own in enumerate(remarks)]
        for level in ("topic", "issue")
    }


def their_groups(pipe: Any, texts: list[str]) -> dict[str, list[int]]:
    vectors = pipe.theme_space.encoder.embed(texts, 256).numpy()
    model = BERTopic(umap_model=UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0))
    topics, _ = model.fit_transform(texts, vectors)
    moved = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors) if -1 in topics else topics
    alone = [-1 - number if topic < 0 else topic for number, topic in enumerate(topics)]
    return {"BERTopic, outliers together": topics, "alone": alone, "moved": moved}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    pipe, memd = hier_hf.load(parser.parse_args().model), rows("absa/memd/test.jsonl.gz")
    sets = {
        f"MEMD {name}": [one for one in memd if one["domain"] == name] for name in sorted({r["domain"] for r in memd})
    }
    semeval = locate("absa/semeval16_xml/EN_REST_SB1_TEST.xml.gold")
    sets["SemEval-2016"] = hier_hf.read_records("hag-moe", semeval, format="semeval-categories").to_list()
    sets["Banking77"] = rows("documents/banking77/test.jsonl.gz")
    for name, records in sets.items():
        texts, true = [record["text"] for record in records], list(map(only_category, records))
        methods = {
            **our_groups(pipe, texts, name != "Banking77"),
            **their_groups(pipe, texts),
            "one group": [0] * len(texts),
        }
        figures = "; ".join(f"{method} {b_cubed(true, found):.1f}" for method, found in methods.items())
        print(f"{name}, {len(texts):,} texts: {figures}", flush=True)


if __name__ == "__main__":
    main()
