"""What a deck says of a run: the answer first, and for each persona what sets it apart."""

from dataclasses import dataclass

import numpy as np

from segmentry.skills.segmentation.features.wording import value_noun
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
from segmentry.skills.segmentation.personas.traits import Trait, shown
from segmentry.skills.segmentation.report import outcomes
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.storage.files import read_json
from segmentry.skills.words import percent, sentence_case

MARKERS = 5
CONCENTRATED = 1.25  # times its share of the entities: such a share of the value is the news


@dataclass(frozen=True)
class Marker:
    """Something that is true of a share of the members, and of a share of the others."""

    label: str
    own: float
    others: float


def value_shares(run: StoredRun) -> dict[int, float]:
    profiles = read_json(run.folder / "cluster_profiles.json")
    shares = {int(n): profile["value_share"] for n, profile in profiles.items()}
    return {} if None in shares.values() else shares


def range_of(run: StoredRun, measure: SegmentMeasure) -> str:
    """It claims a difference only where the two intervals do not overlap."""
    ranked = sorted(measure.by_segment.items(), key=lambda each: each[1].rate)
    (lowest, low), (highest, high), label = ranked[0], ranked[-1], sentence_case(measure.label)
    outcome, uplift = run.summary.outcome, run.summary.uplift
    by_chance = measure.is_difference and uplift and not uplift.differs
    if (
        low.high >= high.low
        or by_chance
        or (measure is outcome and outcome and not outcome.related)
    ):
        return f"{label}: the segments do not clearly differ"
    return (
        f"{label}: {outcomes.shown(measure, high.rate)} in “{run.personas[highest].name}”, and "
        f"{outcomes.shown(measure, low.rate)} in “{run.personas[lowest].name}”"
    )


def sizes(run: StoredRun) -> str:
    result, personas, shares = run.summary, run.personas, value_shares(run)
    if shares:
        top = max(shares, key=lambda n: shares[n] - personas[n].pct_total)
        if shares[top] >= CONCENTRATED * personas[top].pct_total:
            return (
                f"“{personas[top].name}” are {percent(personas[top].pct_total)} of the "
                f"{result.entities} and {percent(shares[top])} of all {value_noun(run.plan.roles)}"
            )
    largest = max(personas.values(), key=lambda persona: persona.pct_total)
    divide = "fall into" if result.structure == "natural" else "can be cut into"
    return (
        f"The {result.entities} {divide} {len(personas)} segments. The largest is "
        f"“{largest.name}”, with {percent(largest.pct_total)}"
    )


def markers(run: StoredRun, segment: int) -> list[Marker]:
    """Its words, or its traits, each as a share: one chart holds them, whatever their units."""
    persona = run.personas[segment]
    members = run.segments_of(run.held.index)[run.held.index].to_numpy() == segment
    words = [Marker(f"Wrote “{w.word}”", w.writers / w.of, w.others) for w in persona.words]
    traits = [*filter(None, (_marker(run, trait, members) for trait in persona.evidence))]
    return (words + traits if run.assigner.required else traits + words)[:MARKERS]


def _marker(run: StoredRun, trait: Trait, members: np.ndarray) -> Marker | None:
    feature, values = run.plan.by_name[trait.feature], run.held[trait.feature].to_numpy()
    known, weights = ~np.isnan(values), run.plan.weights(run.held)
    label, middle = sentence_case(feature.label), float(np.nanmedian(values))
    if feature.kind == "flag":
        met = values == 1
    elif trait.direction == "middle":
        low, high = np.nanquantile(values[members], [0.1, 0.9], method="nearest")
        met = (values >= low) & (values <= high)
        label += f": {shown(feature, low)} to {shown(feature, high)}"
    else:
        middle = min(feature.steps or [middle], key=lambda step: abs(step - middle))
        sign = 1 if trait.direction == "high" else -1
        beyond, at_least = sign * values > sign * middle, sign * values >= sign * middle
        met = max(beyond, at_least, key=lambda own: own[members].mean() - own[~members].mean())
        is_none = not (feature.steps or values[met].any())
        label += ": none" if is_none else f": {_bound(run, trait, middle, met is beyond)}"
    weights = known * (1.0 if weights is None else weights)
    if not (weights[members].any() and weights[~members].any()):
        return None
    own, others = (np.average(met[rows], weights=weights[rows]) for rows in (members, ~members))
    return Marker(label, float(own), float(others))


def _bound(run: StoredRun, trait: Trait, middle: float, strictly: bool) -> str:
    feature, high = run.plan.by_name[trait.feature], trait.direction == "high"
    if feature.steps:
        sign = 1 if high else -1
        steps = [
            f"“{said}”" for n, said in feature.steps.items() if sign * (n - middle) >= strictly
        ]
        return " or ".join(steps) if len(steps) <= 2 else f"{steps[0]} to {steps[-1]}"
    if strictly:
        return f"{'over' if high else 'under'} {shown(feature, middle)}"
    return f"at {'least' if high else 'most'} {shown(feature, middle)}"
