"""The memory of the flow's process on a local Dask cluster, at one size and at ten times that.

python -m benchmarks.cluster
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.speed import timed
from segmentry.deployments.server import NO_TELEMETRY
from segmentry.skills.segmentation.simulate import simulate_log

ENTITIES_PER_FILE, EVENTS_EACH, MEMORY_LIMIT = 50_000, 10, "400MB"


def write(folder: Path, files: int) -> None:
    """Each file has the first half of its own entities' events, and the rest of the last one's."""
    folder.mkdir()
    late: list[pd.DataFrame] = []
    for n in range(files):
        log, _ = simulate_log(
            entities=ENTITIES_PER_FILE, events=EVENTS_EACH * ENTITIES_PER_FILE, seed=n
        )
        log = log.assign(customer_id=log.customer_id.astype(str) + f"-{n}").drop(columns="order_id")
        own = len(log) if n == files - 1 else len(log) // 2
        pd.concat([*late, log[:own]]).to_parquet(folder / f"{n:02}.parquet", index=False)
        late = [log[own:]]


def measure(folder: Path, files: int) -> None:
    write(data := folder / "data", files)
    labels = []
    for where in ("one machine", "cluster"):
        options = ("--dask", "local", "--memory-limit", MEMORY_LIMIT) * (where == "cluster")
        out = folder / where
        seconds, peak = timed("-m", "segmentry", "run", data, "--out", out, *options, alone=True)
        labels.append(pd.read_parquet(out / "assignments.parquet").set_index("entity").segment)
        print(f"{len(labels[-1]):,} entities, {where}: {seconds:.0f} s, {peak:.2f} GB", flush=True)
    print(f"    {(labels[0] != labels[1]).sum()} labels differ")


if __name__ == "__main__":
    for files in (2, 20):
        with TemporaryDirectory() as scratch:
            os.environ |= NO_TELEMETRY | {"PREFECT_HOME": scratch}
            measure(Path(scratch), files)
