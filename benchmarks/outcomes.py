"""How well segments that were cut for an outcome foretell it, on data that is not shipped.

python -m benchmarks.outcomes FOLDER

FOLDER holds files/Telco-Customer-Churn.csv (IBM), outcome/bank_marketing.csv (UCI), and the logs
that benchmarks.public takes.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.peers import z_scores
from benchmarks.public import LOGS, later_spend
from benchmarks.quality import show
from segmentry import Segmenter

TABLES = {  # the outcome, and a column that is an id or is known only afterwards
    "files/Telco-Customer-Churn.csv": ("Churn", "customerID"),
    "outcome/bank_marketing.csv": ("y", "duration"),
}


def unseen_rows(path: Path, outcome: str, dropped: str) -> dict[str, float]:
    """Fit 70% of the rows; rank the rest by their segments' rates."""
    table = pd.read_csv(path, na_values=" ").drop(columns=dropped)
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    happened, split = table[outcome].str.lower() == "yes", int(0.7 * len(table))
    model, columns = Segmenter(outcome=outcome).fit(table[:split]), table.drop(columns=outcome)
    points, k = z_scores(columns), model.labels_.nunique()
    tree = DecisionTreeClassifier(max_leaf_nodes=k, min_samples_leaf=0.02, random_state=0)
    cuts = {
        "Segmentry": model.predict(columns).to_numpy(),
        "a tree": tree.fit(points[:split], happened[:split]).apply(points),
    }
    rates = {name: happened[:split].groupby(cut[:split]).mean() for name, cut in cuts.items()}
    return {
        **{n: roc_auc_score(happened[split:], rates[n][cut[split:]]) for n, cut in cuts.items()},
        "the run's own figure": model.outcome_.held_out if model.outcome_ else np.nan,
    }


def main(folder: Path) -> None:
    show("AUC", {name: unseen_rows(folder / name, *columns) for name, columns in TABLES.items()})
    rows = {}
    for name, columns in LOGS.items():
        log = pd.read_parquet(folder / "logs" / f"{name}.parquet")
        days = (log[columns[1]].max() - log[columns[1]].min()).days // 4
        rows[name] = later_spend(log, *columns, forecast="spend", horizon=days)
    show("later spend", rows)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]))
