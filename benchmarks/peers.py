"""What an analyst would write instead, in pandas and scikit-learn.

`python -m benchmarks.peers LOG.csv` runs the usual recipe: wide features, z-scores, k-means at the
best silhouette, and a cross-validated random forest.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import cross_val_score


def wide_features(log: pd.DataFrame) -> pd.DataFrame:
    ago, hour = (log.timestamp.max() - log.timestamp).dt.days, log.timestamp.dt.hour
    log = log.assign(
        ago=ago, morning=hour < 12, evening=hour >= 18, weekend=log.timestamp.dt.day_of_week >= 5
    )
    blocks = [log.groupby("customer_id").ago.agg(["min", "max"]).add_suffix("_ago")]
    for window in (90, 180, 365):
        recent = log[ago < window]
        people = recent.groupby("customer_id")
        parts = [people.amount.agg(["count", "sum", "mean", "std", "max"])]
        parts.append(people[["morning", "evening", "weekend", "visit_minutes"]].mean())
        for column in ("department", "channel"):
            cells = (
                recent.groupby(["customer_id", column])
                .amount.agg(["count", "sum", "mean"])
                .unstack()
            )
            shares = cells["count"].div(cells["count"].sum(axis=1), axis=0).add_prefix("share_")
            parts += [cells.set_axis(cells.columns.map("_".join), axis=1), shares]
        blocks += [part.add_suffix(f"_{window}") for part in parts]
    return pd.concat(blocks, axis=1).fillna(0)


def z_scores(table: pd.DataFrame) -> np.ndarray:
    numbers = pd.get_dummies(table).astype(float)
    varying = numbers.fillna(numbers.median()).loc[:, numbers.std() > 0]
    return ((varying - varying.mean()) / varying.std()).to_numpy()


def kmeans_at_best_silhouette(points: np.ndarray) -> np.ndarray:
    fits = (
        KMeans(k, n_init=5, random_state=0).fit_predict(points)
        for k in (2, 3, 4, 5, 6, 7, 8, 10, 12, 15)
    )
    return max(
        fits, key=lambda fit: silhouette_score(points, fit, sample_size=10_000, random_state=0)
    )


def gmm_at_best_bic(points: np.ndarray) -> np.ndarray:
    shape = "full" if points.shape[1] < 10 else "tied" if points.shape[1] < 70 else "diag"
    fits = (
        GaussianMixture(k, covariance_type=shape, random_state=0).fit(points) for k in range(1, 16)
    )
    return min(fits, key=lambda fit: fit.bic(points)).predict(points)


def hdbscan(points: np.ndarray) -> np.ndarray:
    return HDBSCAN(min_cluster_size=max(5, len(points) // 50), copy=True).fit_predict(points)


def latent_classes(data: pd.DataFrame) -> pd.Series:
    """A plain mixture of multinomials at the best BIC, for answers or for counts by department."""
    if "customer_id" in data:
        blocks = [pd.crosstab(data.customer_id, data.department)]
    else:
        fine = [name for name in data.select_dtypes("number") if data[name].nunique() > 8]
        answers = data.assign(**{name: pd.qcut(data[name], 4, duplicates="drop") for name in fine})
        blocks = [pd.get_dummies(answers[question]) for question in answers]
    counts, rng, fits = np.hstack(blocks).astype(float), np.random.default_rng(0), {}
    for k, _ in product(range(1, 13), range(3)):
        members = rng.dirichlet([1] * k, len(counts))
        for _ in range(80):
            totals = [members.T @ block.to_numpy() + 0.1 for block in blocks]
            chances = np.hstack([total / total.sum(axis=1, keepdims=True) for total in totals])
            joint = counts @ np.log(chances).T + np.log(members.mean(axis=0) + 1e-9)
            members = softmax(joint, axis=1)
        price = k * (counts.shape[1] - len(blocks) + 1) * np.log(len(counts))
        fits[price - 2 * logsumexp(joint, axis=1).sum()] = members.argmax(axis=1)
    return pd.Series(fits[min(fits)], blocks[0].index)


def rfm_segments(orders: pd.DataFrame, k: int) -> pd.Series:
    """K-means on the logarithms of recency, frequency and spend, from entity, time and value."""
    people = orders.assign(day=orders.time.dt.floor("D")).groupby("entity")
    recency = (orders.time.max() - people.time.max()).dt.days
    rfm = pd.concat([recency, people.day.nunique(), people.value.sum().clip(lower=0)], axis=1)
    return pd.Series(
        KMeans(k, n_init=5, random_state=0).fit_predict(z_scores(np.log1p(rfm))), rfm.index
    )


PEERS = {"k-means": kmeans_at_best_silhouette, "GMM": gmm_at_best_bic, "HDBSCAN": hdbscan}

if __name__ == "__main__":
    scaled = z_scores(wide_features(pd.read_csv(sys.argv[1], parse_dates=["timestamp"])))
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    print(
        cross_val_score(
            forest, scaled, kmeans_at_best_silhouette(scaled), scoring="f1_macro"
        ).mean()
    )
