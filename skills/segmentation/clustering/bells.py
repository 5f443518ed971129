"""The strategy for a few numbers: a Gaussian mixture, for long, tilted, close groups."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.clustering.algorithms import Proposer
from segmentry.skills.segmentation.clustering.assigner import ROOT, Step
from segmentry.skills.segmentation.clustering.cuts import JUDGED_ROWS, Cut
from segmentry.skills.segmentation.clustering.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem

BELLS = "bells"
MAX_WIDTH = 8  # in more features real groups are no bells, and a mixture fits their shapes instead
MAX_BELLS = 10
SHAPES = ("tied", "full")
FLOOR = 0.01  # on the variances, or a bell shrinks onto a heap of equal values


@dataclass(frozen=True)
class Whitened:
    points: np.ndarray
    whitening: np.ndarray

    def starts(self, k: int, rows: np.ndarray | slice, seed: int) -> list[np.ndarray]:
        """K-means among the points, among the whitened ones, and along their flattest direction."""
        white = (self.points[rows] - self.points[rows].mean(axis=0)) @ self.whitening
        flattest = np.linalg.eigh((white.T * (white**2).sum(axis=1)) @ white)[1][:, :1]
        spaces = (self.points[rows], white, white @ flattest)
        return [Proposer(points, seed, 1).propose("kmeans", k) for points in spaces]

    def fit(
        self, starts: list[np.ndarray], shape: str, rows: np.ndarray | slice
    ) -> GaussianMixture:
        fits = (_settled(self.points[rows] @ self.whitening, start, shape) for start in starts)
        return max(fits, key=lambda fit: fit.lower_bound_)


def bells(problem: Problem) -> Iterator[Candidate]:
    """The mixture with the best ICL, which is the BIC and a price for groups that blur."""
    suits = not (problem.is_log or problem.is_survey or problem.has_purpose)
    if not (suits and "gmm" in problem.algorithms and problem.allows(BELLS)):
        return
    cloud = problem.cloud
    focus = problem.focus[[cloud.table[cloud.names[n]].nunique() > 2 for n in problem.focus]]
    if 2 * len(focus) <= len(problem.focus):  # yes and no make no bell
        return
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(cloud.smooth[:, focus].T)))
    data = Whitened(cloud.smooth[:JUDGED_ROWS, focus], axes / np.sqrt(spreads.clip(1e-9)))
    points = data.points @ data.whitening
    fits = [
        fit
        for fit in _fits(problem, data)
        if np.bincount(fit.predict(points), minlength=fit.n_components).min()
        >= problem.search.smallest
    ]
    best = min(fits, key=lambda fit: _icl(fit, points), default=None)
    if best is None or best.n_components == 1:
        return
    k, width = best.means_.shape
    if k not in (problem.goal.counts or [k]):  # bells that the data does not ask for wander
        return
    shapes = np.broadcast_to(best.precisions_cholesky_, (k, width, width))
    rule = Step(
        parent=ROOT,
        features=[cloud.names[column] for column in focus],
        projection=(cloud.weights[focus, None] * data.whitening).tolist(),
        prototypes=best.means_.tolist(),
        owners=list(range(k)),
        bias=(-2 * (np.log(best.weights_) + np.linalg.slogdet(shapes)[1])).tolist(),
        variance=1,
        shapes=shapes.tolist(),
    )

    def refit(rows: np.ndarray, seed: int) -> np.ndarray:
        return data.fit(data.starts(k, rows, seed), best.covariance_type, rows).predict(
            points[rows]
        )

    division = replace(
        problem.division(Cut(best.predict(points), "gmm"), "they are the likeliest bells"),
        refit=refit,
        rule=rule.but(reach=np.quantile(rule.squares(points).min(axis=1), 0.99)),
    )
    basis = Basis.BORDERS if problem.earlier else Basis.LIKELY
    yield Candidate(division, "gmm", basis, conclusive=True, mixture=BELLS)


def _fits(problem: Problem, data: Whitened) -> Iterator[GaussianMixture]:
    """Last time's bells, moved with the data; or ever more, until the BIC has twice got worse."""
    everyone, points = slice(None), data.points @ data.whitening
    if problem.earlier:
        first = problem.earlier.steps[0]
        alone = problem.earlier.but(steps=[first], segments={part: part for part in first.parts})
        start = renumbered(alone.assign(problem.cloud.table[: len(points)]).part.to_numpy())
        yield from (data.fit([start], shape, everyone) for shape in SHAPES)
    elif points.shape[1] <= MAX_WIDTH:
        most = min(MAX_BELLS, len(points) // problem.search.smallest)
        costs: dict[str, list[float]] = {shape: [] for shape in SHAPES}
        for k in range(1, most + 1):
            starts = data.starts(k, everyone, problem.seed) if costs else []
            for shape, bics in list(costs.items()):
                yield (fit := data.fit(starts, shape, everyone))
                bics.append(fit.bic(points))
                if len(bics) - np.argmin(bics) > 2:
                    del costs[shape]


def _settled(points: np.ndarray, start: np.ndarray, shape: str) -> GaussianMixture:
    centres, (n, width) = centres_of(points, start), points.shape
    offsets = points - centres[start]
    precision = np.linalg.inv(offsets.T @ offsets / n + FLOOR * np.eye(width))
    mixture = GaussianMixture(
        len(centres),
        covariance_type=shape,
        reg_covar=FLOOR,
        max_iter=60,
        weights_init=np.bincount(start) / n,
        means_init=centres,
        precisions_init=precision if shape == "tied" else np.array([precision] * len(centres)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return mixture.fit(points)


def _icl(fit: GaussianMixture, points: np.ndarray) -> float:
    return float(fit.bic(points) - 2 * np.log(fit.predict_proba(points).max(axis=1)).sum())
