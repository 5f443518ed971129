"""What a treatment does in each segment, what is best there, and what choosing so is worth."""

import numpy as np
from scipy import stats

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.outcomes.effects import (
    FOLDS,
    Effect,
    Gain,
    effect_of,
    heterogeneity,
)
from segmentry.skills.segmentation.outcomes.experiment import Experiment, weighted_by_arm

# The p-value below which the effects differ. Segments that were cut for it have passed one test.
DIFFER_AGAIN, DIFFER = 0.05, 0.01


class SegmentEffects(Frozen):
    best: str  # an arm, or the control
    clear: bool  # that treating pays, or that it does not, holds all over the intervals
    effects: dict[str, Effect]  # by arm; one with under two in either group is missing


class Uplift(Frozen):
    treatment: str
    control: str
    outcome: str
    is_share: bool
    randomised: bool  # as far as the data can show
    held_out: bool  # the segments were cut for the effect, on other entities than these
    n: int
    differs: bool
    p: float
    value: float
    cost: float
    overall: dict[str, Effect]
    by_segment: dict[int, SegmentEffects]
    policy: dict[str, Gain]  # of the best actions, for each entity, over giving everyone this arm

    @property
    def actions(self) -> dict[int, str]:
        return {n: own.best for n, own in self.by_segment.items()}


def uplift_of(
    experiment: Experiment,
    rows: slice,
    left: np.ndarray,
    segments: np.ndarray,
    value: float,
    cost: float,
    randomised: bool,
) -> Uplift:
    """On the `rows` that did not choose the borders. `left` and `segments` are theirs."""
    y, arms, names = experiment.outcome.y[rows], experiment.arms[rows], experiment.names
    yes_no = experiment.outcome.yes_no

    def effects(own: np.ndarray) -> dict[str, Effect]:
        found = (
            effect_of(y, left, own & (arms == n), own & (arms == 0), yes_no)
            for n in range(1, len(names))
        )
        return {name: effect for name, effect in zip(names[1:], found, strict=True) if effect}

    def judged(own: dict[str, Effect]) -> SegmentEffects:
        basis = own if differs and own else overall
        worth = {names[0]: 0.0} | {name: value * e.effect - cost for name, e in basis.items()}
        best = max(worth, key=worth.__getitem__)
        telling = [basis[best]] if best in basis else basis.values()
        clear = all((value * e.low > cost) == (value * e.high > cost) for e in telling)
        return SegmentEffects(best=best, clear=clear, effects=own)

    overall = effects(np.full(len(y), True))
    by_segment = {int(n): effects(segments == n) for n in np.unique(segments[segments >= 0])}
    tests = [
        heterogeneity([own[arm] for own in by_segment.values() if arm in own]) for arm in names[1:]
    ]
    p, held_out = min(1, min(tests) * len(tests)), len(y) < len(experiment.arms)
    differs = p < (DIFFER_AGAIN if held_out else DIFFER)
    worth = value * weighted_by_arm(left, arms) - cost * (np.arange(len(names)) > 0)
    return Uplift(
        treatment=experiment.treatment,
        control=names[0],
        outcome=experiment.outcome.label,
        is_share=yes_no,
        randomised=randomised,
        held_out=held_out,
        n=len(y),
        differs=differs,
        p=float(f"{p:.3g}"),
        value=value,
        cost=cost,
        overall=overall,
        by_segment={n: judged(own) for n, own in by_segment.items()},
        policy=_policy(worth, segments, names) if differs else {},
    )


def _policy(worth: np.ndarray, segments: np.ndarray, names: list[str]) -> dict[str, Gain]:
    """What each segment's best action gains for each entity, against giving all of them one arm.

    The action that an entity is credited with was chosen from other entities' results.
    """
    chosen, folds = np.zeros(len(worth), dtype=int), np.arange(len(worth)) % FOLDS
    for n in np.unique(segments):
        for fold in range(FOLDS):
            others = (segments == n) & (folds != fold)
            chosen[(segments == n) & (folds == fold)] = worth[others].sum(axis=0).argmax()
    gains = worth[np.arange(len(worth)), chosen][:, None] - worth
    reaches = stats.norm.ppf(0.975) * stats.sem(gains)
    return {
        name: Gain(gain=round(gain, 6), low=round(gain - reach, 6), high=round(gain + reach, 6))
        for name, gain, reach in zip(names, gains.mean(axis=0), reaches, strict=True)
    }
