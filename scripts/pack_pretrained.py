"""Make a finished run one of the package's ready-made models, in hier_hf/pretrained/NAME.

    python scripts/pack_pretrained.py runs/hag-moe hag-moe/pretrained hag-moe \
        --job "Aspects and their sentiment" --figure "MAMS accuracy=test-mams/accuracy"
"""

import argparse
from pathlib import Path

from hier_hf.pretrained.catalogue import HOME
from hier_hf.runs.ready_made import pack
from hier_hf.runs.recipe_files import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="the folder that `hier-hf train` wrote")
    parser.add_argument("recipe", help="the recipe that it was trained by")
    parser.add_argument("name", help="what users will call the model")
    parser.add_argument("--job", required=True, help="what it gives, for `hier-hf models`")
    parser.add_argument("--figure", action="append", default=[], metavar="TITLE=SPLIT/METRIC", help="one to show there")
    options = parser.parse_args()
    headlines = dict(figure.split("=", 1) for figure in options.figure)
    print(pack(options.run, load_recipe(options.recipe), HOME / options.name, options.job, headlines).figures)


if __name__ == "__main__":
    main()
