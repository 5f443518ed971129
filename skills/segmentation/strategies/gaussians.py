"""Gaussian mixtures, for a table whose groups are long, tilted or close together."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

from segmentry.skills.segmentation.models.discriminant import renumbered
from segmentry.skills.segmentation.models.gaussians import COMPONENTS, Whitened
from segmentry.skills.segmentation.problem import Candidate, Declined, Division, Problem, Task
from segmentry.skills.segmentation.strategies.algorithms import Clusterer


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.task is not Task.EXPLORE or "gmm" not in problem.algorithms:
        raise Declined("They are for a table with no purpose, where gmm is allowed.")
    values = problem.sample.unscaled[:, problem.focus]
    if np.median([len(np.unique(column[~np.isnan(column)])) for column in values.T]) <= 2:
        raise Declined("Most of the columns are a yes or a no.")
    yield Candidate("gmm", _likeliest)
    yield from (Candidate("gmm", partial(_of_size, k=k), k) for k in sorted({2, *problem.ks}))


def _likeliest(problem: Problem) -> Division | None:
    """The mixture with the best ICL, which is the BIC and a price for groups that blur."""
    data, fits = problem.cached(_ladder)

    def icl(fit: GaussianMixture) -> float:
        blur = -2 * np.log(fit.predict_proba(data.points).max(axis=1)).sum()
        return float(fit.bic(data.points) + blur)

    def smallest(fit: GaussianMixture) -> int:
        return int(np.bincount(fit.predict(data.points), minlength=fit.n_components).min())

    best = min((fit for fit in fits if smallest(fit) >= problem.smallest), key=icl, default=None)
    return best and Division(data.model(best), "gmm", "they are the likeliest Gaussians")


def _of_size(problem: Problem, k: int) -> Division | None:
    data, fits = problem.cached(_ladder)
    fit = next((fit for fit in fits if fit.n_components == k), None)
    return fit and Division(data.model(fit), "gmm", "a cut of a continuum")


def _ladder(problem: Problem) -> tuple[Whitened, list[GaussianMixture]]:
    """Ever more Gaussians, with a shared shape and with their own, until the BIC twice gets worse.

    K-means starts them. In a few columns it also looks among the whitened points, and along their
    flattest direction, where long groups lie side by side.
    """
    data = Whitened(problem.pooled, problem.focus)
    white = data.points - data.points.mean(axis=0)
    flattest = np.linalg.eigh((white.T * (white**2).sum(axis=1)) @ white)[1][:, :1]
    spaces = [problem.pooled.jittered[:, problem.focus], white, white @ flattest]
    spaces = spaces if len(problem.focus) <= COMPONENTS else spaces[:1]
    starters, fits, costs = [Clusterer(points, problem.seed, 1) for points in spaces], [], []
    for k in range(1, min(max(problem.ks), 10, len(white) // problem.smallest) + 1):
        tried = (data.fit(each.labels("kmeans", k), "tied") for each in starters[: 3 * k - 2])
        tied = max(tried, key=lambda fit: fit.lower_bound_)
        fits += [tied, data.fit(renumbered(tied.predict(data.points)), "full")]
        costs.append(min(fit.bic(data.points) for fit in fits[-2:]))
        if len(costs) - np.argmin(costs) > 2:
            break
    return data, fits
