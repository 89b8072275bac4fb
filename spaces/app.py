"""The demo as a Space. Its models are those that `models` lists in the front matter of README.md."""

import sys
import tempfile
import zipfile
from pathlib import Path

try:
    from spaces import GPU  # Every Gradio Space has it. ZeroGPU needs it to be imported before torch.
except ImportError:
    GPU = None
from huggingface_hub import SpaceCard

HERE = Path(__file__).parent

# A Space installs its requirements before its own files are there, so the package's wheel is unpacked here.
with tempfile.TemporaryDirectory() as unpacked:
    for wheel in HERE.glob("hier_hf-*.whl"):
        zipfile.ZipFile(wheel).extractall(unpacked)
    sys.path.insert(0, unpacked)

    from hier_hf.demo.app import serve

    # Without a host and a port, Gradio takes those of its environment, which a Space sets.
    serve(SpaceCard.load(HERE / "README.md").data.models or [], host=None, port=None, lend_gpu=GPU)
