"""Time each model beside its peer, in one run, interleaved, from records to results.

    HIER_HF_DATA=path/to/data python scripts/benchmark.py [NAME ...]

Each line has the median time, the least and the most, the peak memory above what was held before, and the time as a
multiple of the first line's. Heads other than the ready-made one have random weights, which cost what trained
ones do. Run it on Linux, with nothing else running, or else with --cpu-time.
"""

import argparse
import multiprocessing
import os
import sys

import torch
from benchmarks import timing
from benchmarks.documents import documents, questions, summary
from benchmarks.jobs import backends, checks, first_result, one_sentence
from benchmarks.reviews import given_aspects, raw_reviews
from benchmarks.serving import server
from transformers.utils import logging

_RUNS = (
    backends,
    checks,
    raw_reviews,
    given_aspects,
    questions,
    summary,
    documents,
    server,
    one_sentence,
    first_result,
)
BENCHMARKS = {run.__name__: run for run in _RUNS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count processor time on one thread, for a busy machine"
    )
    arguments = parser.parse_args()
    names = arguments.names or list(BENCHMARKS)
    if arguments.cpu_time:
        timing.clock = timing.processor_seconds
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
        torch.set_num_threads(1)
    if "HIER_HF_DATA" not in os.environ or not set(names) <= set(BENCHMARKS):
        parser.error(f"set HIER_HF_DATA to the data folder, and choose names from: {', '.join(BENCHMARKS)}")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, float32")
    failed = []
    for name in names:
        print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
        # A process each, so that none runs in the memory that another left.
        process = multiprocessing.get_context("fork").Process(target=BENCHMARKS[name])
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
