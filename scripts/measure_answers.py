"""A question model on folders beside a pipeline of stock parts, and on BoolQ and HotpotQA.

    HIER_HF_DATA=FOLDER python scripts/measure_answers.py hier-document-qa [SET ...]

Run `prepare_questions.py` first. A result is right where its F1 is over one half, or one answer holds the other with at
most five more words. No answer is right only where there is none.
"""

import argparse
from collections.abc import Sequence
from random import Random
from statistics import fmean

from benchmarks.stock_answers import StockPipeline

import hier_hf
from hier_hf.evaluation.answer_metrics import AnswerF1, SupportF1, answer_words
from hier_hf.evaluation.intervals import Score
from hier_hf.hub.card import interval_text
from hier_hf.models.common.questions import answer_type
from hier_hf.models.common.records import Record
from hier_hf.runs.records import convert

SETS = {
    "folders": ("runs/questions/folders-test.jsonl", 200),
    "peer": ("runs/questions/folders-test.jsonl", 200),
    "boolq": ("documents/boolq/test.jsonl.gz", 333),
    "hotpotqa": ("documents/hotpotqa/dev_distractor_1100.json.gz", 300),
}


def questions_of(location: str, count: int) -> list[Record]:
    """A random `count` of them, in their order."""
    questions = list(convert("hier-document-qa", location, {}))
    return [questions[at] for at in sorted(Random(0).sample(range(len(questions)), min(count, len(questions))))]


def is_right(result: Record, asked: Record) -> bool:
    shorter, longer = sorted((answer_words(one["answer"]) for one in (result, asked)), key=len)
    are_spans = all(answer_type(one["answer"]) == "span" for one in (result, asked))
    holds = (
        are_spans
        and shorter
        and f" {' '.join(shorter)} " in f" {' '.join(longer)} "
        and len(longer) - len(shorter) <= 5
    )
    return bool(holds) or AnswerF1.of_item(result["answer"], asked["answer"]) > 0.5


def share(outcomes: Sequence[bool]) -> str:
    return interval_text(Score.share(outcomes).interval())


def report(questions: Sequence[Record], results: Sequence[Record]) -> None:
    cases = [
        (asked["answer"], result, is_right(result, asked)) for asked, result in zip(questions, results, strict=True)
    ]
    given = [(result["score"], right) for _, result, right in cases if result["answer"]]
    print(f"  right results {share([right for *_, right in cases])}")
    print(f"  wrong answers given {share([bool(result['answer']) and not right for _, result, right in cases])}")
    print(f"  answered {len(given) / len(cases):.1%}; right of those {share([right for _, right in given])}")
    print(f"  their mean score {fmean(score for score, _ in given):.3f}")
    for kind, fits in {"no answer": ("",), "yes or no": ("yes", "no")}.items():
        if own := [right for answer, _, right in cases if answer in fits]:
            print(f"  {kind}: {sum(own)} of {len(own)}")
    for metric, key in [(AnswerF1, "answer"), (SupportF1, "supporting_facts")]:
        if all(key in one for one in [*questions, *results]):
            sides = ([one[key] for one in side] for side in (results, questions))
            print(
                f"  {metric.key} {interval_text(Score.of(metric, *sides, range(len(results))).interval())}", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    options = parser.parse_args()
    for name in options.sets:
        questions = questions_of(*SETS[name])
        print(f"{name}, {len(questions)} questions")
        report(
            questions,
            list(map(StockPipeline(), questions)) if name == "peer" else hier_hf.load(options.model)(questions),
        )


if __name__ == "__main__":
    main()
