"""Make a finished run one of the package's ready-made models, in hier_hf/pretrained/NAME.

    python scripts/pack_pretrained.py runs/hag-moe hag-moe/pretrained hag-moe \
        --job "Aspects and their sentiment" --figure "MAMS accuracy=test-mams/accuracy"

With --keep-weights, no run is read: the ready-made model is calibrated and measured again as it is.
"""

import argparse
from pathlib import Path

from ready_made import measure, pack

from hier_hf.pretrained.catalogue import HOME, find_ready_made
from hier_hf.runs.recipe_files import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, nargs="?", help="the folder that `hier-hf train` wrote")
    parser.add_argument("recipe", help="the recipe that it was trained by")
    parser.add_argument("name", help="what users will call the model")
    parser.add_argument("--job", default="", help="what it gives, for `hier-hf models`")
    parser.add_argument("--figure", action="append", default=[], metavar="TITLE=SPLIT/METRIC", help="one to show there")
    parser.add_argument("--keep-weights", action="store_true", help="write all but the weights")
    options = parser.parse_args()
    headlines = dict(figure.split("=", 1) for figure in options.figure)
    recipe = load_recipe(options.recipe)
    if options.keep_weights:
        print(measure(find_ready_made(options.name), recipe, headlines).figures)
    elif options.run and options.job:
        print(pack(options.run, recipe, HOME / options.name, options.job, headlines).figures)
    else:
        parser.error("a new model needs a run and --job")


if __name__ == "__main__":
    main()
