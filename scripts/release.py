"""Push every ready-made model to ORG/NAME, and with --space, a Space of the ready-made models to ORG/demo.

    python scripts/release.py ORG

With --recipes, it trains those and pushes them in their place, and a second run goes on where the first stopped. One
model that fails does not stop the others.
"""

import argparse
import sys
from pathlib import Path

from publish_space import publish

from hier_hf import InputError
from hier_hf.cli import app
from hier_hf.pretrained.catalogue import ready_made_models


def run(*arguments: object) -> bool:
    """Whether the `hier-hf` command succeeded."""
    return not app([str(argument) for argument in arguments], standalone_mode=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("org", help="your name on the Hub, or an organisation's")
    parser.add_argument("--out", type=Path, default=Path("runs/release"))
    parser.add_argument("--recipes", nargs="+", default=[], metavar="RECIPE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for every recipe")
    parser.add_argument("--space", action="store_true")
    parser.add_argument("--private", action="store_true")
    parser.add_argument("--dry-run", action="store_true", help="list what would be pushed, and send nothing")
    options = parser.parse_args()
    settings = [part for assignment in options.set for part in ("--set", assignment)]
    flags = ["--private"] * options.private + ["--dry-run"] * options.dry_run

    failed = []
    for name in [] if options.recipes else ready_made_models():
        if not run("push", name, f"{options.org}/{name}", *flags):
            failed.append(name)
    for recipe in options.recipes:
        name = Path(recipe).stem if Path(recipe).is_file() else recipe.replace("/", "-")
        trained = run("train", recipe, "--out", options.out / name, "--resume", *settings)
        if not (trained and run("push", options.out / name, f"{options.org}/{name}", *flags)):
            failed.append(recipe)
    if options.space:
        try:
            publish(f"{options.org}/demo", [], options.private, zero_gpu=False, dry_run=options.dry_run)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            failed.append("the Space")
    if failed:
        sys.exit(f"Not released: {', '.join(failed)}. Mend what the messages above say, and run this again.")


if __name__ == "__main__":
    main()
