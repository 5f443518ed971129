"""Traits: statements about a segment whose direction and numbers come from its profile."""

from collections.abc import Collection
from typing import Literal

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.statistics import LEVEL, Priority
from segmentry.skills.segmentation.personas.profiles import Contrast, Profile, is_year
from segmentry.skills.words import figure, percent, sentence_case, singular

MAX_TRAITS = 5
# Topics of which a persona takes one, so that it does not say one thing twice.
_FAMILIES = {
    "frequency": ("volume",),
    "recency": ("trend", "growth"),
    "spend": ("basket", "ticket"),
    "hour": ("morning", "afternoon", "evening", "night"),
    "weekend": tuple("monday tuesday wednesday thursday friday saturday sunday".split()),
}
_FAMILY = {topic: family for family, topics in _FAMILIES.items() for topic in topics}


class Trait(Frozen):
    feature: str
    direction: Literal["high", "low", "middle"]
    value: float
    overall: float
    text: str


def family_of(feature: Feature, plan: Plan) -> str:
    if feature.statistic == "is_level":
        # A column's levels repeat one another, as does "no internet" in every column that has it.
        lacking = feature.label.startswith("no ")
        return feature.label.partition(" (")[0] if lacking else f"column:{feature.column}"
    topic = plan.topic(feature)
    return _FAMILY.get(topic, topic)


def shown(feature: Feature, value: float) -> str:
    """A feature's value as a reader would write it."""
    if feature.kind in ("share", "flag"):
        return percent(value)
    if feature.kind == "hour":
        minutes = round(value * 60) % 1440
        return f"{minutes // 60:02}:{minutes % 60:02}"
    if steps := feature.steps:
        return steps[min(steps, key=lambda step: abs(step - value))]
    if is_year(feature, value):
        return f"{value:.0f}"
    return f"{figure(value)} {feature.unit}".strip()


def trait_of(feature: Feature, contrast: Contrast, noun: str) -> Trait:
    value, overall = shown(feature, contrast.value), shown(feature, contrast.overall)
    worded = bool(feature.steps)
    if value == overall and contrast.value != contrast.overall and worded:
        value, overall = (
            f"{value} ({figure(at)} of {max(feature.steps):g})"
            for at in (contrast.value, contrast.overall)
        )
    elif (
        value == overall
        and contrast.value != contrast.overall
        and feature.kind in ("share", "flag")
    ):
        value, overall = f"{contrast.value:.1%}", f"{contrast.overall:.1%}"
    elif value == overall and contrast.value != contrast.overall:
        value, overall = f"{contrast.value:.7g}", f"{contrast.overall:.7g}"
    everyone = f"the {'typical' if contrast.by_median else 'average'} {singular(noun)}"
    has_zero = contrast.overall > 0 and not feature.is_relative
    times = contrast.value / contrast.overall if has_zero else 0
    label = sentence_case(feature.label)
    if feature.kind == "flag":
        text = f"{label}: {value} of them, against {overall} of all {noun}"
    elif times >= 1.5 and not worded and feature.kind not in ("hour", "share", "ratio"):
        multiple = f"{times:.1f}" if times < 10 else f"{times:,.0f}"
        text = f"{label}: {multiple} times {everyone} ({value} against {overall})"
    else:
        text = f"{label}: {value}, against {overall} for {everyone}"
    return Trait(
        feature=feature.name,
        direction=contrast.direction or "middle",
        value=contrast.value,
        overall=contrast.overall,
        text=text,
    )


def telling_features(
    profile: Profile, plan: Plan, forming: Collection[str], most: int = MAX_TRAITS
) -> list[Feature]:
    """The strongest feature of each topic. Those that formed the segments, and plain ones, lead."""
    by_name = plan.by_name

    def interest(name: str) -> float:
        feature, effect = by_name[name], profile.contrasts[name].effect
        absence = effect < 0 and feature.row.topic == LEVEL  # what they do beats what they do not
        ease = feature.row.priority - bool(feature.window and feature.row.priority)
        return abs(effect) + 0.2 * (name in forming) + 0.15 * ease - 0.2 * absence

    chosen: dict[str, Feature] = {}
    for name in sorted(profile.strongest(), key=lambda name: -interest(name)):
        feature = by_name[name]
        if feature.row.priority == Priority.NEVER:
            continue
        # The last weeks' counts, totals and shares all say the same thing.
        chosen.setdefault("lately" if feature.window else family_of(feature, plan), feature)
    return list(chosen.values())[:most]


def traits_of(profile: Profile, plan: Plan, forming: Collection[str]) -> list[Trait]:
    """A segment in the middle of everything is described by the ranges that are its own."""
    features = telling_features(profile, plan, forming)
    own = [plan.by_name[name] for name in forming if name in profile.contrasts]
    for feature in sorted(own, key=lambda feature: -profile.contrasts[feature.name].exclusivity):
        topics = {plan.topic(chosen) for chosen in features}
        if len(features) < 3 and not feature.window and plan.topic(feature) not in topics:
            features.append(feature)
    return [trait_of(f, profile.contrasts[f.name], plan.roles.noun) for f in features]


def confidence_of(profile: Profile, forming: Collection[str]) -> int:
    """From 1 to 10: how well the best of the features that formed a segment picks it out."""
    contrasts = [profile.contrasts[name] for name in forming if name in profile.contrasts]
    best = max((max(abs(c.effect), c.exclusivity) for c in contrasts), default=0)
    return max(1, round(10 * best))
