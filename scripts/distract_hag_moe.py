"""Does an opinion stay with its own aspect?

For each aspect that a restaurant model gets right, this appends a clause of the opposite sentiment about another
aspect, and reports how many stay right. A neutral aspect gets a positive or a negative clause at random. The clauses
are model-written, and none of them is used in training.

    python scripts/distract_hag_moe.py runs/rest14 Restaurants_Test_Gold.xml
"""

import argparse
import json
import random
from typing import Any

from transformers import pipeline

import hier_hf

CLAUSES = {
    "positive": [
        ("service", "the service was wonderful"),
        ("dessert", "the dessert is delicious"),
        ("music", "we loved the music"),
        ("waiter", "our waiter was friendly and quick"),
        ("view", "the view is stunning"),
        ("coffee", "they make excellent coffee"),
    ],
    "negative": [
        ("service", "the service was terrible"),
        ("dessert", "the dessert is disgusting"),
        ("music", "we hated the music"),
        ("waiter", "our waiter was rude and slow"),
        ("view", "the view is depressing"),
        ("coffee", "they make awful coffee"),
    ],
}


def distract(text: str, aspect: dict[str, Any], generator: random.Random) -> dict[str, Any]:
    opposite = generator.choice([polarity for polarity in CLAUSES if polarity != aspect["label"]])
    clause = generator.choice([clause for term, clause in CLAUSES[opposite] if term not in text.lower()])
    lead = text[: max(aspect["end"], len(text.rstrip(".!? ")))]
    return {"text": f"{lead}, {generator.choice(['but', 'and', 'though'])} {clause}.", "aspects": [aspect]}


def measure(pipe: Any, reviews: list[dict[str, Any]]) -> dict[str, Any]:
    reviews, generator = [review for review in reviews if review["aspects"]], random.Random(0)
    distracted = [
        distract(review["text"], aspect, generator)
        for review, result in zip(reviews, pipe(reviews), strict=True)
        for aspect, predicted in zip(review["aspects"], result["aspects"], strict=True)
        if predicted["label"] == aspect["label"]
    ]
    evaluation = hier_hf.evaluate_model(pipe.model, pipe.processor, distracted)
    return {
        "right_before": evaluation.n,
        "still_right": evaluation.scores["accuracy"].interval(),
        "by_label": {row["label"]: row["recall"] for row in evaluation.tables["per class"]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    pipe = pipeline("aspect-sentiment", model=arguments.model, trust_remote_code=True)
    print(json.dumps(measure(pipe, list(hier_hf.read_records("hag-moe", arguments.data))), indent=2))


if __name__ == "__main__":
    main()
