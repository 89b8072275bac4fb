"""The demo as a Space. Its models are those that `models` lists in the front matter of README.md, or where that
is empty, the ready-made ones.
"""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

from huggingface_hub import SpaceCard

GPU = None
if os.getenv("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
    import spaces  # ZeroGPU needs it to be imported before torch.

    GPU = spaces.GPU(duration=120)  # A call gets 60 seconds unless it asks, and five papers may take longer.

HERE = Path(__file__).parent

# A Space installs its requirements before its own files are there, so the package's wheel is unpacked here.
with tempfile.TemporaryDirectory() as unpacked:
    for wheel in HERE.glob("hier_hf-*.whl"):
        zipfile.ZipFile(wheel).extractall(unpacked)
    sys.path.insert(0, unpacked)

    from torch import cuda

    from hier_hf.demo.app import serve

    # Without a host and a port, Gradio takes those of its environment, which a Space sets.
    models, backend = (
        SpaceCard.load(HERE / "README.md").data.models or [],
        "torch" if GPU or cuda.is_available() else "onnx-int8",
    )
    serve(models, host=None, port=None, lend_gpu=GPU, backend=backend)
