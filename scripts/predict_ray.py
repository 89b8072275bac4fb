"""Predict on the machines of a Ray cluster, and write the table that `hier-hf predict --out` writes.

    python scripts/predict_ray.py hag-moe reviews.parquet --out results.parquet --workers 4 [--address auto]

This process reads the input and writes the table, so only it needs to reach those files. Ray Data hands the records to
actors, which each hold one model, and gives the work of an actor that dies to another. Without --address, a cluster is
started on this machine alone.
"""

import argparse
import logging
import os
import pickle
import site
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow
import torch
from huggingface_hub.constants import HF_HOME

from hier_hf import InputError
from hier_hf.data.io.reading import LocatedRecord, ReadContext
from hier_hf.data.public_data import locate
from hier_hf.runs.loading import load_pipeline
from hier_hf.runs.predict import (
    Prediction,
    PredictOptions,
    open_prediction,
    predict_records,
)
from hier_hf.runs.predict_to_file import check_output, predict_to_file
from hier_hf.runs.recipe_files import parse_overrides
from hier_hf.runs.records import recipe_of_overrides
from hier_hf.runs.results import Output


class Worker:
    """An actor. A row of the data set is a chunk of records, pickled, since records have no fixed columns."""

    def __init__(self, model: dict[str, Any], threads: int, reading: Any, options: dict[str, Any]) -> None:
        torch.set_num_threads(threads)
        self.pipe, self.reading, self.options = load_pipeline(**model), reading, options

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        reading = ReadContext(self.reading, keeps_rows=True)
        try:
            outcome: Any = [
                one.result for one in predict_records(self.pipe, pickle.loads(row["chunk"]), self.options, reading)
            ]
        except InputError as error:
            outcome = error
        return {"answer": pickle.dumps((outcome, reading.counts, reading.invalid))}


def results_on_ray(
    model: dict[str, Any], arguments: argparse.Namespace, prediction: Prediction, chunks: Iterable[list[LocatedRecord]]
) -> Iterator[list[dict[str, Any]]]:
    """The results of each chunk, in order. `model` has the arguments of `load_pipeline`."""
    reading = prediction.source.reading
    with cluster(arguments.address) as ray:
        # A block for each chunk, which Ray moves to disk where memory is short. The user's own columns stay here.
        plain = ([(str(place), record) for place, record in chunk] for chunk in chunks)
        if not (blocks := [ray.put(pyarrow.table({"chunk": [pickle.dumps(chunk)]})) for chunk in plain]):
            return
        context, threads = ray.data.DataContext.get_current(), arguments.threads
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        answers = ray.data.from_arrow_refs(blocks).map(
            Worker,
            fn_constructor_args=(model, threads, reading.options, prediction.options),
            compute=ray.data.ActorPoolStrategy(size=count_workers(ray, arguments, len(blocks))),
            num_cpus=threads,
        )
        for row in answers.iter_rows():
            outcome, counts, invalid = pickle.loads(row["answer"])
            if isinstance(outcome, InputError):
                raise outcome
            reading.counts += counts
            reading.invalid += invalid
            yield outcome


def count_workers(ray: Any, arguments: argparse.Namespace, chunks: int) -> int:
    """A cluster that was joined may grow to fit what is asked for. One on this machine cannot."""
    fitting = int(ray.cluster_resources().get("CPU", 0)) // arguments.threads
    workers = arguments.workers or max(1, fitting)
    if workers > fitting and arguments.address is None:
        raise InputError(f"this machine has cores for {fitting} workers. Lower --workers or --threads.")
    return min(workers, chunks)


def private_environment(home: Path) -> dict[str, str]:
    """The variables under which a cluster listens on loopback only, reports no usage, and looks for no cloud.

    Ray has no switch for the last: it asks the clouds' metadata addresses unless it finds a cluster's description in
    the home folder. So it gets another home folder, and its workers are told where the usual things are.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # In spite of its name, it keeps Ray on loopback on Linux too.
        "RAY_USAGE_STATS_ENABLED": "0",
        "HOME": str(home),
        "USERPROFILE": str(home),
        "HF_HOME": HF_HOME,
        "PYTHONUSERBASE": site.getuserbase(),
    }


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """The module `ray`, joined to the cluster at `address` or to a new one. It reads its settings on import."""
    with tempfile.TemporaryDirectory() as home:
        with patch.dict(os.environ, {} if address else private_environment(Path(home))):
            import ray.data

            local = {} if address else {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            ray.init(address or "local", logging_level=logging.ERROR, **local)
            logging.getLogger("ray.data").setLevel(logging.ERROR)
        try:
            yield ray
        finally:
            ray.shutdown()


def predict(arguments: argparse.Namespace) -> None:
    overrides = parse_overrides(arguments.set) | ({"data.skip_invalid": True} if arguments.skip_invalid else {})
    location, output = locate(arguments.data), Output(arguments.out, (), arguments.resume, arguments.overwrite)
    check_output(output, location)
    given = {"explain": arguments.explain, "categories": arguments.categories, "candidate_labels": arguments.labels}
    # A fault of the model shows here, and not in every actor.
    prediction = open_prediction(arguments.model, location, PredictOptions("cpu", arguments.backend, overrides, given))
    name = str(Path(arguments.model).resolve()) if Path(arguments.model).exists() else arguments.model
    settings = recipe_of_overrides(prediction.source.task.name, overrides).model
    model = {"name": name, "device": "cpu", "backend": arguments.backend, "overrides": settings}
    predict_to_file(prediction, output, predict_chunks=partial(results_on_ray, model, arguments, prediction))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a ready-made model, a Hub id, or a folder that every machine has")
    parser.add_argument("data", help="Parquet, CSV, or any other file or folder that `hier-hf predict` reads")
    parser.add_argument("--out", type=Path, required=True, help="the table: .parquet, .csv, .jsonl or .xlsx")
    parser.add_argument("--address", help='the cluster to join, or "auto" on one of its machines')
    parser.add_argument("--workers", type=positive, help="the actors; by default, as many as the cluster has cores for")
    parser.add_argument("--threads", type=positive, default=1, help="the cores of each actor")
    shared = parser.add_argument_group("as in `hier-hf predict`")
    shared.add_argument("--backend", default="torch")
    shared.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    for flag in ("--categories", "--labels"):
        shared.add_argument(flag, type=lambda names: names.split(","), metavar="A,B")
    for flag in ("--explain", "--skip-invalid", "--resume", "--overwrite"):
        shared.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    try:
        predict(arguments)
    except (InputError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")
    print(f"The results are in {arguments.out}.")


if __name__ == "__main__":
    main()
