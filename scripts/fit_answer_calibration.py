"""Print the `answer_calibration` of a question model, and what each `answer_threshold` would do.

    HIER_HF_DATA=FOLDER python scripts/fit_answer_calibration.py runs/answers

Three logistic regressions are fitted on validation questions, with the folders counting most: whether the texts hold an
answer; if so, whether a span is right; and whether a yes or no is yes. Run `prepare_questions.py` first.
"""

import argparse
from collections.abc import Callable, Sequence
from itertools import product
from operator import itemgetter

from fit_retrieval_weights import among_all
from measure_answers import is_right, questions_of
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

import hier_hf
from hier_hf.models.common.records import Record
from hier_hf.models.hier_document.confidence import Signals, probability

# Each set, how many of its questions are taken, and the weight of one.
SETS = {
    "folders": ("runs/questions/folders-validation.jsonl", 200, 2.0),
    "notices": ("sample:notices_validation.jsonl", 30, 2.0),
    "SQuAD 2.0": ("documents/squad2/validation.jsonl.gz", 250, 1.0),
    "BoolQ": ("documents/boolq/validation.jsonl.gz", 150, 1.0),
    "HotpotQA": ("documents/hotpotqa/train_200.json.gz", 100, 1.0),
}
# A question's set, the question, and the result of a model that has to answer.
Case = tuple[str, Record, Record]


def questions_in(name: str) -> list[Record]:
    """The plain questions on the notices are put to all of them, and once more without their own."""
    questions = questions_of(*SETS[name][:2])
    if name != "notices":
        return questions
    questions = among_all(questions)
    return [*questions, *({**one, "context": one["context"][1:], "answer": ""} for one in questions)]


def fitted(
    cases: Sequence[Case], signals_of: Callable[[Signals], dict[str, float]], target: Callable[..., bool]
) -> dict[str, float]:
    table, targets = DictVectorizer(), [target(result, asked) for _, asked, result in cases]
    signals = table.fit_transform([signals_of(Signals(**result["signals"])) for *_, result in cases])
    model = LogisticRegression(fit_intercept=False).fit(signals, targets, [SETS[name][2] for name, *_ in cases])
    return dict(zip(table.feature_names_, model.coef_[0].round(3).tolist(), strict=True))


def calibrated(result: Record, weights: dict[str, float]) -> Record:
    signals = Signals(**result["signals"])
    answer, chance = result["answer"], probability(signals.of_answer(), weights)
    if signals.span is None:
        answer, chance = max([("yes", chance), ("no", 1 - chance)], key=itemgetter(1))
    return {"answer": answer, "score": chance * probability(signals.of_presence(), weights)}


def report(cases: Sequence[Case]) -> None:
    spans = [case for case in cases if case[1]["answer"] and case[2]["signals"]["span"] is not None]
    closed = [case for case in cases if case[1]["answer"] in ("yes", "no") and case[2]["signals"]["span"] is None]
    weights = fitted(cases, Signals.of_presence, lambda _, asked: bool(asked["answer"]))
    weights |= fitted(spans, Signals.of_answer, is_right) | fitted(
        closed, Signals.of_answer, lambda _, asked: asked["answer"] == "yes"
    )
    print(f"answer_calibration: {weights}")
    for threshold, name in product((0.4, 0.5, 0.55, 0.6, 0.65, 0.7), SETS):
        found = [(calibrated(result, weights), asked) for own, asked, result in cases if own == name]
        given = [is_right(result, asked) for result, asked in found if result["score"] >= threshold]
        silent = sum(not asked["answer"] for result, asked in found if result["score"] < threshold)
        right, wrong = (sum(given) + silent) / len(found), given.count(False) / len(found)
        print(f"{threshold}, {name}: right {right:.1%}, wrong answers {wrong:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    pipe = hier_hf.load(parser.parse_args().model)
    pipe.model.config.answer_threshold = 0.0
    sets = {name: questions_in(name) for name in SETS}
    report([(name, *pair) for name, own in sets.items() for pair in zip(own, pipe(own, explain=True), strict=True)])


if __name__ == "__main__":
    main()
