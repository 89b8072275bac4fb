"""Set the ready-made `section-led` against its base, the first sentences and a shared LoRA, paper by paper.

    python scripts/measure_papers.py runs/measured --shared runs/papers/shared/seed-42

Every summary is kept in the folder that is given, so none is written twice.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from hier_hf import SectionLEDProcessor, pretrained
from hier_hf.evaluation.intervals import Interval, Score, paired_difference
from hier_hf.evaluation.metrics import MeanMetric
from hier_hf.evaluation.summary_metrics import Factuality, Rouge1, Rouge2, RougeLsum
from hier_hf.models.common.papers import text_of
from hier_hf.models.common.records import Record
from hier_hf.models.common.sentences import split_sentences
from hier_hf.models.section_led.generation import has_fast_bf16
from hier_hf.models.section_led.unsupported import unsupported, unsupported_numbers
from hier_hf.reports.json_files import write_json
from hier_hf.runs.loading import load_config, load_pipeline
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.scoring import evaluation_sets
from hier_hf.runs.splits import read_splits

OURS, BASE = "section-led", "facebook/bart-large-cnn"
OTHER_FIELD = "papers/acl_scisummnet/test.jsonl.gz"
EXTRACT_TOKENS = 320
PAPERS_AT_ONCE = 25

Writer = Callable[[Sequence[Record]], list[str]]


def kept(path: Path, write: Writer, papers: Sequence[Record]) -> list[str]:
    known = json.loads(path.read_bytes()) if path.is_file() else {}
    while missing := [paper for paper in papers if paper["id"] not in known][:PAPERS_AT_ONCE]:
        known |= {paper["id"]: text for paper, text in zip(missing, write(missing), strict=True)}
        write_json(path, known)
    return [known[paper["id"]] for paper in papers]


def by_model(name: str, **settings: Any) -> Writer:
    pipe = cache(partial(load_pipeline, name, None, overrides={"cpu_bf16": True, **settings}))
    return lambda papers: [result["summary_text"] for result in pipe()(list(papers))]


def key_sentences(papers: Sequence[Record]) -> list[str]:
    """What the model would read if its budget were a summary's length, the title and headings included."""
    processor = SectionLEDProcessor.from_backbone(pretrained(OURS), load_config(OURS))
    processor.input_tokens = EXTRACT_TOKENS
    return [processor.tokenizer.decode(one.input_ids, skip_special_tokens=True) for one in processor.encode(papers)]


def first_sentences(papers: Sequence[Record]) -> list[str]:
    count = statistics.median_low(len(split_sentences(paper["summary"])) for paper in papers)
    return [" ".join(split_sentences(body_of(paper))[:count]) for paper in papers]


def body_of(paper: Record) -> str:
    return "\n\n".join(section["text"] for section in paper["sections"])


def shown(interval: Interval, sign: str = "") -> str:
    value, low, high = (format(100 * number, f"{sign}.1f") for number in interval.values())  # type: ignore[operator]
    return f"{value} ({low} to {high})"


def print_quality(papers: Sequence[Record], written: dict[str, list[str]]) -> None:
    wanted, sources = [paper["summary"] for paper in papers], list(map(text_of, papers))
    scores = {
        name: [Score.of(metric, texts, wanted, range(len(wanted))) for metric in (Rouge1, Rouge2, RougeLsum)]
        for name, texts in written.items()
    }
    for name, texts in written.items():
        print(f"  {name}: {statistics.median(len(text.split()) for text in texts):.0f} words")
        for ours, theirs in zip(scores[OURS], scores[name], strict=True):
            lead = shown(paired_difference([ours], [theirs]), "+")
            print(f"    {theirs.metric.key} {shown(theirs.interval())}; {OURS} minus this {lead}")
    for name, texts in {**written, "the authors": wanted}.items():
        numbers, either = (sum(map(bool, map(check, texts, sources))) for check in (unsupported_numbers, unsupported))
        print(f"  {name}: {numbers} with an unsupported number, {either} with a number or a name")


def copied_share(sentence: str, body: str) -> float:
    pairs, known = list(pairwise(sentence.lower().split())), set(pairwise(body.lower().split()))
    return sum(pair in known for pair in pairs) / max(1, len(pairs))


def print_factuality(papers: Sequence[Record], written: dict[str, list[str]]) -> None:
    """The proxy by who wrote a summary, and by how many of a sentence's pairs of words are in the paper."""
    metric, by_copying = Factuality(), dict[str, list[float]]()
    if has_fast_bf16():
        metric.scorer[0].bfloat16()
    metric.scorer[0].requires_grad_(False)
    for name, texts in written.items():
        means = []
        for text, body in zip(texts, map(body_of, papers), strict=False):
            values = {sentence: metric.of_pair(sentence, body) for sentence in split_sentences(text)}
            means.append(statistics.fmean(values.values()))
            for sentence, value in values.items():
                share = copied_share(sentence, body)
                band = "90% or more" if share >= 0.9 else "60% to 90%" if share >= 0.6 else "under 60%"
                by_copying.setdefault(band, []).append(value)
        score = Score(MeanMetric, MeanMetric.count_values(means, range(len(means))))
        print(f"  factuality of {name}: {shown(score.interval())}", flush=True)
    for band, its in sorted(by_copying.items()):
        print(f"  factuality of {len(its)} sentences with {band} copied: {100 * statistics.fmean(its):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the folder that keeps the summaries")
    parser.add_argument("--shared", help="the folder of the variant with one shared LoRA, which is scored on PMC")
    parser.add_argument("--factuality", type=int, default=0, help="score this many ScisummNet papers by the proxy")
    parser.add_argument("--count", type=int, default=50, help="take the first so many of each set's 50 papers")
    options = parser.parse_args()
    models = {OURS: by_model(OURS), "base": by_model(BASE, selection="paper_start")}
    recipe = load_recipe(f"{OURS}/pretrained").with_settings({"data.sources.scisummnet.test": OTHER_FIELD})
    for name, drawn in evaluation_sets(read_splits(recipe)).items():
        papers = drawn[: options.count]
        writers = models | ({"shared": by_model(options.shared)} if options.shared and name == "test-pmc" else {})
        written = {key: kept(options.out / name / f"{key}.json", write, papers) for key, write in writers.items()}
        print(f"{name}, {len(papers)} papers")
        print_quality(papers, written | {"lead": first_sentences(papers), "key sentences": key_sentences(papers)})
        if options.factuality and name == "test-scisummnet":
            print_factuality(papers[: options.factuality], written | {"the authors": [p["summary"] for p in papers]})


if __name__ == "__main__":
    main()
