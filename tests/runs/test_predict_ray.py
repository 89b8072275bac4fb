"""`scripts/predict_ray.py`, on a cluster of its own on loopback."""

import ipaddress
import os
import runpy
import subprocess
import sys
import time
from unittest import mock

import pandas
import psutil
import pytest

from hier_hf.tasks import TASKS

from ..backbones import SAMPLES
from ..subjects import Subject
from ..support import ROOT, hier_hf

pytestmark = pytest.mark.slow

pytest.importorskip("ray")

SCRIPT = ROOT / "scripts" / "predict_ray.py"


def test_cluster_looks_for_no_cloud(tmp_path):
    from ray._common.usage import usage_lib

    environment = runpy.run_path(str(SCRIPT))["private_environment"](tmp_path)
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch.object(usage_lib, "get_cloud_from_metadata_requests") as ask,
    ):
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))  # noqa: PTH111
        assert not usage_lib.usage_stats_enabled()
    ask.assert_not_called()


@pytest.mark.parametrize("kind", ["parquet", pytest.param("csv", marks=pytest.mark.stress)])
def test_table_is_that_of_predict_even_if_the_workers_are_killed(kind, backbone, tmp_path):
    Subject(TASKS["hag-moe"], backbone).decisive_pipeline().save_pretrained(tmp_path / "model")
    rows = pandas.read_csv(SAMPLES / "reviews_train.csv").dropna().sample(2000, replace=True, random_state=0)
    rows = rows[["text", "aspect"]].assign(
        order=range(2000), text=[f"{text} {n}" for n, text in enumerate(rows["text"])]
    )
    rows.iloc[[5, 1500], :2] = [[None, None], ["Fine.", "absent"]]
    getattr(rows, f"to_{kind}")(tmp_path / f"in.{kind}", index=False)
    words = [tmp_path / "model", tmp_path / f"in.{kind}", "--skip-invalid", "--out"]
    journal = tmp_path / ".ray.parquet.partial" / "results.jsonl"

    command = [sys.executable, SCRIPT, *words, tmp_path / "ray.parquet", "--workers", "1"]
    with (tmp_path / "printed.txt").open("w") as printed:
        driver = psutil.Popen(command, stdout=printed, stderr=subprocess.STDOUT)
    try:
        while driver.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.01)
        assert driver.poll() is None, (tmp_path / "printed.txt").read_text()
        processes = [driver, *driver.children(recursive=True)]
        [worker] = [one for one in processes if "MapWorker" in " ".join(one.cmdline())]
        worker.suspend()
        hosts = {one.laddr.ip for process in processes for one in process.net_connections() if one.status == "LISTEN"}
        done = journal.read_text().count('"aspects"')
        worker.kill()
        assert driver.wait(300) == 0, (tmp_path / "printed.txt").read_text()
    finally:
        if driver.poll() is None:
            driver.terminate()

    assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert done < 1000
    hier_hf("predict", *words, tmp_path / "one.parquet")
    table = pandas.read_parquet(tmp_path / "ray.parquet")
    assert table["row"].tolist() == list(range(2000)) and table["error"].count() == 1
    pandas.testing.assert_frame_equal(table, pandas.read_parquet(tmp_path / "one.parquet"), atol=1e-5)
