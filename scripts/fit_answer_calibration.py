"""Print the `answer_calibration` of a question model, and what each `answer_threshold` would do.

    HIER_HF_DATA=FOLDER python scripts/fit_answer_calibration.py runs/answers

Two logistic regressions are fitted on validation questions, with the folders counting most: whether the texts hold an
answer, and if so whether the one that was found is right. Run `prepare_questions.py` first.
"""

import argparse
from collections.abc import Sequence
from statistics import fmean

from measure_answers import is_right, questions_of
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

import hier_hf
from hier_hf.models.hier_document.confidence import Signals, probability

# Each set, how many of its questions are taken, and the weight of one.
SETS = {
    "folders": ("runs/questions/folders-validation.jsonl", 200, 2.0),
    "SQuAD 2.0": ("documents/squad2/validation.jsonl.gz", 250, 1.0),
    "BoolQ": ("documents/boolq/validation.jsonl.gz", 150, 1.0),
    "HotpotQA": ("documents/hotpotqa/train_200.json.gz", 100, 1.0),
}
# A question's set, the signals of its answer, whether it has one, and whether that which was found is right.
Case = tuple[str, Signals, bool, bool]


def fitted(signals: Sequence[dict[str, float]], targets: Sequence[bool], sets: Sequence[str]) -> dict[str, float]:
    table = DictVectorizer().fit(signals)
    model = LogisticRegression(fit_intercept=False).fit(
        table.transform(signals), targets, [SETS[one][2] for one in sets]
    )
    return dict(zip(table.feature_names_, model.coef_[0].round(3).tolist(), strict=True))


def report(cases: Sequence[Case]) -> None:
    weights = fitted(*zip(*((one.of_presence(), has, name) for name, one, has, _ in cases), strict=True))
    weights |= fitted(
        *zip(*((one.of_correctness(), right, name) for name, one, has, right in cases if has), strict=True)
    )
    print(f"answer_calibration: {weights}")
    for threshold in (0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7):
        print(f"answer_threshold: {threshold}")
        for name in SETS:
            own = [
                (
                    probability(one.of_presence(), weights) * probability(one.of_correctness(), weights) >= threshold,
                    has,
                    right,
                )
                for of, one, has, right in cases
                if of == name
            ]
            good = fmean(right if is_given else not has for is_given, has, right in own)
            print(
                f"  {name}: right {good:.1%}, wrong answers {fmean(given and not right for given, _, right in own):.1%}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    pipe, cases = hier_hf.load(parser.parse_args().model), list[Case]()
    pipe.model.config.answer_threshold = 0.0
    for name, (location, count, _) in SETS.items():
        questions = questions_of(location, count)
        for asked, result in zip(questions, pipe(questions, explain=True), strict=True):
            cases.append((name, Signals(**result["signals"]), bool(asked["answer"]), is_right(result, asked)))
    report(cases)


if __name__ == "__main__":
    main()
