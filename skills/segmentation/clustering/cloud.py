"""The entities as points: tamed, weighted by reliability, and grouped into views."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.taming import Space, tamed

ALL = "all features"
HEAP = 0.01  # a value that this share of entities have exactly is a heap, as counts and zeros are


@dataclass(frozen=True)
class Cloud:
    names: list[str]
    weights: np.ndarray  # of the tamed features, already applied to the points
    points: np.ndarray
    smooth: np.ndarray  # the points with ties spread out, or every whole number would be a mode
    exact: np.ndarray  # the features as built
    views: dict[str, np.ndarray]  # columns
    table: pd.DataFrame  # every feature as built, whether or not it is among the points
    reference: np.ndarray | None = None  # as `smooth`, for a simulated population with no groups

    @property
    def searched(self) -> np.ndarray:
        return max(self.views.values(), key=len)

    def of(self, rows: np.ndarray) -> "Cloud":
        parts = self.points[rows], self.smooth[rows], self.exact[rows]
        table = self.table.iloc[rows]
        return Cloud(self.names, self.weights, *parts, self.views, table, self.reference)

    def columns(self, names: list[str]) -> np.ndarray:
        return np.array([self.names.index(name) for name in names])


def make_cloud(
    plan: Plan,
    features: pd.DataFrame,
    space: Space,
    searched: list[str],
    reliability: dict[str, float],
    seed: int,
    reference: pd.DataFrame | None = None,
) -> Cloud:
    """Of the features in `space`, only those in `searched` make up the views."""
    described = [plan.by_name[name] for name in space.features]
    # Shrinking a measure by its reliability gives the best estimate of the entity's true value.
    weights = np.array([max(reliability[name], 0.1) for name in space.features])
    rng = np.random.default_rng(seed)
    view_of = np.array([feature.view if feature.name in searched else "" for feature in described])
    views = {str(view): np.flatnonzero(view_of == view) for view in dict.fromkeys(view_of) if view}
    if len(views) > 1:
        views[ALL] = np.flatnonzero(view_of != "")
    smooth, simulated = _smooth(plan, features, space, rng) * weights, None
    if reference is not None:
        # What no event makes, such as an attribute, is one bell there.
        given = ~np.isin(space.features, reference.columns)
        simulated = _smooth(plan, reference.reindex(columns=features.columns), space, rng) * weights
        shape = len(simulated), given.sum()
        simulated[:, given] = rng.normal(
            smooth.mean(axis=0)[given], smooth.std(axis=0)[given], shape
        )
    return Cloud(
        names=space.features,
        weights=weights,
        points=space.points(features) * weights,
        smooth=smooth,
        exact=features[space.features].to_numpy(),
        views=views,
        table=features,
        reference=simulated,
    )


def _smooth(
    plan: Plan, features: pd.DataFrame, space: Space, rng: np.random.Generator
) -> np.ndarray:
    smooth = tamed(space.tamings, features)
    for column, taming in enumerate(space.tamings):
        feature = plan.by_name[taming.feature]
        if feature.kind == "share" and (occasions := plan.occasions(feature.source)):
            # A share of n occasions stands for a step of 1/(n+1): 0 of 2 says less than 0 of 200.
            n = features[occasions.name].to_numpy()
            hits = features[feature.name].to_numpy() * n
            smooth[:, column] = taming.apply(hits / (n + 1))
            step = taming.apply((hits + 1) / (n + 1)) - smooth[:, column]
            smooth[:, column] += step * rng.random(len(n))
        else:
            smooth[:, column] = _spread_ties(smooth[:, column], rng)
    # A filled gap has less spread than a measured value; left so, the gaps would form a ridge.
    unexplained = np.diag(np.linalg.inv(np.array(space.covariance))) ** -0.5
    blur = np.isnan(smooth) * rng.normal(size=smooth.shape) * unexplained / 2
    return np.asarray(space.filled(smooth) + blur)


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
