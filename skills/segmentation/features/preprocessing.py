"""Put features on scales where distance means something.

Shares get a square root, and keep their common unit: z-scores would give a rare, noisy share the
weight of a common one. Counts and skewed amounts get a logarithm, or the three biggest spenders
would be one segment and everyone else the other.
"""

from collections.abc import Collection, Iterable
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from segmentry.skills.frozen import Frozen, stored_as
from segmentry.skills.segmentation.features.plan import Feature
from segmentry.skills.segmentation.features.statistics import Kind

SHARE_UNIT = 0.15  # about the spread of a square-rooted share that tells entities apart
# Attributes are scaled by their range. A z-score would shrink just those that are split in two,
# and blow up those that hardly vary.
ATTRIBUTE_RANGE = 4
FLAG_UNIT = 0.8
DIRECTION_UNIT = 0.125
TAIL = 0.01  # a group smaller than this, far beyond the rest, is a few extremes and no segment
SKEWED = 1.5
FACTORS = 8  # that predict a gap: few enough for plain SQL to solve for them
SWEEPS = 8  # of Gauss-Seidel, towards a gap's conditional mean, in runs that have no factors
Curve = Literal["none", "sqrt", "log", "asinh"]


class Scaler(Frozen):
    """How one feature is bent, clipped and scaled."""

    feature: str
    curve: Curve = "none"
    shift: float = 0
    low: float  # beyond these, after the curve, an entity is extreme
    high: float
    centre: float
    scale: float

    def bent(self, values: np.ndarray) -> np.ndarray:
        return _bend(values, self.curve, self.shift)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (self.bent(values).clip(self.low, self.high) - self.centre) / self.scale

    def extreme(self, table: pd.DataFrame) -> np.ndarray:
        bent = self.bent(table[self.feature].to_numpy())
        return (bent < self.low - 1e-9) | (bent > self.high + 1e-9)


def fit_scaler(feature: Feature, values: np.ndarray) -> Scaler:
    if feature.is_text:  # the parts of a unit vector keep their geometry
        return Scaler(feature=feature.name, low=-1, high=1, centre=0, scale=DIRECTION_UNIT)
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return Scaler(feature=feature.name, low=0, high=0, centre=0, scale=1)
    curve, shift = _curve(feature.kind, values)
    bent = _bend(values, curve, shift)
    tail = min(max(TAIL, 3 / len(bent)), 0.1)
    bottom, top = np.quantile(bent, [tail, 1 - tail])
    if bottom == top:
        bottom, top = bent.min(), bent.max()
    low, high = bottom - (top - bottom) / 2, top + (top - bottom) / 2
    clipped = bent.clip(low, high)
    scale = float(clipped.std())
    if feature.kind in ("share", "flag"):
        low, high, clipped = 0, 1, bent
        scale = max(SHARE_UNIT, scale) if feature.kind == "share" else FLAG_UNIT
    elif feature.kind == "number":
        scale = float(np.ptp(clipped)) / ATTRIBUTE_RANGE
    return Scaler(
        feature=feature.name,
        curve=curve,
        shift=shift,
        low=low,
        high=high,
        centre=clipped.mean(),
        scale=scale or 1,
    )


def fit_scalers(features: list[Feature], table: pd.DataFrame) -> list[Scaler]:
    """Attributes of much the same range probably share a unit, and keep their geometry."""
    scalers = [fit_scaler(feature, table[feature.name].to_numpy()) for feature in features]
    plain = [n for n, feature in enumerate(features) if feature.kind == "number"]
    scales = [scalers[n].scale for n in plain]
    if plain and max(scales) <= 2 * min(scales) and all(scalers[n].curve == "none" for n in plain):
        for n in plain:
            scalers[n] = scalers[n].model_copy(update={"scale": float(np.mean(scales))})
    return scalers


def _bend(values: np.ndarray, curve: Curve, shift: float) -> np.ndarray:
    match curve:
        case "sqrt":
            return np.sqrt(values.clip(0))
        case "log":
            return np.log(values.clip(0) + shift)
        case "asinh":
            return np.arcsinh(values / shift)
    return values


def _curve(kind: Kind, values: np.ndarray) -> tuple[Curve, float]:
    if kind == "share":
        return "sqrt", 0
    if kind == "count":
        return "log", 1
    positive = values[values > 0]
    # Bending days since an event would raise a second hump out of the rarely active.
    if kind in ("flag", "hour", "days", "ratio") or len(positive) == 0:
        return "none", 0
    if (values < 0).mean() > 0.05:
        wide = _skew(np.abs(values)) > 2 * SKEWED
        return ("asinh", float(np.median(np.abs(values[values != 0])))) if wide else ("none", 0)
    if kind == "number" and (_skew(values) < SKEWED or (values < 0).mean() > TAIL):
        return "none", 0
    # The shift keeps zeros next to the small amounts, where a bare logarithm would open a gulf.
    zeros = float((values <= 0).mean())
    return "log", float(np.quantile(positive, min(0.5, zeros))) / (1 if zeros else 10)


def _skew(values: np.ndarray) -> float:
    """Skewness, without the most extreme few."""
    inner = values.clip(*np.quantile(values, [TAIL / 2, 1 - TAIL / 2]))
    return float((((inner - inner.mean()) / (inner.std() or 1)) ** 3).mean())


class Factors(Frozen):
    """A factor model of the scaled features, with a row for each."""

    loadings: list[list[float]]
    noise: list[float]  # the variance that they leave

    def predicted(self, points: np.ndarray) -> np.ndarray:
        """Each cell's conditional mean, given the entity's cells that are not blank."""
        loadings = np.array(self.loadings)
        weights = loadings / np.array(self.noise)[:, None]
        precision = np.tensordot(~np.isnan(points), weights[:, :, None] * loadings[:, None], 1)
        precision += np.eye(loadings.shape[1])
        scores = np.linalg.solve(precision, (np.nan_to_num(points) @ weights)[..., None])
        return np.asarray(scores[..., 0] @ loadings.T)


def fit_factors(covariance: np.ndarray) -> Factors:
    """Probabilistic PCA, but each feature keeps its own variance. With few features it is exact."""
    spreads, axes = np.linalg.eigh(covariance)
    rest = max(1, len(spreads) - FACTORS)
    loadings = axes[:, rest:] * np.sqrt((spreads[rest:] - spreads[:rest].mean()).clip(0))
    loadings = loadings if loadings.size else np.zeros((len(spreads), 1))
    noise = covariance.diagonal() - (loadings**2).sum(axis=1)
    return Factors(loadings=loadings.round(6).tolist(), noise=noise.round(6).tolist())


class Preprocessor(Frozen):
    """Scaled features, and how to fill their gaps."""

    scalers: Annotated[list[Scaler], stored_as("tamings")]
    # The features' covariance: a gap is filled with what the entity's other features predict.
    # The median would put the entity between two segments, where a third would seem to be.
    covariance: list[list[float]]
    factors: Factors | None = None  # of that covariance. Up to format 2 there were none

    @property
    def features(self) -> list[str]:
        return [scaler.feature for scaler in self.scalers]

    def including(self, scalers: list[Scaler]) -> "Preprocessor":
        """With more features, which have no say in how the others' gaps are filled."""
        added = [scaler for scaler in scalers if scaler.feature not in self.features]
        covariance = block_diag(self.covariance, np.eye(len(added))).tolist()
        factors = self.factors and Factors(
            loadings=self.factors.loadings + [[0] * len(self.factors.loadings[0])] * len(added),
            noise=self.factors.noise + [1] * len(added),
        )
        return Preprocessor(scalers=self.scalers + added, covariance=covariance, factors=factors)

    def points(self, table: pd.DataFrame, only: Iterable[str] | None = None) -> np.ndarray:
        points = self.filled(scale(self.scalers, table))
        return points if only is None else points[:, [self.features.index(name) for name in only]]

    def filled(self, points: np.ndarray) -> np.ndarray:
        gaps = np.isnan(points)
        rows = np.flatnonzero(gaps.any(axis=1))
        guesses = (
            self.factors.predicted(points[rows]) if self.factors else self._swept(points[rows])
        )
        points = points.copy()
        points[rows] = np.where(gaps[rows], guesses, points[rows])
        return points

    def _swept(self, points: np.ndarray) -> np.ndarray:
        gaps, points = np.isnan(points), np.nan_to_num(points)
        precision = np.linalg.inv(np.array(self.covariance))
        for _ in range(SWEEPS):
            for column in np.flatnonzero(gaps.any(axis=0)):
                where = gaps[:, column]
                points[where, column] -= (
                    points[where] @ precision[column] / precision[column, column]
                )
        return points

    def extreme(self, table: pd.DataFrame, only: Collection[str] | None = None) -> np.ndarray:
        """Which entities lie far outside the rest on any feature."""
        own = [scaler for scaler in self.scalers if only is None or scaler.feature in only]
        return np.any([scaler.extreme(table) for scaler in own], axis=0)


def scale(scalers: list[Scaler], table: pd.DataFrame) -> np.ndarray:
    """The scaled features, with their gaps."""
    return np.column_stack([t.apply(table[t.feature].to_numpy(dtype=float)) for t in scalers])


def fit_preprocessor(scalers: list[Scaler], table: pd.DataFrame) -> Preprocessor:
    points = scale(scalers, table)
    present = (~np.isnan(points)).astype(float)
    points = np.nan_to_num(points)
    pairwise = points.T @ points / np.maximum(present.T @ present, 1)
    spreads, axes = np.linalg.eigh(pairwise)
    covariance = (axes * (spreads.clip(0) + 0.05)) @ axes.T  # pairwise estimates need not be valid
    covariance = covariance.round(6)
    return Preprocessor(
        scalers=scalers, covariance=covariance.tolist(), factors=fit_factors(covariance)
    )
