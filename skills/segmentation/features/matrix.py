"""The entities as points: scaled, weighted by reliability, and grouped into views."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import Preprocessor, scale
from segmentry.skills.segmentation.features.statistics import ALL

HEAP = 0.01  # a value that this share of entities have exactly is a heap, as counts and zeros are


@dataclass(frozen=True, kw_only=True)
class Entities:
    """What a model predicts from."""

    table: pd.DataFrame  # every feature as it was built
    preprocessor: Preprocessor
    scaled: np.ndarray  # the preprocessor's features, with their gaps filled
    noise: np.ndarray | float = 1  # how much noisier than usual each entity's features are

    @property
    def names(self) -> list[str]:
        return self.preprocessor.features

    def columns(self, names: Iterable[str]) -> np.ndarray:
        """The places of those names that the preprocessor has."""
        places = {name: n for n, name in enumerate(self.names)}
        return np.array([places[name] for name in names if name in places], dtype=int)


@dataclass(frozen=True, kw_only=True)
class FeatureMatrix(Entities):
    """What a model is fitted to."""

    weights: np.ndarray  # of the columns
    jittered: np.ndarray  # the points with ties spread out, or every whole number would be a mode
    views: dict[str, np.ndarray]  # columns
    reference: np.ndarray | None  # as `jittered`, for a simulated population with no groups

    def __len__(self) -> int:
        return len(self.scaled)

    @cached_property
    def points(self) -> np.ndarray:
        return np.asarray(self.scaled * self.weights)

    @cached_property
    def unscaled(self) -> np.ndarray:
        return self.table[self.names].to_numpy()

    @property
    def searched(self) -> np.ndarray:
        return max(self.views.values(), key=len)

    def of(self, rows: np.ndarray | slice) -> Self:
        table = self.table.iloc[rows]
        return replace(self, table=table, scaled=self.scaled[rows], jittered=self.jittered[rows])


def feature_matrix(
    plan: Plan,
    table: pd.DataFrame,
    preprocessor: Preprocessor,
    searched: list[str],
    reliability: dict[str, float],
    seed: int,
    reference: pd.DataFrame | None = None,
) -> FeatureMatrix:
    """Of the preprocessor's features, only those in `searched` make up the views."""
    names, rng = preprocessor.features, np.random.default_rng(seed)
    weights = reliability_weights(reliability, names)
    view_of = np.array([plan.by_name[name].view if name in searched else "" for name in names])
    views = {str(view): np.flatnonzero(view_of == view) for view in dict.fromkeys(view_of) if view}
    if len(views) > 1:
        views[ALL] = np.flatnonzero(view_of != "")
    jittered, simulated = _jittered(plan, table, preprocessor, rng) * weights, None
    if reference is not None:
        whole = reference.reindex(columns=table.columns)
        simulated = _jittered(plan, whole, preprocessor, rng) * weights
        # What no event makes, such as an attribute, is normally distributed there.
        given = ~np.isin(names, reference.columns)
        means, spreads = jittered.mean(axis=0)[given], jittered.std(axis=0)[given]
        simulated[:, given] = rng.normal(means, spreads, (len(simulated), given.sum()))
    return FeatureMatrix(
        table=table,
        preprocessor=preprocessor,
        scaled=preprocessor.points(table),
        weights=weights,
        jittered=jittered,
        views=views,
        reference=simulated,
    )


def reliability_weights(reliability: dict[str, float], names: Iterable[str]) -> np.ndarray:
    """Shrinking a measure by its reliability gives the best estimate of the true value."""
    return np.array([max(reliability[name], 0.1) for name in names])


def _jittered(
    plan: Plan, features: pd.DataFrame, preprocessor: Preprocessor, rng: np.random.Generator
) -> np.ndarray:
    jittered = scale(preprocessor.scalers, features)
    for column, scaler in enumerate(preprocessor.scalers):
        feature = plan.by_name[scaler.feature]
        if feature.kind == "share" and (occasions := plan.occasions(feature.source)):
            # A share of n occasions stands for a step of 1/(n+1): 0 of 2 says less than 0 of 200.
            n = features[occasions.name].to_numpy()
            hits = features[feature.name].to_numpy() * n
            jittered[:, column] = scaler.apply(hits / (n + 1))
            step = scaler.apply((hits + 1) / (n + 1)) - jittered[:, column]
            jittered[:, column] += step * rng.random(len(n))
        else:
            jittered[:, column] = _spread_ties(jittered[:, column], rng)
    # A filled gap has less spread than a measured value; left so, the gaps would form a ridge.
    unexplained = np.diag(np.linalg.inv(np.array(preprocessor.covariance))) ** -0.5
    blur = np.isnan(jittered) * rng.normal(size=jittered.shape) * unexplained / 2
    return np.asarray(preprocessor.filled(jittered) + blur)


def _spread_ties(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spread each value evenly over the stretch that it stands for. Heaps reach to other heaps."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    draws, spread = rng.random(len(values)), values.copy()
    for grid in (distinct, distinct[counts >= max(5, HEAP * len(values))]):
        if len(grid) < 2:
            continue
        gaps = np.diff(grid)
        below, above = np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]
        # Half-way to each neighbour, but not far into a real gap.
        below, above = np.minimum(below / 2, above), np.minimum(above / 2, below)
        at = np.searchsorted(grid, values).clip(max=len(grid) - 1)
        spread = np.where(
            grid[at] == values, values + draws * (below + above)[at] - below[at], spread
        )
    return spread
