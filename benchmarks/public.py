"""Quality on public data, which the project does not ship.

python -m benchmarks.public FOLDER

FOLDER/tables, FOLDER/shapes and FOLDER/mixed hold CSV files with their publishers' labels in a
column `truth`.
FOLDER/logs holds online_retail.parquet (UCI) and complete_journey.parquet (84.51°).
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from benchmarks.peers import rfm_segments
from benchmarks.quality import compare, show
from segmentry import Segmenter

ROWS = 3_000
PURPOSE = "Tell our most valuable customers from those who are lapsing"
LOGS = {
    "online_retail": ("CustomerID", "InvoiceDate", "Quantity * UnitPrice"),
    "complete_journey": ("household_id", "transaction_timestamp", "sales_value"),
}


def labelled(path: Path) -> dict[str, float]:
    whole = pd.read_csv(path).dropna(thresh=2)
    table = whole.sample(min(len(whole), ROWS), random_state=0, ignore_index=True)
    return compare(
        table.drop(columns="truth"), table.truth.astype(str), path.parent.name == "mixed"
    )


def later_spend(
    log: pd.DataFrame, entity: str, time: str, value: str, **settings: object
) -> dict[str, float]:
    """Segment the first three quarters; see how much of the last one's log spend that explains."""
    orders = pd.DataFrame({"entity": log[entity], "time": log[time], "value": log.eval(value)})
    is_past = orders.time < orders.time.min() + 0.75 * (orders.time.max() - orders.time.min())
    past = log[is_past].dropna(subset=entity).reset_index(drop=True)
    ours = Segmenter(**settings).fit_predict(past)
    spend = orders[~is_past].groupby("entity").value.sum().reindex(ours.index, fill_value=0)
    spend = np.log1p(spend.clip(lower=0))
    rivals = {"Segmentry": ours, "RFM k-means": rfm_segments(orders[is_past], ours.nunique())}
    fewer = past[past[entity].isin(ours.sample(frac=0.8, random_state=0).index)]
    again = Segmenter(**settings).fit_predict(fewer)
    return {
        **{n: spend.groupby(s).transform("mean").var() / spend.var() for n, s in rivals.items()},
        "ARI with 80% of them": adjusted_rand_score(again, ours[again.index]),
    }


def main(folder: Path) -> None:
    for kind in ("tables", "shapes", "mixed"):
        show(kind, {path.stem: labelled(path) for path in sorted((folder / kind).glob("*.csv"))})
    logs = {name: pd.read_parquet(folder / "logs" / f"{name}.parquet") for name in LOGS}
    show(
        "logs", {name: later_spend(log, *LOGS[name], purpose=PURPOSE) for name, log in logs.items()}
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]))
