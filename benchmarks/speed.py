"""The whole command, start-up included, as a ratio to a yardstick timed just before it.

python -m benchmarks.speed [CASE...]

With no names it runs the first four. Run it on a quiet machine; `huge` needs 15 GB of disk.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from segmentry.deployments.server import NO_TELEMETRY, free_port, launch
from segmentry.skills.segmentation.simulate import simulate_log

ENTITIES_PER_BATCH, EVENTS_EACH = 20_000, 100
EMPTY_FLOW = ["-c", "import prefect; prefect.flow(lambda: None, name='empty')()"]
SCRIPT = ["-m", "benchmarks.peers"]
SCAN = [
    "-c",
    "import duckdb, sys; duckdb.execute('select min(columns(*)) from read_csv(?)', sys.argv[1:])",
]


def log_of(entities: int, levels: int = 0) -> Callable[[Path], pd.Series]:
    def write(path: Path) -> pd.Series:
        truths = []
        with path.open("wb") as stream:
            for batch in range(entities // ENTITIES_PER_BATCH):
                log, truth = simulate_log(
                    entities=ENTITIES_PER_BATCH, events=EVENTS_EACH * ENTITIES_PER_BATCH, seed=batch
                )
                log["customer_id"] = log.customer_id.cat.rename_categories(
                    lambda key, b=batch: f"{key}-{b}"
                )
                log["order_id"] += batch * 10**7
                if levels:
                    log["brand"] = "b" + pd.Series(
                        np.random.default_rng(batch).integers(0, levels, len(log))
                    ).astype(str)
                options = pyarrow.csv.WriteOptions(include_header=batch == 0, quoting_style="none")
                pyarrow.csv.write_csv(pa.Table.from_pandas(log), stream, options)
                truths.append(truth.add_suffix(f"-{batch}"))
        return pd.concat(truths)

    return write


def table_of(rows: int, columns: int) -> Callable[[Path], pd.Series]:
    def write(path: Path) -> pd.Series:
        points, labels = make_blobs(rows, columns, centers=5, random_state=0)
        pd.DataFrame(points.round(3)).add_prefix("m").to_csv(path, index=False)
        return pd.Series(labels, [str(n + 1) for n in range(rows)])

    return write


def with_tables(count: int) -> Callable[[Path], pd.Series]:
    """A table of customers, with logs about them beside it."""

    def write(path: Path) -> pd.Series:
        points, labels = make_blobs(2_000, 4, centers=5, random_state=0)
        ids, rng = (
            pd.Index([f"C{n}" for n in range(2_000)], name="customer_id"),
            np.random.default_rng(0),
        )
        pd.DataFrame(points.round(3), ids).add_prefix("m").to_csv(path)
        (folder := path.with_name(f"related-{count}")).mkdir()
        for n in range(count):
            rows = {
                "customer_id": rng.choice(ids, 10_000),
                "day": pd.Timestamp("2025-01-01")
                + pd.to_timedelta(rng.integers(0, 360, 10_000), "D"),
                "amount": rng.lognormal(3, 1, 10_000).round(2),
                "kind": rng.choice(["web", "shop", "phone"], 10_000),
            }
            pd.DataFrame(rows).to_csv(folder / f"log_{n}.csv", index=False)
        return pd.Series(labels, ids)

    return write


@dataclass(frozen=True)
class Case:
    write: Callable[[Path], pd.Series]
    against: str
    yardstick: list[str]
    options: tuple[str, ...] = ()
    grown: tuple[str, int] | None = None  # a smaller case, and how many times larger this one is
    served: bool = False  # a Prefect server is already up
    scored: bool = False  # time the scoring of the same data, after the run


BRANDS = ("--category-column", "brand", "--category-column", "department")
CASES = {
    "small": Case(table_of(200, 4), "an empty flow", EMPTY_FLOW),
    "medium": Case(log_of(20_000), "the analyst's script", SCRIPT),
    "served": Case(log_of(20_000), "the analyst's script", SCRIPT, served=True),
    "large": Case(log_of(200_000), "one DuckDB scan", SCAN, grown=("medium", 10)),
    "scoring": Case(log_of(200_000), "one DuckDB scan", SCAN, served=True, scored=True),
    "10-tables": Case(with_tables(10), "an empty flow", EMPTY_FLOW, ("--related", "related-10")),
    "40-tables": Case(
        with_tables(40), "an empty flow", EMPTY_FLOW, ("--related", "related-40"), ("10-tables", 4)
    ),
    "huge": Case(log_of(1_000_000), "one DuckDB scan", SCAN, grown=("large", 5)),
    "narrow": Case(table_of(5_000, 250), "an empty flow", EMPTY_FLOW),
    "wide": Case(table_of(5_000, 1_000), "an empty flow", EMPTY_FLOW, grown=("narrow", 4)),
    "few-levels": Case(log_of(20_000, 500), "one DuckDB scan", SCAN, BRANDS),
    "levels": Case(log_of(20_000, 50_000), "one DuckDB scan", SCAN, BRANDS, ("few-levels", 100)),
}


def timed(*words: object, alone: bool = False) -> tuple[float, float]:
    """Seconds, and the peak resident memory in GB of the process `alone`, or with its children."""
    started, peak = time.monotonic(), 0
    quiet = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    process = psutil.Popen([sys.executable, *map(str, words)], **quiet)
    while process.poll() is None:
        with suppress(psutil.Error):
            members = [process, *([] if alone else process.children(recursive=True))]
            peak = max(peak, sum(member.memory_info().rss for member in members))
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"Exit {process.returncode} from: python {' '.join(map(str, words))}")
    return time.monotonic() - started, peak / 2**30


def measure(name: str, case: Case, folder: Path) -> float:
    data, out = folder / "data.csv", folder / name
    truth = case.write(data)
    other, _ = timed(*case.yardstick, data)
    if case.served:
        os.environ["PREFECT_API_URL"] = launch(free_port(), {"PREFECT_HOME": f"{out}-home"})()
    with chdir(folder):
        ours, peak = timed("-m", "segmentry", "run", data, "--out", out, *case.options)
    if case.scored:
        ours, peak = timed("-m", "segmentry", "score", out, data, "--out", f"{out}-scored")
    os.environ.pop("PREFECT_API_URL", None)
    found = pd.read_parquet(out / "assignments.parquet").set_index("entity").segment
    score = adjusted_rand_score(truth, found.loc[truth.index])
    print(
        f"{name}: {ours:.0f} s, {ours / other:.2f} times {case.against} ({other:.1f} s); "
        f"{peak:.1f} GB; ARI {score:.2f}"
    )
    if case.scored:
        return ours
    stages = json.loads((out / "result.json").read_bytes())["timing"]
    stages["start-up and report"] = ours - stages.pop("total_seconds")
    print(
        "   ",
        ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items() if seconds >= 0.1),
        flush=True,
    )
    return ours


def main() -> None:
    with TemporaryDirectory() as scratch:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ |= NO_TELEMETRY | {
            "PREFECT_HOME": scratch,
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
        }
        timed(*EMPTY_FLOW)  # the first start also creates Prefect's database
        seconds: dict[str, float] = {}
        for name in sys.argv[1:] or list(CASES)[:4]:
            seconds[name] = measure(name, CASES[name], Path(scratch))
            smaller, factor = CASES[name].grown or ("", 1)
            if smaller in seconds:
                growth = seconds[name] / seconds[smaller]
                print(f"    {factor} times the size of {smaller}, {growth:.2f} times the time")


if __name__ == "__main__":
    main()
