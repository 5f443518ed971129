"""Each segment's figures beside everyone's, in the data's own units."""

from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Plan

Direction = Literal["high", "low"]
RANKED_ENTITIES = 20_000
MIN_EFFECT = 0.25  # a member outranks an outsider at least five times in eight
MIN_Z = 2.5
TOP = 8


class Contrast(Frozen):
    """One feature in one segment."""

    value: float  # the segment's median, or its mean where medians say nothing
    overall: float  # the same figure for all the entities
    by_median: bool
    median: float
    # Cliff's delta against the other entities, from -1 to 1. Ranks keep one whale from moving it.
    effect: float
    percentile: float  # of the segment's median member among all the entities
    exclusivity: float  # 1 if no outsider lies in the segment's usual range, 0 if as many as chance
    direction: Direction | None  # None unless the difference is sizeable, and beyond chance


class Profile(Frozen):
    n_entities: int
    pct_total: float
    value_share: float | None  # of a log's total value
    top_above_average: list[tuple[str, float | None]]
    top_below_average: list[tuple[str, float | None]]
    feature_means: dict[str, float]
    feature_relative: dict[str, float | None]  # the mean over everyone's, if that is positive
    contrasts: dict[str, Contrast]

    def strongest(self) -> list[str]:
        """The features that set the segment apart, strongest first."""
        marked = [name for name, contrast in self.contrasts.items() if contrast.direction]
        return sorted(marked, key=lambda name: -abs(self.contrasts[name].effect))


def profile_segments(
    plan: Plan, features: pd.DataFrame, segments: np.ndarray
) -> dict[int, Profile]:
    """Negative labels are noise: they count among everyone, and get no profile."""
    grouped = features.groupby(segments)
    means, medians = grouped.mean(), grouped.median()
    overall_mean, overall_median = features.mean(), features.median()
    sample, sampled = features[:RANKED_ENTITIES], segments[:RANKED_ENTITIES]
    ranks = sample.rank()
    averaged = {f.name for f in plan.features if f.kind in ("share", "flag", "ratio")}
    total = plan.find("sum", plan.roles.value_name)
    sums = grouped[total.name].sum() if total else None
    adds_up = sums is not None and (sums >= 0).all() and sums.sum() > 0
    profiles = {}
    for segment in (int(label) for label in means.index if label >= 0):
        measures = _measures(sample, ranks, sampled == segment)
        contrasts = {}
        for name, (effect, z, percentile, exclusivity) in zip(features, measures, strict=True):
            value, overall = medians.at[segment, name], overall_median[name]
            by_median = name not in averaged and value != overall
            if not by_median:
                value, overall = means.at[segment, name], overall_mean[name]
            if np.isnan(value):
                continue
            marked = abs(effect) >= MIN_EFFECT and z >= MIN_Z and (value - overall) * effect > 0
            contrasts[name] = Contrast(
                value=_short(value),
                overall=_short(overall),
                by_median=by_median,
                median=_short(medians.at[segment, name]),
                effect=round(effect, 3),
                percentile=round(percentile, 3),
                exclusivity=round(exclusivity, 3),
                direction=("high" if effect > 0 else "low") if marked else None,
            )
        own = means.loc[segment]
        relative = {
            name: round(own[name] / overall_mean[name], 3) if overall_mean[name] > 1e-9 else None
            for name in contrasts
        }
        order = sorted(contrasts, key=lambda name: -abs(contrasts[name].effect))
        above, below = (
            [
                (name, relative[name])
                for name in order
                if (own[name] - overall_mean[name]) * sign > 0
            ]
            for sign in (1, -1)
        )
        profiles[segment] = Profile(
            n_entities=int((segments == segment).sum()),
            pct_total=round(float((segments == segment).mean()), 4),
            value_share=round(sums[segment] / sums.sum(), 4)
            if sums is not None and adds_up
            else None,
            top_above_average=above[:TOP],
            top_below_average=below[:TOP],
            feature_means={name: _short(own[name]) for name in contrasts},
            feature_relative=relative,
            contrasts=contrasts,
        )
    return profiles


def _measures(sample: pd.DataFrame, ranks: pd.DataFrame, inside: np.ndarray) -> np.ndarray:
    """For each feature: the effect, its z-score, the percentile and the exclusivity."""
    own, rest = sample[inside], sample[~inside]
    n, m = own.count(), rest.count()
    effect = 2 * (ranks[inside].mean() - (n + 1) / 2) / m - 1
    z = effect.abs() / np.sqrt((n + m + 1) / (3 * n * m))
    percentile = (ranks[inside].median() - 0.5) / (n + m)
    low, high = own.quantile([0.1, 0.9]).to_numpy()
    own_within, rest_within = (((part >= low) & (part <= high)).sum() for part in (own, rest))
    exclusivity = (1 - (rest_within / m) / (own_within / n)).clip(lower=0)
    table = pd.concat([effect, z, percentile, exclusivity], axis=1).to_numpy(dtype=float)
    return np.nan_to_num(table, posinf=0, neginf=0)


def _short(value: float) -> float:
    return float(f"{value:.8g}")
