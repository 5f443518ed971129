"""A mixture of Dirichlet-multinomials. With one draw a question, it is latent class analysis.

Members of a class share their chances only roughly: each block has one concentration, which says
how roughly. Without it, people's own quirks would pass for classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import entr, gammaln, softmax

EXACT = 1e6  # the concentration at which members do not differ at all
PSEUDO_COUNT = 1.0  # for each block and class, spread as everyone's counts are
STEPS, TRIAL_STEPS, TOLERANCE = 150, 10, 1e-5
STARTS = 4


class Counts:
    """Each entity's counts, for the levels of several blocks side by side."""

    def __init__(self, blocks: Sequence[np.ndarray]) -> None:
        self.blocks, self.x = blocks, np.hstack(blocks)
        self.block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self.same_block = (self.block_of[:, None] == self.block_of).astype(float)
        self.trials = np.column_stack([block.sum(axis=1) for block in blocks])
        self.repeated = np.flatnonzero(self.trials.max(axis=0, initial=0) > 1.001)
        totals = self.x.sum(axis=0) + 0.5
        self.usual = totals / (totals @ self.same_block)
        # Few pairs of a level and a count are distinct, and each needs its gamma function once.
        rows, levels = np.nonzero(self.x)
        seen, values = pd.factorize(self.x[rows, levels].round(1), sort=True)
        which, pairs = pd.factorize(levels * len(values) + seen, sort=True)
        self._levels, self._counts = pairs // len(values), values[pairs % len(values)]
        self._has = sparse.csr_array((np.ones(len(rows)), (rows, which)), (len(self.x), len(pairs)))
        self._drawn = np.column_stack([block.round(1).sum(axis=1) for block in blocks])

    def __len__(self) -> int:
        return len(self.x)

    def of(self, rows: np.ndarray) -> "Counts":
        return Counts([block[rows] for block in self.blocks])

    def log_likelihoods(self, chances: np.ndarray, concentrations: np.ndarray) -> np.ndarray:
        """Of each entity under each row of `chances`, less a constant of the entity's own."""
        alphas = (chances * concentrations[self.block_of]).T[self._levels]
        by_level = self._has @ (gammaln(alphas + self._counts[:, None]) - gammaln(alphas))
        in_all = gammaln(concentrations + self._drawn) - gammaln(concentrations)
        return by_level - in_all.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Classes:
    weights: np.ndarray
    chances: np.ndarray  # a row for each class
    concentrations: np.ndarray  # one for each block

    @property
    def k(self) -> int:
        return len(self.weights)

    def joint(self, counts: Counts) -> np.ndarray:
        return counts.log_likelihoods(self.chances, self.concentrations) + np.log(self.weights)

    def posterior(self, counts: Counts) -> np.ndarray:
        return softmax(self.joint(counts), axis=1)

    def cost(self, counts: Counts, weight: float = 1) -> float:
        """What the model costs to describe, less what it explains. The lowest is the best.

        For events this is the BIC. With one answer to each question the BIC finds too few classes,
        so it is AIC3 there, plus the entropy of the members, which bars classes that blur.
        In the BIC, each entity counts for `weight`.
        """
        free = self.k * ((counts.x.sum(axis=0) > 0).sum() - len(counts.blocks) + 1)
        members, scores = _normalised(self.joint(counts))
        if len(counts.repeated):
            return float(free * np.log(len(counts)) - 2 * weight * scores.sum())
        return float(3 * free - 2 * scores.sum() + 2 * entr(members).sum())


def _normalised(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    top = joint.max(axis=1, keepdims=True)
    relative = np.exp(joint - top)
    total = relative.sum(axis=1, keepdims=True)
    return relative / total, top + np.log(total)


def _climb(
    x: np.ndarray, counts: Counts, members: np.ndarray, steps: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """EM for plain multinomials. Return the mean log-likelihood, the members and the chances."""
    score = -np.inf
    for _ in range(steps):
        totals = members.T @ x + PSEUDO_COUNT * counts.usual
        chances = totals / (totals @ counts.same_block)
        weights = (members.sum(axis=0) + 1) / (len(x) + members.shape[1])
        members, scores = _normalised(x @ np.log(chances).T + np.log(weights))
        score, before = float(scores.mean()), score
        if score - before < TOLERANCE:
            break
    return score, members, chances


def _discounted(counts: Counts, concentrations: np.ndarray) -> np.ndarray:
    """Draws that are alike say less, so they count for what independent ones would say."""
    return counts.x * ((1 + concentrations) / (counts.trials + concentrations))[:, counts.block_of]


def settle(counts: Counts, members: np.ndarray, concentrations: np.ndarray) -> Classes:
    """The classes that EM reaches from these members."""
    _, members, chances = _climb(_discounted(counts, concentrations), counts, members, STEPS)
    weights = (members.sum(axis=0) + 1) / (len(counts) + members.shape[1])
    return _concentrated(Classes(weights, chances, concentrations), counts, members)


def fit_classes(
    counts: Counts,
    k: int,
    concentrations: np.ndarray,
    rng: np.random.Generator,
    coarser: Classes | None = None,
) -> Classes:
    """The best of a few starts: from random entities, and by splitting the classes of `coarser`."""
    x, starts = _discounted(counts, concentrations), []
    for _ in range(STARTS if k > 1 else 1):
        seeds = x[rng.choice(len(x), (k, 3))].sum(axis=1) + 3 * counts.usual
        starts.append(softmax(x @ np.log(seeds / (seeds @ counts.same_block)).T, axis=1))
    if coarser:
        members, largest = coarser.posterior(counts), np.argsort(-coarser.weights)
        for first in range(min(STARTS, 2 * coarser.k - k + 1)):
            split = largest[first : first + k - coarser.k]
            sides = np.column_stack(
                [_halved(counts, members[:, n], coarser.chances[n], x) for n in split]
            )
            halves = members[:, split] * sides, members[:, split] * ~sides
            starts.append(np.hstack([np.delete(members, split, axis=1), *halves]))
    trials = (_climb(x, counts, start, TRIAL_STEPS) for start in starts)
    return settle(counts, max(trials, key=lambda trial: trial[0])[1], concentrations)


def _halved(counts: Counts, members: np.ndarray, chances: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Which entities lie on one side of the direction in which a class varies most."""
    residuals = (x - (x @ counts.same_block) * chances) / np.sqrt(chances + 0.01)
    return residuals @ np.linalg.eigh((residuals.T * members) @ residuals)[1][:, -1] > 0


def _concentrated(classes: Classes, counts: Counts, members: np.ndarray) -> Classes:
    concentrations = classes.concentrations.copy()
    for block in counts.repeated.tolist():
        own, chances = Counts([counts.blocks[block]]), classes.chances[:, counts.block_of == block]

        def misfit(log: float, own: Counts = own, chances: np.ndarray = chances) -> float:
            return -float((members * own.log_likelihoods(chances, np.exp([log]))).sum())

        best = minimize_scalar(misfit, bounds=(-2, 8), options={"xatol": 0.1})
        concentrations[block] = np.exp(best.x)
    return replace(classes, concentrations=concentrations)


def class_ladder(
    counts: Counts, most: int, smallest: int, weight: float, seed: int
) -> dict[float, Classes]:
    """Ever more classes, by their cost, until two fits in a row have not lowered it."""
    rng = np.random.default_rng(seed)
    fit = fit_classes(counts, 1, np.full(len(counts.blocks), EXACT), rng)
    fits, misses = {fit.cost(counts, weight): fit}, 0
    for k in (k for k in (*range(2, 11), 12, 15, 20) if k <= most):
        fit, lowest = fit_classes(counts, k, fit.concentrations, rng, fit), min(fits)
        if fit.weights.min() * len(counts) >= smallest:
            fits[fit.cost(counts, weight)] = fit
        misses = 0 if min(fits) < lowest else misses + 1
        if misses == 2:
            break
    return fits
