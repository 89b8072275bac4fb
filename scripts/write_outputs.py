"""Run the manual's examples on the real models, and write what each prints into the `output` block under it.

    python scripts/write_outputs.py README.md docs/*.md

With --check, nothing is written, and an output that has changed is an error. The check passes over a block that is
marked `output varies`, as one of training or of timing is.
"""

import argparse
import contextlib
import io
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_EXAMPLE = re.compile(r"(```(sh|python)\n((?:(?!```).)*)```\n\n```output( varies)?\n)(.*?)(```)", flags=re.DOTALL)
_FRACTION, _TOLERANCE = re.compile(r"(-?\d+\.\d+)"), 0.011


def output_of(language: str, code: str, names: dict[str, Any]) -> str:
    """What the example writes to stdout. A page's Python examples share their `names`."""
    if language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        return printed.getvalue()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-e", "-c", code]
    return subprocess.check_output(command, env=os.environ | {"PATH": path}, encoding="utf-8").replace("\ufeff", "")


def agree(shown: str, printed: str) -> bool:
    """A score may differ in its last digit from one processor to another."""
    old, new = _FRACTION.split(shown), _FRACTION.split(printed)
    pairs = zip(old[1::2], new[1::2], strict=False)
    return old[::2] == new[::2] and all(math.isclose(float(a), float(b), abs_tol=_TOLERANCE) for a, b in pairs)


def with_outputs(text: str, checks: bool) -> str:
    names = {"__name__": "__main__"}

    def renewed(example: re.Match[str]) -> str:
        opening, language, code, varies, shown, closing = example.groups()
        if checks and varies:
            return example[0]
        printed = "".join(f"{line.rstrip()}\n" for line in output_of(language, code, names).rstrip().splitlines())
        if checks and not agree(shown, printed):
            sys.exit(f"This example:\n{code}\nis shown with:\n{shown}\nbut prints:\n{printed}")
        return opening + printed + closing

    return _EXAMPLE.sub(renewed, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--check", action="store_true")
    options, home = parser.parse_args(), Path.cwd()
    for page in options.pages:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            text = with_outputs(page.read_text(encoding="utf-8"), options.check)
            os.chdir(home)
        if not options.check:
            page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
