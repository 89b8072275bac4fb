"""`BatchPredictor`, by itself and on a Ray cluster of its own on loopback."""

import ipaddress
import os
import site
import subprocess
import sys
import time
from unittest import mock

import pandas
import psutil
import pyarrow
import pytest

import hier_hf
from hier_hf.tasks import TASKS

from ..backbones import SAMPLES
from ..subjects import Subject

DRIVER = """
import pathlib, sys, pyarrow.parquet, ray, hier_hf
folder = pathlib.Path(sys.argv[1])
ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
table = pyarrow.parquet.read_table(folder / "in.parquet")
rows = ray.data.from_arrow([table.slice(start, 100) for start in range(0, len(table), 100)])
results = rows.map_batches(
    hier_hf.BatchPredictor,
    fn_constructor_args=[str(folder / "model")],
    fn_constructor_kwargs={"skip_invalid": True},
    batch_size=100,
    batch_format="pyarrow",
    compute=ray.data.ActorPoolStrategy(size=1),
)
for number, batch in enumerate(results.iter_batches(batch_format="pandas", batch_size=None, prefetch_batches=0)):
    batch.to_parquet(folder / f"out-{number}.parquet")
"""


def private_environment(home):
    """Ray asks the clouds' metadata addresses unless the home folder describes a cluster."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # In spite of its name, the first keeps Ray on loopback on Linux too.
    ours = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    return ours | {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}


@pytest.fixture
def rows(backbone, tmp_path):
    Subject(TASKS["hag-moe"], backbone).decisive_pipeline().save_pretrained(tmp_path / "model")
    rows = pandas.read_csv(SAMPLES / "reviews_train.csv").dropna().sample(3000, replace=True, random_state=0)
    rows = rows[["text", "aspect"]].assign(
        order=range(3000), text=[f"{text} {n}" for n, text in enumerate(rows["text"])]
    )
    rows.iloc[[5, 1500], :2] = [[None, None], ["Fine.", "absent"]]
    return rows.reset_index(drop=True)


def test_every_batch_has_one_schema_and_the_lines_of_predict(rows, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.set_num_threads", lambda threads: None)
    predictor = hier_hf.BatchPredictor(tmp_path / "model", skip_invalid=True)
    schema = pyarrow.Schema.from_pandas(rows)
    tables = [predictor(pyarrow.table(rows[start:end], schema)) for start, end in [(0, 9), (1500, 1501)]]
    assert tables[0].schema == tables[1].schema
    assert "absent" in tables[1]["error"][0].as_py()
    whole = hier_hf.predict(tmp_path / "model", rows[:9])
    assert (
        tables[0].select(["order", "label"]).to_pandas().fillna("").values.tolist()
        == whole[["order", "label"]].fillna("").values.tolist()
    )


@pytest.mark.slow
def test_killed_worker_loses_and_repeats_no_row(rows, tmp_path):
    usage_lib = pytest.importorskip("ray._common.usage.usage_lib")
    environment = os.environ | private_environment(tmp_path)
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch.object(usage_lib, "get_cloud_from_metadata_requests") as ask,
    ):
        usage_lib.get_cluster_config_to_report(str(tmp_path / "ray_bootstrap_config.yaml"))
        assert not usage_lib.usage_stats_enabled()
    ask.assert_not_called()

    rows.to_parquet(tmp_path / "in.parquet", row_group_size=100)
    with (tmp_path / "printed.txt").open("w") as printed:
        command = [sys.executable, "-c", DRIVER, tmp_path]
        driver = psutil.Popen(command, env=environment, stdout=printed, stderr=subprocess.STDOUT)
    try:
        while driver.poll() is None and not any(tmp_path.glob("out-*")):
            time.sleep(0.01)
        assert driver.poll() is None, (tmp_path / "printed.txt").read_text()
        processes = [driver, *driver.children(recursive=True)]
        [worker] = [one for one in processes if "MapWorker" in " ".join(one.cmdline())]
        worker.suspend()
        hosts = {one.laddr.ip for process in processes for one in process.net_connections() if one.status == "LISTEN"}
        done = len(list(tmp_path.glob("out-*")))
        worker.kill()
        assert driver.wait(300) == 0, (tmp_path / "printed.txt").read_text()
    finally:
        if driver.poll() is None:
            driver.terminate()

    assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    parts = list(map(pandas.read_parquet, tmp_path.glob("out-*")))
    table = pandas.concat(parts).sort_values("order")
    assert done < len(parts)
    assert (table["order"].tolist(), table["error"].count()) == (list(range(3000)), 1)
    whole = hier_hf.predict(tmp_path / "model", rows, skip_invalid=True)
    assert table["label"].fillna("").tolist() == whole["label"].fillna("").tolist()
