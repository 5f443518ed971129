"""Each segment's figures beside everyone's, in the data's own units."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.weighting import effective_size, representative

Direction = Literal["high", "low"]
RANKED_ENTITIES = 20_000
MIN_EFFECT = 0.25  # a member outranks an outsider at least five times in eight
MIN_Z = 2.5
TOP = 8
MOST, NEARLY_ALL = 0.8, 0.9  # of a segment's members
# How far apart two figures must be to matter: in their own units, or as a part of the larger.
_STEP = {"flag": 0.1, "share": 0.1, "ratio": 0.1, "hour": 1.0}
_PART = {"count": 0.2, "amount": 0.2, "days": 0.2, "number": 0.05}


class Bounds(Frozen):
    """What holds for most members. One whose value is blank counts against each."""

    least: float  # most members have at least this
    most: float  # and most have at most this
    at_most: float | None  # nearly all have at most this
    under: float  # the share of all the entities that lie below `least`
    over: float  # and above `most`
    central: float  # the share of members who are in neither the top fifth of all nor the bottom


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
    bounds: Bounds | None = None  # None if too many members are blank


class Profile(Frozen):
    n_entities: int
    pct_total: float
    value_share: float | None  # of all the entities' value
    top_above_average: list[tuple[str, float | None]]
    top_below_average: list[tuple[str, float | None]]
    feature_means: dict[str, float]
    feature_relative: dict[str, float | None]  # the mean over everyone's, if that is positive
    contrasts: dict[str, Contrast]

    def strongest(self) -> list[str]:
        """The features that set the segment apart, strongest first."""
        marked = [name for name, contrast in self.contrasts.items() if contrast.direction]
        return sorted(marked, key=lambda name: -abs(self.contrasts[name].effect))


def is_year(feature: Feature, value: float) -> bool:
    named = "year" in f"{feature.label} {feature.column}".lower()
    return feature.statistic == "attribute" and named and 1900 <= value <= 2100


def far_apart(feature: Feature, one: float, other: float) -> bool:
    """Ranks can part 357 days from 359, which no reader would."""
    gap, larger = abs(one - other), max(abs(one), abs(other))
    if feature.steps or is_year(feature, one):
        return gap >= (0.5 if feature.steps else 2)
    if feature.kind == "share" and gap >= max(0.02, larger / 3):
        return True  # of a small share, half as much again is a lot
    if feature.kind in _STEP:
        return gap >= _STEP[feature.kind]
    part = _PART["days" if feature.statistic == "days_since" else feature.kind]
    return gap > 0 and gap >= max(part * larger, 2 * (feature.kind == "days"))


def profile_segments(
    plan: Plan, features: pd.DataFrame, segments: np.ndarray
) -> dict[int, Profile]:
    """Negative labels are noise: they count among everyone, and get no profile."""
    sizes, certainty = pd.Series(segments).value_counts(), 1.0
    if plan.weight and (weights := plan.weights(features)) is not None:
        drawn = representative(weights, max(len(weights), min(10 * len(weights), RANKED_ENTITIES)))
        # A segment whose members all weigh next to nothing still has a profile.
        rows = np.r_[np.unique(segments, return_index=True)[1], drawn]
        features, segments = features.drop(columns=plan.weight.name).iloc[rows], segments[rows]
        certainty = min(1, effective_size(weights) / min(len(rows), RANKED_ENTITIES)) ** 0.5
    # One block of floats: pandas is many times slower column by column.
    features = pd.DataFrame(features.to_numpy(dtype=float), columns=features.columns)
    grouped = features.groupby(segments)
    means, medians = grouped.mean(), grouped.median()
    overall_mean, overall_median = features.mean().to_dict(), features.median().to_dict()
    sample, sampled = features[:RANKED_ENTITIES], segments[:RANKED_ENTITIES]
    ranks = sample.rank()
    averaged = {f.name for f in plan.features if f.kind in ("share", "flag", "ratio")}
    sums = grouped[plan.total.name].sum() if plan.total and plan.total.name in features else None
    adds_up = sums is not None and (sums >= 0).all() and sums.sum() > 0
    profiles, ordered = {}, np.sort(features.to_numpy(), axis=0)
    for segment in (int(label) for label in means.index if label >= 0):
        measures = _measures(sample, ranks, sampled == segment)
        bounds = _bounds(features[segments == segment].to_numpy(), ordered)
        rest = sample[sampled != segment]
        rest_means, rest_medians = rest.mean().to_dict(), rest.median().to_dict()
        own, own_medians = means.loc[segment].to_dict(), medians.loc[segment].to_dict()
        contrasts = {}
        for name, measured, held in zip(features, measures, bounds, strict=True):
            effect, z, percentile, exclusivity = measured
            value, overall = own_medians[name], overall_median[name]
            by_median = name not in averaged and value != overall
            if not by_median:
                value, overall = own[name], overall_mean[name]
            if np.isnan(value):
                continue
            beyond_chance = z * certainty >= MIN_Z
            marked = abs(effect) >= MIN_EFFECT and beyond_chance and (value - overall) * effect > 0
            # Against the others: a large segment is itself most of everyone.
            others = (rest_medians if by_median else rest_means)[name]
            marked = marked and far_apart(plan.by_name[name], value, others)
            contrasts[name] = Contrast(
                value=_short(value),
                overall=_short(overall),
                by_median=by_median,
                median=_short(own_medians[name]),
                effect=round(effect, 3),
                percentile=round(percentile, 3),
                exclusivity=round(exclusivity, 3),
                direction=("high" if effect > 0 else "low") if marked else None,
                bounds=held,
            )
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
            n_entities=int(sizes[segment]),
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


def recounted(
    profiles: Mapping[int, Profile],
    sizes: Mapping[int, int],
    weights: Mapping[int, float],
    values: Mapping[int, float],
) -> dict[int, Profile]:
    """The profiles of a sample, with everyone's `sizes`, `weights` and `values`."""
    weight, worth = sum(weights.values()), sum(values.values())
    adds_up = worth > 0 and min(values.values()) >= 0
    return {
        segment: profile.but(
            n_entities=sizes[segment],
            pct_total=round(weights[segment] / weight, 4),
            value_share=round(values[segment] / worth, 4)
            if adds_up and profile.value_share is not None
            else None,
        )
        for segment, profile in profiles.items()
    }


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


def _bounds(own: np.ndarray, everyone: np.ndarray) -> list[Bounds | None]:
    """For each column. Those of `everyone` are sorted, which puts blanks last."""
    most, nearly_all = (math.ceil(share * len(own) - 1e-9) for share in (MOST, NEARLY_ALL))
    found: list[Bounds | None] = []
    for values, all_values in zip(np.sort(own, axis=0).T, everyone.T, strict=True):
        known, all_known = (int(np.searchsorted(part, np.nan)) for part in (values, all_values))
        if known < most:
            found.append(None)
            continue
        low, high = values[known - most], values[most - 1]
        edges = all_values[int((1 - MOST) * all_known)], all_values[int(MOST * all_known)]
        central = np.searchsorted(values, edges[1]) - np.searchsorted(values, edges[0], "right")
        found.append(
            Bounds(
                least=_short(low),
                most=_short(high),
                at_most=_short(values[nearly_all - 1]) if known >= nearly_all else None,
                under=round(np.searchsorted(all_values, low) / all_known, 3),
                over=round(1 - np.searchsorted(all_values, high, "right") / all_known, 3),
                central=round(max(central, 0) / len(own), 3),
            )
        )
    return found


def _short(value: float) -> float:
    return float(f"{value:.8g}")
