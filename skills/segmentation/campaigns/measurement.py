"""A campaign's effect on everyone who was assigned to it, whether or not they were reached."""

import numpy as np
import pandas as pd
from scipy import stats

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.campaigns.audience import CONTACT, FORMAT_VERSION, Campaign
from segmentry.skills.segmentation.campaigns.options import Measuring
from segmentry.skills.segmentation.campaigns.results import Results
from segmentry.skills.segmentation.outcomes.effects import (
    Effect,
    Gain,
    effect_of,
    heterogeneity,
    residuals,
)
from segmentry.skills.words import percent

MEASURE = "measure.json"
BY_CHANCE = 0.01


class Measured(Frozen):
    outcome: str
    is_share: bool
    overall: Effect
    by_segment: dict[int, Effect]  # one with under two in either group is missing
    differs: bool  # between the segments, beyond chance
    narrowed: float  # the share by which what was known beforehand has shortened the interval


class Measurement(Measured):
    """A measurement's measure.json."""

    format_version: int = FORMAT_VERSION
    campaign: str
    entities: str
    personas: dict[int, str]
    period: str
    also: list[Measured]
    missing: dict[str, int]  # by group
    profit: Gain | None
    profit_by_segment: dict[int, Gain]
    warnings: list[str]


def measured(label: str, y: pd.Series, audience: pd.DataFrame, known: np.ndarray) -> Measured:
    """`known` has a row for each one in the audience."""
    rows = y.notna().to_numpy()
    values, segments = y.to_numpy()[rows], audience.segment.to_numpy()[rows]
    treated, yes_no = (
        (audience.group == CONTACT).to_numpy()[rows],
        bool(np.isin(values, (0, 1)).all()),
    )
    before = np.column_stack([known[rows], segments[:, None] == np.unique(segments)])
    left = residuals(values, before) if rows.any() else values
    overall, plain = (effect_of(values, own, treated, ~treated, yes_no) for own in (left, values))
    if overall is None or plain is None:
        raise InputError(
            f"The result is known for {treated.sum():,} who were contacted and "
            f"{(~treated).sum():,} "
            "controls. An effect needs both groups: give the controls' results too, and a "
            "campaign a --holdout."
        )
    effects = {
        int(n): effect_of(
            values, left, treated & (segments == n), ~treated & (segments == n), yes_no
        )
        for n in np.unique(segments)
    }
    by_segment = {n: effect for n, effect in effects.items() if effect}
    return Measured(
        outcome=label,
        is_share=yes_no,
        overall=overall,
        by_segment=by_segment,
        differs=heterogeneity([*by_segment.values()]) < BY_CHANCE,
        narrowed=round(max(0, 1 - overall.error / plain.error), 3) if plain.error else 0,
    )


def measure_campaign(
    campaign: Campaign,
    audience: pd.DataFrame,
    known: np.ndarray,
    results: Results,
    economics: Measuring,
) -> Measurement:
    main, *also = (measured(label, y, audience, known) for label, y in results.outcomes.items())
    unknown = results.outcomes[main.outcome].isna().groupby(audience.group)
    if economics.cost is not None and economics.value is None:
        raise InputError(
            f"A profit needs --value too: what one more of {main.outcome} is worth. For spend, "
            "that is your margin, such as 0.3."
        )

    def profit(effect: Effect, contacted: int) -> Gain:
        value, cost = economics.value or 0, economics.cost or 0
        gain, *ends = (
            round(contacted * (value * own - cost), 2)
            for own in (effect.effect, effect.low, effect.high)
        )
        return Gain(gain=gain, low=min(ends), high=max(ends))

    priced = economics.value is not None
    return Measurement(
        **dict(main),
        campaign=campaign.name,
        entities=campaign.entities,
        personas={n: own.persona for n, own in campaign.by_segment.items()},
        period=results.period,
        also=also,
        missing=unknown.sum().to_dict(),
        profit=profit(main.overall, campaign.n_contact) if priced else None,
        profit_by_segment={
            n: profit(own, campaign.by_segment[n].contact)
            for n, own in main.by_segment.items()
            if priced
        },
        warnings=[*results.warnings, *_imbalance(campaign, unknown.sum(), unknown.size())],
    )


def _imbalance(campaign: Campaign, missing: pd.Series, sizes: pd.Series) -> list[str]:
    """Groups that are not of the sizes that were drawn are no longer alike."""
    warnings, known = [], sizes - missing
    if missing.any():
        shares = [
            f"{n:,} in the {group} group ({percent(n / sizes[group])})"
            for group, n in missing.items()
        ]
        warnings.append(
            f"No result is known for {' and '.join(shares)}. They are left out; if nothing "
            "happened "
            "to them, give --absent zero."
        )
    lost_alike = stats.fisher_exact([missing, known]).pvalue
    as_drawn = stats.binomtest(
        int(known.drop(CONTACT).sum()), int(known.sum()), campaign.holdout
    ).pvalue
    if lost_alike < BY_CHANCE or as_drawn < BY_CHANCE / 10:
        warnings.append(
            f"The groups' sizes are off: {percent(1 - known[CONTACT] / known.sum())} of those "
            "with a "
            f"result are controls, where {percent(campaign.holdout)} were to be. The groups may no "
            "longer be alike, so do not trust the effect. Results must list everyone who was "
            "assigned, whether reached or not."
        )
    return warnings
