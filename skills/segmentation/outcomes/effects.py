"""What a treatment did, from a comparison of randomised groups."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from segmentry.skills.frozen import Frozen

CONFIDENCE = 0.95
FOLDS = 5
ENOUGH_CASES = 10  # in each group, of a yes and of a no; or of an amount other than the usual
POWER = 0.8


class Effect(Frozen):
    """The treated group's mean less the control group's, with its 95% interval."""

    effect: float
    low: float
    high: float
    n_treated: int
    n_control: int
    treated: float  # the plain means
    control: float
    too_few: bool  # cases, for the interval to be relied on

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2 / float(stats.norm.ppf((1 + CONFIDENCE) / 2))

    @property
    def is_clear(self) -> bool:
        return not (self.too_few or self.low <= 0 <= self.high)


class Gain(Frozen):
    gain: float
    low: float
    high: float


def residuals(y: np.ndarray, known: np.ndarray, seed: int = 0) -> np.ndarray:
    """The outcome, less what was to be expected from what was `known` beforehand.

    Each entity's expectation is learnt from others, and with no regard to their groups. So a
    difference between groups is as unbiased as the plain one, and has less noise.
    """
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold, cross_val_predict

    if not known.shape[1] or len(y) < 10 * FOLDS:
        return np.asarray(y - y.mean())
    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    left = y - cross_val_predict(RidgeCV(np.logspace(0, 5, 6)), known, y, cv=folds)
    return np.asarray(left if left.var() < y.var() else y - y.mean())


def effect_of(
    y: np.ndarray, left: np.ndarray, treated: np.ndarray, control: np.ndarray, yes_no: bool
) -> Effect | None:
    """Welch's interval on what is `left` of the outcome. None with under two in either group."""
    groups = treated, control
    sizes = np.array([own.sum() for own in groups])
    if sizes.min() < 2:
        return None
    # Half a yes and half a no more, so that a group with no case does not seem certain.
    squares = np.array([left[own].var() * own.sum() + 0.5 * yes_no for own in groups])
    variances = squares / (sizes - 1) / sizes
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum() if variances.any() else 1
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(variances.sum())
    effect = left[treated].mean() - left[control].mean()
    cases = (own.sum() - np.unique(y[own], return_counts=True)[1].max() for own in groups)
    figures = effect, effect - reach, effect + reach, y[treated].mean(), y[control].mean()
    names = "effect", "low", "high", "treated", "control"
    return Effect(
        **{name: float(f"{own:.6g}") for name, own in zip(names, figures, strict=True)},
        n_treated=sizes[0],
        n_control=sizes[1],
        too_few=max(cases) < ENOUGH_CASES or sizes.min() < ENOUGH_CASES,
    )


def heterogeneity(effects: Sequence[Effect]) -> float:
    """The p-value of Cochran's Q, that these separate groups' effects are all the same."""
    usable = [own for own in effects if own.error > 0 and not own.too_few]
    if len(usable) < 2:
        return 1
    values, weights = np.array([(own.effect, own.error**-2) for own in usable]).T
    q = (weights * (values - np.average(values, weights=weights)) ** 2).sum()
    return float(stats.chi2.sf(q, len(usable) - 1))


def detectable(spread: float, treated: int, control: int) -> float:
    """The smallest effect that groups of these sizes would show four times in five."""
    reach = stats.norm.ppf((1 + CONFIDENCE) / 2) + stats.norm.ppf(POWER)
    return float(reach * spread * np.sqrt(1 / treated + 1 / control))
