"""A process that cannot import our package or its other dependencies. It runs each job in a fork of itself.

Importing transformers takes many seconds, and is done once for all jobs. A job is a JSON line on standard input.
"""

import json
import os
import sys
import traceback

for name in ("hier_hf", "peft", "datasets", "evaluate", "lxml", "matplotlib", "chardet", "sklearn"):
    sys.modules[name] = None


def run(code, folder, offline):
    os.chdir(folder)
    sys.stdin, sys.stdout = open(os.devnull), open("job.out", "w")  # noqa: PTH123, SIM115
    sys.modules["huggingface_hub.constants"].HF_HUB_OFFLINE = offline
    try:
        exec(code, {"__name__": "__main__"})
    except BaseException:
        traceback.print_exc(file=sys.stdout)
        return 1
    finally:
        sys.stdout.flush()
    return 0


if __name__ == "__main__":
    from transformers import AutoModel, AutoProcessor, pipeline  # noqa: F401

    for line in sys.stdin:
        if os.fork() == 0:
            os._exit(run(**json.loads(line)))
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
