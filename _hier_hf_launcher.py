"""Entry point of `hier-hf`.

Importing `hier_hf` registers its models with transformers, which takes seconds. Running `cli.py` by its path puts that
off until a command needs it, so that `--help` and usage errors answer at once.
"""

import runpy
from pathlib import Path


def main() -> None:
    runpy.run_path(str(Path(__file__).with_name("hier_hf") / "cli.py"))["app"]()
