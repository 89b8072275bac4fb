"""`handler.py` and `requirements.txt`, with which Hugging Face's Inference Endpoints run a saved model."""

import os
import re
from pathlib import Path
from zlib import crc32

_REQUIREMENTS = ("torch>=2.6", "transformers>=5.0,<6")
# The packages that only some models need, by the name that their code imports.
_FURTHER_REQUIREMENTS = {"sentencex": "sentencex>=1.0.32", "torch_geometric": "torch-geometric>=2.6.1"}
_HANDLER = '''"""Answers {{"inputs": ..., "parameters": {{...}}}} with the results of the model's pipeline."""

import transformers


class EndpointHandler:
    def __init__(self, path="."):
        if int(transformers.__version__.partition(".")[0]) < 5:
            raise RuntimeError("This model needs transformers 5. Use an image that has it; see requirements.txt.")
        self.pipe = transformers.pipeline({task!r}, model=str(path), trust_remote_code=True)

    def __call__(self, data):
        return self.pipe.answer_request(data)
'''


def write_endpoint_files(stage: Path, folder: str | os.PathLike[str], task: str) -> None:
    """Write them into `stage`, which holds the model's code and will move into `folder`. A user's own files stay."""
    code = "".join(path.read_text(encoding="utf-8") for path in stage.glob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", code, flags=re.MULTILINE))
    requirements = [*_REQUIREMENTS, *(line for name, line in _FURTHER_REQUIREMENTS.items() if name in imported)]
    for name, text in {
        "handler.py": _HANDLER.format(task=task),
        "requirements.txt": "\n".join(requirements) + "\n",
    }.items():
        earlier = Path(folder, name)
        if not earlier.exists() or _signed((old := earlier.read_bytes()).partition(b"\n")[2]) == old:
            (stage / name).write_bytes(_signed(text.encode()))


def _signed(content: bytes) -> bytes:
    """Its first line shows later whether anyone has changed it."""
    return b"# Written by save_pretrained (%08x), which leaves it alone once you change it.\n%s" % (
        crc32(content),
        content,
    )
