"""The Hub's client reads its settings when it is imported, so they are made first: no test can reach the real Hub.

The test of the shipped models runs in a process of its own, with `OUTER_ENVIRONMENT`.
"""

import json
import os
import tempfile

from .stand_in_hub import HUB

# Workers of pytest-xdist inherit the changed variables, so the first process hands them the original ones.
OUTER_ENVIRONMENT = json.loads(os.environ.setdefault("OUTER_ENVIRONMENT", json.dumps(dict(os.environ))))
_HOME = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING_FACE_", "HUGGINGFACE_"))]:
    del os.environ[name]
os.environ |= {
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": _HOME.name,
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "NO_PROXY": "127.0.0.1",
    "OMP_NUM_THREADS": "1",  # The tests' models are too small to gain from more.
}
