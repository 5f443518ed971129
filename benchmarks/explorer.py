"""How long the explorer takes to answer, over HTTP, for a table of a million entities.

python -m benchmarks.explorer [ENTITIES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import pandas as pd

import segmentry
from benchmarks.quality import show
from segmentry.deployments.reports import serving_reports

LASSO = [[np.cos(angle), np.sin(angle)] for angle in np.linspace(0, 6.2, 40)]
REQUESTS: dict[str, tuple[str, dict[str, Any]]] = {
    "Opening the run": ("overview", {}),
    "Opening the map": ("dots", {}),
    "A cross-tab of a number": ("cross", {"variable": "savings"}),
    "A cross-tab of 12 levels": ("cross", {"variable": "region"}),
    "A search for an id": ("members", {"selection": {"search": "m00123"}}),
    "A sorted filter": ("members", {"selection": {"where": "age > 50", "sort": "income"}}),
    "A lasso": ("members", {"selection": {"lasso": LASSO}}),
}


def members(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    centres = rng.uniform(20, 80, (5, 4))[rng.integers(0, 5, count)]
    table = pd.DataFrame(
        rng.normal(centres, 4).round(1), columns=["income", "savings", "age", "debt"]
    )
    regions = [f"Region {letter}" for letter in "ABCDEFGHIJKL"]
    ids = [f"M{n:07}" for n in range(count)]
    return table.assign(member_id=ids, region=rng.choice(regions, count))


def main(count: int) -> None:
    with TemporaryDirectory() as scratch:
        segmentry.segment(members(count), out=Path(scratch) / "run", describe_only="region")
        with (
            serving_reports(Path(scratch), 0, "token") as url,
            httpx.Client(base_url=f"{url}/run/api", timeout=300, trust_env=False) as web,
        ):

            def seconds(route: str, asked: dict[str, Any]) -> float:
                started = time.perf_counter()
                web.post(route, json=asked, headers={"X-Token": "token"}).raise_for_status()
                return round(time.perf_counter() - started, 2)

            rows = {
                name: {"first": seconds(*request), "again": seconds(*request)}
                for name, request in REQUESTS.items()
            }
    show(f"Seconds, for {count:,} entities", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
