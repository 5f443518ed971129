"""Are two classes two groups, or two stretches of one smooth scale?

A mixture cuts a scale into classes as readily as it finds groups. So each pair is replaced by a
whole line of classes that runs through both, and the entities' density along that line is
estimated. This sees through the noise of short histories, which fills every valley in the shares.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from segmentry.skills.segmentation.mixtures.latent import EXACT, Classes, Counts

LINE = np.linspace(-0.75, 1.75, 21)  # the two classes lie at 0 and 1
LUMPS, VALLEY = 3, 7  # smooth scales of tastes seldom reach these ratios
NEIGHBOURS = 3
TESTED = 2_000


@dataclass(frozen=True)
class PairTest:
    """Two log-likelihood ratios."""

    lumps: float  # of the two classes, over one Gaussian along their line
    valley: float  # of any density along the line, over the best that has one peak


def pair_tests(classes: Classes, counts: Counts) -> dict[tuple[int, int], PairTest]:
    """Of each pair of near neighbours. Classes that no one is torn between need no test."""
    posterior = classes.posterior(counts)
    torn = posterior.T @ posterior * (1 - np.eye(classes.k))
    nearest = np.argsort(-torn, axis=1)[:, :NEIGHBOURS]
    found = {}
    for a, b in combinations(range(classes.k), 2):
        if torn[a, b] > 0.5 and (b in nearest[a] or a in nearest[b]):
            rows = np.flatnonzero(posterior[:, [a, b]].sum(axis=1) > 0.002)[:TESTED]
            found[a, b] = _pair_test(classes, counts.of(rows), [a, b])
    return found


def linked(k: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """Number the sets of classes that chains of these pairs join."""
    links = np.zeros((k, k))
    for pair in pairs:
        links[pair] = 1
    return connected_components(links, directed=False)[1]


def _pair_test(classes: Classes, counts: Counts, pair: list[int]) -> PairTest:
    line = np.exp(np.column_stack([1 - LINE, LINE]) @ np.log(classes.chances[pair]))
    line /= line @ counts.same_block
    joint = classes.joint(counts)
    fitted = logsumexp(joint, axis=1, keepdims=True)
    elsewhere = np.exp(np.delete(joint, pair, axis=1) - fitted).sum(axis=1, keepdims=True)
    gaussian, free, peaked = [], [], []
    # A scale may account for some of the spread that the classes put down to quirks.
    for looser in (1, 4) if len(counts.repeated) else (1,):
        along = counts.log_likelihoods(line, np.minimum(classes.concentrations * looser, EXACT))
        ratios = np.exp((along - fitted).clip(max=30)) * classes.weights[pair].sum() + elsewhere
        ratios += 1e-12
        gaussian.append(np.log(ratios @ _GAUSSIANS).sum(axis=0).max())
        free.append(_likeliest(ratios))
        peaked += [_likeliest(ratios @ flats) for flats in _PEAKED]
    return PairTest(-float(max(gaussian)), max(free) - max(peaked))


def _densities(columns: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([column / column.sum() for column in columns])


_GAUSSIANS = _densities(
    [
        np.exp(-(((LINE - centre) / spread) ** 2) / 2)
        for centre, spread in product(np.linspace(0, 1, 21), np.geomspace(0.15, 1, 16))
    ]
)
# Every density with one peak is a mixture of flat stretches that start at the peak.
_PEAKED = [
    _densities([(min(end, peak) <= LINE) & (max(end, peak) >= LINE) for end in LINE])
    for peak in (0, 0.375, 0.625, 1)
]


def _likeliest(likelihoods: np.ndarray) -> float:
    """The log-likelihood of the best mixture of the columns, by Newton's steps."""

    def score(weights: np.ndarray) -> float:
        return float(np.log(likelihoods @ weights).sum())

    n, width = likelihoods.shape
    weights = np.full(width, 1 / width)
    best = score(weights)
    for _ in range(12):
        slopes = likelihoods / (likelihoods @ weights)[:, None]
        curvature = slopes.T @ slopes
        root = np.linalg.cholesky(curvature + 1e-6 * np.trace(curvature) / width * np.eye(width))
        target = nnls(root.T, np.linalg.solve(root, 2 * slopes.sum(axis=0) - n))[0]
        way = target / max(target.sum(), 1e-12) - weights
        weights = max((weights + step * way for step in (1, 0.5, 0.1, 0)), key=score)
        best, before = score(weights), best
        if best - before < 0.02:
            break
    return best
