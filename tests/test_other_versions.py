"""What is saved with one set of library versions loads as remote code with another. `make test-oldest` runs this."""

import json
import os
import subprocess

import pytest

from hier_hf.tasks import TASKS

from .subjects import Subject
from .support import assert_same

LOAD = """
import json, sys
sys.modules["hier_hf"] = None
from transformers import pipeline
jobs = json.load(sys.stdin)
print(json.dumps([pipeline(task, model=folder, trust_remote_code=True)(records) for task, folder, records in jobs]))
"""


@pytest.mark.skipif("OTHER_PYTHON" not in os.environ, reason="OTHER_PYTHON names no second environment")
def test_saved_folders_give_the_same_results_there(backbone_for, tmp_path):
    jobs, expected = [], []
    for name, task in TASKS.items():
        subject = Subject(task, backbone_for(name))
        pipe = subject.decisive_pipeline()
        pipe.save_pretrained(tmp_path / name)
        jobs.append([pipe.task, str(tmp_path / name), subject.records])
        expected.append(pipe(subject.records))
    command = [os.environ["OTHER_PYTHON"], "-c", LOAD]
    other = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True, cwd=tmp_path, check=False)
    assert other.returncode == 0, other.stderr
    assert_same(json.loads(other.stdout.splitlines()[-1]), expected)
