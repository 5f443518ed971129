"""Name segments by rule, with their siblings in view."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.planner import is_money
from segmentry.skills.segmentation.personas.profiles import Contrast, Profile
from segmentry.skills.segmentation.personas.traits import family_of, telling_features
from segmentry.skills.words import sentence_case, spoken, words

# Where a phrase stands in a name: "Frequent | weekend | wine | big spenders | with low income".
Slot = Literal["state", "habit", "taste", "head", "tail"]
# A topic's adjectives, for high and low.
ADJECTIVES: dict[str, tuple[Slot, str | None, str | None]] = {
    "recency": ("state", "lapsed", "recently active"),
    "tenure": ("state", "long-standing", "new"),
    "trend": ("state", "fading", "growing"),
    "irregularity": ("state", "irregular", "steady"),
    "frequency": ("state", "frequent", "occasional"),
    "volume": ("habit", "high-volume", "low-volume"),
    "weekend": ("habit", "weekend", "weekday"),
    "hour": ("habit", "late", "early"),
}
_ORDINALS = "second third fourth fifth sixth seventh eighth ninth tenth".split()
EXTREME = 0.88  # the percentile from which "big" becomes "top"
MAX_PHRASES = 4


@dataclass(frozen=True)
class Phrase:
    slot: Slot
    text: str
    family: str


def name_key(name: str) -> str:
    """Names that differ only in case, spacing, punctuation or word order are one name."""
    return " ".join(sorted(words(name.casefold()))) or name


def name_segments(
    profiles: Mapping[int, Profile], plan: Plan, forming: Collection[str], fixed: Mapping[int, str]
) -> dict[int, str]:
    """`fixed` names stay as they are, and no other segment gets one of them."""
    free = [segment for segment in profiles if segment not in fixed]
    phrases = {segment: _phrases(profiles[segment], plan, forming) for segment in free}
    length = {segment: _first_length(phrases[segment]) for segment in free}
    for _ in range(MAX_PHRASES):
        names = {s: _compose(phrases[s][: length[s]], plan.roles.noun) for s in free}
        uses = Counter(map(name_key, [*names.values(), *fixed.values()]))
        for segment in free:
            length[segment] += uses[name_key(names[segment])] > 1 and length[segment] < MAX_PHRASES
    taken = {name_key(name) for name in fixed.values()}
    for segment in free:
        twins = [
            s for s in profiles if name_key((names | dict(fixed))[s]) == name_key(names[segment])
        ]
        if name_key(names[segment]) in taken:
            names[segment] = _told_apart(names[segment], segment, twins, profiles, plan, taken)
        taken.add(name_key(names[segment]))
    return {segment: fixed.get(segment) or names[segment] for segment in profiles}


def _first_length(phrases: list[Phrase]) -> int:
    """Three short words read well; three clauses do not."""
    return 3 if all(phrase.slot != "tail" for phrase in phrases[:3]) else 2


def _phrases(profile: Profile, plan: Plan, forming: Collection[str]) -> list[Phrase]:
    telling = [
        feature
        for feature in telling_features(profile, plan, forming, most=50)
        if feature.name in forming
        or (feature.view and abs(profile.contrasts[feature.name].effect) > 0.5)
    ]
    strongest = max((abs(profile.contrasts[f.name].effect) for f in telling), default=0)
    found: dict[str, Phrase] = {}
    for feature in telling:
        contrast = profile.contrasts[feature.name]
        if abs(contrast.effect) >= 0.4 * strongest and (phrase := _phrase(feature, contrast, plan)):
            found.setdefault(phrase.family, phrase)
    own = [name for name in forming if name in profile.contrasts]
    for name in sorted(own, key=lambda name: -profile.contrasts[name].exclusivity)[:3]:
        feature, contrast = plan.by_name[name], profile.contrasts[name]
        middling = contrast.direction is None and 0.3 <= contrast.percentile <= 0.7
        if middling and (contrast.exclusivity > 0.4 or not found) and feature.kind != "flag":
            phrase = _middle_phrase(feature, plan)
            has_state = any(other.slot == "state" for other in found.values())
            if {"tail": len(found) < 2, "state": not has_state}.get(phrase.slot, True):
                found.setdefault(phrase.family, phrase)
    if "frequent" in found.get("frequency", Phrase("state", "", "")).text:
        # Of the frequent it goes without saying that they were here lately, and long ago.
        found = {
            f: p for f, p in found.items() if p.text not in ("recently active", "long-standing")
        }
    return list(found.values())


def _family(feature: Feature, plan: Plan) -> str:
    """A name also takes only one level of a column."""
    family = family_of(feature, plan)
    return f"column:{feature.column}" if family.startswith("level:") else family


def _subject(feature: Feature) -> str:
    label = re.sub(r"\s*\(.*?\)", "", feature.label).strip() or feature.label
    return (
        re.sub(r"^(typical|average) | per \w+$", "", label) if feature.kind == "amount" else label
    )


def _middle_phrase(feature: Feature, plan: Plan) -> Phrase:
    topic, family = plan.topic(feature), _family(feature, plan)
    if topic == "spend" and is_money(plan.roles):
        return Phrase("head", "mid-level spenders", family)
    if family == "frequency":
        return Phrase("state", "moderately active", family)
    return Phrase("tail", f"mid-range {_subject(feature)}", family)


def _phrase(feature: Feature, contrast: Contrast, plan: Plan) -> Phrase | None:
    topic, family, high = plan.topic(feature), _family(feature, plan), contrast.effect > 0
    extreme = max(contrast.percentile, 1 - contrast.percentile) >= EXTREME
    money, level = is_money(plan.roles), (feature.level or "")[:30]
    level = level.lower() if level.isupper() and len(level) > 3 else level
    if topic == "frequency" and not high and feature.window is None and contrast.value <= 1:
        return Phrase("state", "one-time", family)
    if topic == "frequency" and high and extreme:
        return Phrase("state", "very frequent", family)
    if topic == "recency" and high and contrast.value < plan.horizon / 4:
        return Phrase("state", "quiet", family)  # longer away than most, but hardly gone
    if topic in ("frequency", "spend", "volume") and feature.window and not high:
        return None  # a quiet last month says less than the time since the last visit
    if topic in ADJECTIVES:
        slot, *adjectives = ADJECTIVES[topic]
        return Phrase(slot, adjective, family) if (adjective := adjectives[not high]) else None
    if topic == "spend" and money:
        size = ("top" if extreme else "big") if high else "light"
        return Phrase("head", f"{size} spenders", family)
    if topic == "ticket" and money:
        return Phrase("habit", "big-ticket" if high else "small-ticket", family)
    if feature.statistic in ("day_part", "weekday"):
        return Phrase("habit", level, family) if high and contrast.value >= 0.55 else None
    if feature.statistic in ("pct_count", "pct_sum"):
        if not any(char.isalpha() for char in level) or (len(level) < 4 and not level.islower()):
            level = f"{spoken(feature.column or '')} {level}"
        return Phrase("taste", level, family) if high else None
    if feature.kind == "flag":
        is_yes = feature.statistic == "flag" or level.lower() in ("yes", "true", "y")
        subject = spoken(feature.column or "")
        if is_yes:
            return Phrase("tail", subject if high else f"no {subject}", family)
        return Phrase("tail", f"{subject} {'' if high else 'not '}{level}", family)
    if _subject(feature) == "age":
        return Phrase("state", "older" if high else "younger", family)
    if topic == "growth":
        return None
    return Phrase("tail", f"{'high' if high else 'low'} {_subject(feature)}", family)


def _compose(phrases: list[Phrase], noun: str) -> str:
    def of(slot: Slot) -> list[str]:
        return [phrase.text for phrase in phrases if phrase.slot == slot]

    front = " ".join([*of("state"), *of("habit"), *of("taste")])
    if of("taste") and of("head"):  # "Top spenders on wine", not "Wine top spenders"
        name = " ".join([*of("state"), *of("habit"), *of("head"), "on", " and ".join(of("taste"))])
    elif front or of("head"):
        name = f"{front} {' '.join(of('head')) or noun}".strip()
    else:
        name = ""
    tail = ", ".join(of("tail"))
    name = " with ".join(filter(None, [name, tail])) or f"typical {noun}"
    # A name that ends in a figure reads as if it were merely numbered.
    return sentence_case(f"{name} group" if re.search(r"\d\)?$", name) else name)


def _told_apart(
    name: str,
    segment: int,
    twins: list[int],
    profiles: Mapping[int, Profile],
    plan: Plan,
    taken: set[str],
) -> str:
    """Add the feature in which a segment differs most from the largest of its namesakes."""
    own = profiles[segment].contrasts
    other = profiles[next(twin for twin in twins if twin != segment)].contrasts
    gaps = {n: own[n].percentile - other[n].percentile for n in own if n in other}
    endings = [
        f"{_subject(plan.by_name[n])} {'higher' if gaps[n] > 0 else 'lower'}"
        for n in sorted(gaps, key=lambda n: -abs(gaps[n]))
        if gaps[n]
    ]
    endings += [f"{ordinal} kind" for ordinal in _ORDINALS] + [f"kind {segment} of them"]
    return next(new for end in endings if name_key(new := f"{name}, {end}") not in taken)
