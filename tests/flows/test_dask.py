"""A scheduler and two worker processes on loopback."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client

import segmentry
from segmentry.deployments.server import free_port
from segmentry.tasks import progress
from tests.support import running, segments_in, until

DASK = Path(sys.executable).with_name("dask")

pytestmark = pytest.mark.system


def test_a_cluster_that_loses_a_worker_gives_one_machines_result(
    shop_run, shop_file, segment, client, tmp_path, monkeypatch
):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.3)
    months = tmp_path / "months"
    months.mkdir()
    header, *lines = shop_file.read_text().splitlines(keepends=True)
    for n in range(3):
        (months / f"{n}.csv").write_text("".join([header, *lines[n::3]]))
    port, storage = free_port(), tmp_path / "shared"
    address = f"tcp://127.0.0.1:{port}"
    options = {"dask": address, "dask_storage": f"file://{storage}"}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    quiet = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        stack.enter_context(running([DASK, "scheduler", "--port", port, *loopback], **quiet))
        workers = {
            name: stack.enter_context(
                running(
                    [
                        DASK,
                        "worker",
                        address,
                        "--name",
                        name,
                        "--nthreads",
                        1,
                        "--no-nanny",
                        *loopback,
                    ],
                    **quiet,
                )
            )
            for name in ("a", "b")
        }
        cluster = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        cluster.wait_for_workers(2, timeout=120)
        names = {
            where: worker["name"] for where, worker in cluster.scheduler_info()["workers"].items()
        }
        outcome = stack.enter_context(ThreadPoolExecutor(1)).submit(segment, months, **options)
        busy = until(
            lambda: (
                [where for where, tasks in cluster.processing().items() if tasks] or outcome.done()
            )
        )
        workers[names[busy[0]]].kill()
        result = outcome.result()
        assert len(cluster.scheduler_info()["workers"]) == 1
        scored = segmentry.score(shop_run.folder, shop_file, **options)

    pd.testing.assert_frame_equal(
        *(pd.read_parquet(run.folder / "features.parquet") for run in (result, shop_run))
    )
    assert segments_in(result.folder).equals(segments_in(shop_run.folder))
    assert scored.assignments.set_index("entity").segment.equals(segments_in(shop_run.folder))
    steps = {run.name for run in client.read_flow_runs(sort="START_TIME_DESC", limit=12)}
    assert steps >= {"Read", "Shuffle", "Build features", "Assign"}
    assert not list(storage.iterdir())
    bars = [
        a.data
        for a in client.read_artifacts(sort="CREATED_DESC")
        if a.type == "progress" and a.description == "Building features"
    ]
    assert 100 in bars
