"""The strategy for a few numbers: a Gaussian mixture, for long, tilted, close groups."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.clustering.algorithms import Proposer
from segmentry.skills.segmentation.clustering.cuts import JUDGED_ROWS, Cut
from segmentry.skills.segmentation.clustering.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem

BELLS = "bells"
MAX_WIDTH = (
    8  # in more features real groups are no bells, and a mixture spends itself on their shapes
)
MAX_BELLS = 10
SHAPES = ("tied", "full")


def bells(problem: Problem) -> Iterator[Candidate]:
    """The mixture with the best ICL, which is the BIC and a price for groups that blur."""
    points = problem.cloud.smooth[:JUDGED_ROWS, problem.focus]
    suits = not (problem.is_log or problem.is_survey or problem.has_purpose)
    if not (suits and "gmm" in problem.algorithms and problem.allows(BELLS)):
        return
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    whitened = points @ axes / np.sqrt(spreads.clip(1e-9))

    def fitted(k: int, shape: str, rows: np.ndarray | slice, seed: int) -> GaussianMixture:
        starts = (Proposer(own[rows], seed, 2).propose("kmeans", k) for own in (points, whitened))
        fits = (_settled(whitened[rows], start, shape) for start in starts)
        return max(fits, key=lambda fit: fit.lower_bound_)

    fits: dict[float, GaussianMixture] = {}
    if problem.earlier:
        first = problem.earlier.steps[0]
        alone = problem.earlier.but(steps=[first], segments={part: part for part in first.parts})
        start = alone.assign(problem.cloud.table[:JUDGED_ROWS]).part.to_numpy()
        for shape in SHAPES:
            fit = _settled(whitened, renumbered(start), shape)
            fits[_icl(fit, whitened)] = fit
    elif points.shape[1] <= MAX_WIDTH:
        most = min(MAX_BELLS, len(points) // problem.search.smallest)
        for shape in SHAPES:
            costs: list[float] = []
            for k in [k for k in problem.goal.counts or range(1, most + 1) if k <= most]:
                fit = fitted(k, shape, slice(None), problem.seed)
                if np.bincount(fit.predict(whitened)).min() >= problem.search.smallest:
                    fits[_icl(fit, whitened)] = fit
                costs.append(fit.bic(whitened))
                if len(costs) - np.argmin(costs) > 2:
                    break
    best = fits[min(fits)] if fits else None
    if best is None or (labels := renumbered(best.predict(whitened))).max() == 0:
        return
    division = replace(
        problem.division(Cut(labels, "gmm"), "they are the likeliest bells"),
        refit=lambda rows, seed: fitted(
            best.n_components, best.covariance_type, rows, seed
        ).predict(whitened[rows]),
    )
    yield Candidate(
        division, "gmm", Basis.BORDERS if problem.earlier else Basis.LIKELY, mixture=BELLS
    )


def _settled(points: np.ndarray, start: np.ndarray, shape: str) -> GaussianMixture:
    centres = centres_of(points, start)
    # The floor on the variances keeps a bell from shrinking onto a heap of equal values.
    mixture = GaussianMixture(
        len(centres),
        covariance_type=shape,
        reg_covar=0.01,
        max_iter=60,
        means_init=centres,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return mixture.fit(points)


def _icl(fit: GaussianMixture, points: np.ndarray) -> float:
    return float(fit.bic(points) - 2 * np.log(fit.predict_proba(points).max(axis=1)).sum())
