"""Publish the demo as a Gradio Space: the files of spaces/, and this package as a wheel.

python scripts/publish_space.py ORG/SPACE [ORG/MODEL ...]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import SpaceCard

from hier_hf import InputError
from hier_hf.hub.pushing import Repository, check_repo_id, size_of

ROOT = Path(__file__).parents[1]


def build_wheel(folder: Path) -> Path:
    """From a copy of the source, so that nothing of an earlier build gets in."""
    shutil.copytree(ROOT / "hier_hf", folder / "hier_hf", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "_hier_hf_launcher.py"):
        shutil.copy(ROOT / name, folder)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "."]
    subprocess.run(command, cwd=folder, check=True)
    return next(folder.glob("*.whl"))


def publish(space: str, models: list[str], private: bool, zero_gpu: bool, dry_run: bool) -> None:
    for repo_id in (space, *models):
        check_repo_id(repo_id)
    card = SpaceCard.load(ROOT / "spaces" / "README.md")
    card.data.models = models
    with tempfile.TemporaryDirectory() as folder:
        paths = [build_wheel(Path(folder)), ROOT / "spaces" / "app.py", ROOT / "spaces" / "requirements.txt"]
        files = {"README.md": str(card).encode(), **{path.name: path for path in paths}}
        for name, content in files.items():
            print(f"{size_of(content):>12,}  {name}")
        if not dry_run:
            repository = Repository(space, private or None, kind="space", hardware="zero-a10g" if zero_gpu else None)
            repository.commit(files, ["hier_hf-*.whl"], "Publish the demo")
            print(f"The Space is at {repository.url}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("space")
    parser.add_argument("models", nargs="*", help="their Hub ids; the ready-made models by default")
    parser.add_argument("--private", action="store_true")
    parser.add_argument("--zero-gpu", action="store_true", help="create it on ZeroGPU, and not on the basic CPU")
    parser.add_argument("--dry-run", action="store_true", help="list the files, and send nothing")
    options = parser.parse_args()

    try:
        publish(options.space, options.models, options.private, options.zero_gpu, options.dry_run)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
