"""Adjusted Rand index against the truth, with k unknown; and the verdict on noise.

python -m benchmarks.quality [--seeds N] [--entities N]
"""

import argparse
import warnings
from typing import Any

import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.cases import LOGS, NOISE, SHORT, SURVEYS, TABLES
from benchmarks.peers import PEERS, latent_classes, wide_features, z_scores
from segmentry import Segmenter


def compare(data: pd.DataFrame, truth: pd.Series, counted: bool = False) -> dict[str, float]:
    """With `counted`, latent classes are among the peers."""
    found = Segmenter().fit(data)
    points = z_scores(wide_features(data).loc[truth.index] if "customer_id" in data else data)
    return {
        "Segmentry": adjusted_rand_score(truth, found.labels_.loc[truth.index]),
        **{peer: adjusted_rand_score(truth, fit(points)) for peer, fit in PEERS.items()},
        **(
            {"latent classes": adjusted_rand_score(truth, latent_classes(data).loc[truth.index])}
            if counted
            else {}
        ),
        "called natural": found.structure_ == "natural",
    }


def show(title: str, rows: dict[str, Any]) -> None:
    scores = pd.DataFrame(rows).T.astype(float)
    scores.loc["mean"] = scores.mean()
    print(f"\n{title}\n{scores.round(3).to_string()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--entities", type=int, default=1_000)
    options = parser.parse_args()
    seeds, n = range(options.seeds), options.entities
    kinds = {"Logs": LOGS, "Short histories": SHORT, "Surveys": SURVEYS, "Tables": TABLES}
    for title, cases in kinds.items():
        counted = cases in (SHORT, SURVEYS)
        rows = {
            name: pd.DataFrame(compare(*make(n, seed), counted) for seed in seeds).mean()
            for name, make in cases.items()
        }
        show(title, rows)
    print("\nNoise")
    for name, draw in NOISE.items():
        print(
            f"{name:16}",
            *(Segmenter().fit(draw(n, seed)).structure_ for seed in seeds),
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
