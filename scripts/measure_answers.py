"""A question model on single paragraphs beside its base alone, and on questions whose evidence is taken away.

    python scripts/measure_answers.py hier-document-qa

The sets are the first 300 test questions of HotpotQA and the model-written notices, each of whose questions is put to
all the notices. An answer counts as right where its F1 is over one half.
"""

import argparse
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from fit_retrieval_weights import among_all
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

import hier_hf
from hier_hf.evaluation.answer_metrics import AnswerF1
from hier_hf.evaluation.intervals import Score, paired_difference
from hier_hf.hub.card import interval_text
from hier_hf.models.common.records import Record
from hier_hf.runs.records import convert

SETS = {
    "test": {"HotpotQA": "documents/hotpotqa/dev_distractor_1100.json.gz", "notices": "sample:notices_test.jsonl"},
    "validation": {"HotpotQA": "documents/hotpotqa/train_200.json.gz", "notices": "sample:notices_validation.jsonl"},
}


@torch.inference_mode()
def base_answers(name: str, questions: Sequence[Record]) -> list[str]:
    """The likeliest span of up to 30 tokens, by the stock model."""
    model, tokenizer, answers = (
        AutoModelForQuestionAnswering.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
        [],
    )
    for one in questions:
        text = " ".join(sentence.strip() for sentence in one["context"][0]["sentences"])
        pair = tokenizer(one["question"], text, truncation="only_second", max_length=512, return_tensors="pt")
        outputs, inside = model(**pair), torch.tensor([side == 1 for side in pair.sequence_ids()])
        allowed = (inside[:, None] & inside).triu().tril(29)
        best = (outputs.start_logits.T + outputs.end_logits).masked_fill(~allowed, -torch.inf).argmax()
        first, last = divmod(int(best), len(inside))
        answers.append(text[pair.token_to_chars(first).start : pair.token_to_chars(last).end])
    return answers


def evidence_of(question: Record) -> list[Record]:
    titles = {title for title, _ in question.get("supporting_facts", [])}
    return [one for one in question["context"] if one["title"] in titles] or question["context"][:1]


def single_hop(pipe: Any, questions: Sequence[Record]) -> None:
    """Of HotpotQA: the questions with one supporting paragraph that holds the answer, on that paragraph alone."""
    holding = [(one, [c for c in evidence_of(one) if one["answer"] in "".join(c["sentences"])]) for one in questions]
    alone = [{**one, "context": own, "supporting_facts": None} for one, own in holding if len(own) == 1]
    alone = [one for one in alone if one["answer"] not in ("yes", "no")]
    answers = (
        [result["answer"] for result in pipe(alone)],
        base_answers(pipe.model.config.text_config.name_or_path, alone),
    )
    ours, base = (Score.of(AnswerF1, found, [one["answer"] for one in alone], range(len(alone))) for found in answers)
    gain = interval_text(paired_difference([ours], [base]), signed=True)
    print(f"  {len(alone)} on one paragraph: F1 {100 * ours.value:.1f}; the base {100 * base.value:.1f}; gain {gain}")


def no_answer(pipe: Any, questions: Sequence[Record]) -> None:
    def right(results: Sequence[Record]) -> int:
        return sum(AnswerF1.of_item(r["answer"], q["answer"]) > 0.5 for r, q in zip(results, questions, strict=True))

    config = pipe.model.config
    without = [
        {"question": q["question"], "context": [c for c in q["context"] if c not in evidence_of(q)]} for q in questions
    ]
    silent = fmean(result["answer"] == "" for result in pipe([one for one in without if one["context"]]))
    kept, threshold, config.answer_threshold = right(pipe(questions)), config.answer_threshold, 0.0
    always, config.answer_threshold = right(pipe(questions)), threshold
    print(f"  without the evidence, no answer: {100 * silent:.1f}%; right answers that stay: {kept} of {always}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--part", choices=SETS, default="test")
    options = parser.parse_args()
    pipe = hier_hf.load(options.model)
    for name, location in SETS[options.part].items():
        questions = convert("hier-document-qa", location, {})[:300]
        print(f"{name}, {len(questions)} questions")
        single_hop(pipe, questions)
        no_answer(pipe, among_all(questions))


if __name__ == "__main__":
    main()
