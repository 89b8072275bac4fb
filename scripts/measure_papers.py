"""Set summarisers against the ready-made `section-led`, paper by paper, and count what their summaries hold.

    python scripts/measure_papers.py runs/measured section-led-writer

Every result is kept in the folder that is given, so none is written twice.
"""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import hier_hf
from hier_hf.data.sampling import sample
from hier_hf.evaluation.intervals import Score, paired_difference
from hier_hf.evaluation.summary_metrics import Rouge1, Rouge2
from hier_hf.hub.card import interval_text
from hier_hf.models.common.records import Record
from hier_hf.models.section_led.unsupported import unsupported_numbers
from hier_hf.reports.json_files import write_json
from hier_hf.runs.recipe_files import load_recipe
from hier_hf.runs.records import convert

OURS, RECIPE = "section-led", load_recipe("section-led/pretrained-writer")
DATA_SETS = {"trials": ("pmc_trials", 30), "ten fields": ("ten_fields", 30), "ScisummNet": ("acl_scisummnet", 100)}
PEOPLE = r"patients|participants|subjects|women|men|children|adults|infants|volunteers|individuals|students|people"
SIZE = re.compile(rf"(?i)(?<![\w.-])(\d[\d,]*\d) (?:[a-z-]+ ){{0,2}}(?:{PEOPLE})\b")


def results_of(model: str, papers: Sequence[Record], path: Path) -> list[Record]:
    """The abstract is kept from the model."""
    if not path.is_file():
        given = [{key: value for key, value in paper.items() if key != "summary"} for paper in papers]
        write_json(path, hier_hf.load(model, "cpu")(given))
    return json.loads(path.read_bytes())


def sizes_given(papers: Sequence[Record], summaries: Sequence[str]) -> str:
    """Of the abstracts that count their participants, how many summaries have one of those numbers."""
    pairs = [(SIZE.findall(paper["summary"]), text) for paper, text in zip(papers, summaries, strict=True)]
    given = [any(not unsupported_numbers(size, text) for size in sizes) for sizes, text in pairs if sizes]
    return f"{sum(given)} of {len(given)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="the folder that keeps the results")
    parser.add_argument("models", nargs="*", help="each is compared with those before it")
    parser.add_argument("--sets", nargs="*", choices=DATA_SETS, default=list(DATA_SETS))
    options = parser.parse_args()
    for name in options.sets:
        folder, count = DATA_SETS[name]
        papers, scores = convert(OURS, f"papers/{folder}/test.jsonl.gz", {}), dict[str, Score]()
        papers = list(sample(papers, count, RECIPE.task.labels_of, RECIPE.data.seed))
        wanted = [paper["summary"] for paper in papers]
        for model in [OURS, *options.models]:
            results = results_of(model, papers, options.out / folder / (re.sub(r"\W", "-", model) + ".json"))
            texts = [result["summary_text"] for result in results]
            rouge1, rouge2 = (Score.of(metric, texts, wanted, range(len(wanted))) for metric in (Rouge1, Rouge2))
            sentences = [one for result in results for one in result["sentences"]]
            quoted = sum(one["text"] in (source["text"] for source in one["sources"]) for one in sentences)
            print(f"{name}, {model}: ROUGE-1 {interval_text(rouge1.interval())}; ROUGE-2 {100 * rouge2.value:.1f}")
            print(
                f"  {median(len(text.split()) for text in texts)} words; {quoted} of {len(sentences)} sentences quoted"
            )
            print(f"  the size of the study: {sizes_given(papers, texts)}")
            for other, theirs in scores.items():
                print(f"  minus {other}: {interval_text(paired_difference([rouge1], [theirs]), signed=True)}")
            scores[model] = rouge1


if __name__ == "__main__":
    main()
