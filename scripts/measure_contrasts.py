"""In how many sentences with two aspects of opposite sentiment does a model get both right?

    python scripts/measure_contrasts.py hag-moe

The 100 sentences are model-written and model-labelled, and no model is trained on them.
"""

import argparse
import json

import hier_hf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    table = hier_hf.predict(parser.parse_args().model, "sample:contrasts_test.csv")
    both_right = (table["label"] == table["predicted_label"]).groupby(table["text"]).all()
    print(json.dumps({"sentences": len(both_right), "both right": int(both_right.sum())}))


if __name__ == "__main__":
    main()
