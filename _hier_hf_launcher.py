"""Entry point of `hier-hf`.

Importing `hier_hf` registers its models with transformers, which takes seconds to import. Loading the `cli` folder as a
package of its own puts that off until a command needs it, so that `--help` and usage errors answer at once.
"""

import sys
from importlib import util
from pathlib import Path


def main() -> None:
    spec = util.spec_from_file_location("_hier_hf_cli", Path(__file__).with_name("hier_hf") / "cli" / "__init__.py")
    assert spec is not None and spec.loader is not None
    cli = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(cli)
    cli.app()
