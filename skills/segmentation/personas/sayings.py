"""All that can be said of most of a segment's members, the most telling first."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.statistics import COURSE, Priority
from segmentry.skills.segmentation.personas.attributes import attribute_phrase, mostly_phrase
from segmentry.skills.segmentation.personas.behaviour import behaviour_phrase, is_behaviour
from segmentry.skills.segmentation.personas.grades import COMPARED, Standing, standing_of
from segmentry.skills.segmentation.personas.phrases import Activity, Lead, NamePart
from segmentry.skills.segmentation.personas.profiles import Profile
from segmentry.skills.segmentation.personas.subjects import GRAMMAR, FeatureNames
from segmentry.skills.segmentation.personas.traits import family_of
from segmentry.skills.words import singular, words

WORTH_SAYING = 0.4
# Whoever bears out the first bears out the others.
_WEAKER = {
    Activity.ONE_TIME: (Activity.OCCASIONAL, Activity.LESS_FREQUENT),
    Activity.OCCASIONAL: (Activity.LESS_FREQUENT,),
    Activity.MORE_FREQUENT: (Activity.REPEAT,),
    Activity.LAPSED: (Activity.QUIET,),
    Activity.NEW: (Activity.NEWER,),
}
_LINKS = frozenset({"with", "who", "and", "or", "not", "no"})
_UNINFORMATIVE = ("unknown", "other", "missing", "n/a", "na", "?")
# Beside the first of each pair, the second goes without saying, or cannot be meant.
_IMPLIED: set[tuple[Activity | None, ...]] = {
    *product(
        (Activity.FREQUENT, Activity.VERY_FREQUENT, Activity.HIGH_VOLUME),
        (Activity.RECENT, Activity.LONG_STANDING),
    ),
    (Activity.NEW, Activity.RECENT),
    *product((Activity.LAPSED, Activity.QUIET), (Activity.LONG_STANDING, Activity.MODERATE)),
}


@dataclass(frozen=True)
class Saying:
    phrase: NamePart
    standing: Standing
    family: str
    stems: frozenset[str]
    weight: float

    @property
    def strength(self) -> float:
        """How far it sets the segment apart. A column that only describes has no claim to lead."""
        standing = self.standing
        leads = standing.feature.view and not standing.only_beside
        return abs(standing.contrast.effect) if leads else 0

    def repeats(self, other: "Saying") -> bool:
        both = self.phrase.activity, other.phrase.activity
        return (
            self.family == other.family
            or self.phrase.slot == other.phrase.slot == "head"
            or not _IMPLIED.isdisjoint([both, both[::-1]])
            or self.stems <= other.stems
            or other.stems <= self.stems
        )


def _without_needless_denials(sayings: list[Saying]) -> list[Saying]:
    """'Not Alberta' misleads where most are in British Columbia."""
    levels = [s for s in sayings if s.standing.feature.statistic == "is_level"]
    told = {s.family for s in levels if s.standing.side == "high"}
    denials = [s for s in levels if s.standing.side == "low" and s.family in told]
    return [saying for saying in sayings if not any(saying is denial for denial in denials)]


class Speaker:
    def __init__(self, plan: Plan, forming: Collection[str]) -> None:
        self.plan, self.forming, self.feature_names = plan, set(forming), FeatureNames(plan)
        # Windows, and statistics that never form segments, repeat the rest in many more words.
        self.told = [
            f
            for f in plan.features
            if f.row.view and f.row.priority != Priority.NEVER and not f.window
            if f.view or not plan.roles.has_own_clock
        ]

    def siblings(self, segment: int, profiles: Mapping[int, Profile]) -> list[Profile]:
        """The other segments, the nearest first."""
        own = profiles[segment].contrasts

        def distance(other: Profile) -> float:
            shared = sorted(self.forming & own.keys() & other.contrasts.keys())
            return sum((own[n].percentile - other.contrasts[n].percentile) ** 2 for n in shared)

        return sorted((p for other, p in profiles.items() if other != segment), key=distance)

    def clauses(self, segment: int, profiles: Mapping[int, Profile], name: str) -> list[str]:
        """What to say of a segment in sentences: first, what its name says."""
        sayings = self.sayings(profiles[segment], self.siblings(segment, profiles))
        # A sentence says "than others", and has no room for "than its nearest sibling".
        sayings = [
            s
            for s in sayings
            if s.phrase.clause and (s.standing.feature.kind == "flag" or not s.standing.only_beside)
        ]
        named = [
            s for s in sayings if {*words(f"{s.phrase.lead} {s.phrase.text}")} <= {*words(name)}
        ]
        kept: list[Saying] = []
        for saying in [*named, *(s for s in sayings if s.weight >= WORTH_SAYING)]:
            if not any(saying.repeats(other) for other in kept):
                kept.append(saying)
        return [saying.phrase.clause for saying in kept]

    def unsupported(self, segment: int, profiles: Mapping[int, Profile], name: str) -> list[str]:
        """The words of a name by rule that are not, or no longer, true of most members."""
        said, true = words(name), {*words(self.plan.roles.noun), *_LINKS}
        for saying in self.sayings(profiles[segment], self.siblings(segment, profiles)):
            for wording in self._wordings(saying):
                if {*words(wording)} - _LINKS <= {*said}:
                    true |= {*words(wording)}
        return [] if said[:1] == ["mixed"] else [word for word in said if word not in true]

    def _wordings(self, saying: Saying) -> Iterator[str]:
        """Its own, and the milder ones that follow from it."""
        standing, own = saying.standing, saying.phrase
        milder = (replace(standing, grade=grade) for grade in range(COMPARED, standing.grade))
        for phrase in filter(None, [own, *map(self._phrase, milder)]):
            yield f"{phrase.lead} {phrase.text}"
            yield from _WEAKER.get(phrase.activity, ()) if phrase.activity else ()
        if standing.feature.kind in ("share", "flag") and standing.side == "high":
            yield from (f"{word} {own.text}" for word in ("favouring", "leaning", "mostly"))
        elif standing.feature.kind == "share" and standing.side == "low":
            yield from (f"{word} on {own.text}" for word in ("light", "lighter"))

    def sayings(self, profile: Profile, siblings: list[Profile]) -> list[Saying]:
        """Some are true only beside the nearest of the `siblings`."""
        found = []
        for feature in self.told:
            if contrast := profile.contrasts.get(feature.name):
                beside = siblings[0].contrasts.get(feature.name) if siblings else None
                standing = standing_of(feature, contrast, profile.pct_total, beside)
                if standing and (phrase := self._phrase(standing) or self._mostly(standing)):
                    found.append(self._saying(phrase, standing))
        found = _without_needless_denials(found)
        said = {saying.phrase.activity for saying in found}
        implied = {second for first, second in _IMPLIED if first in said}
        found = [
            replace(s, weight=s.weight / 3) if s.phrase.activity in implied else s for s in found
        ]
        if {Activity.NEW, Activity.NEWER, Activity.ONE_TIME, Activity.OCCASIONAL} & said:
            # One or two visits, or a late start, make no trend.
            found = [s for s in found if self.plan.topic(s.standing.feature) != "trend"]
        return sorted(found, key=lambda saying: -saying.weight)

    def _phrase(self, standing: Standing) -> NamePart | None:
        if is_behaviour(standing, self.plan):
            return behaviour_phrase(standing, self.plan, self.feature_names)
        return attribute_phrase(standing, self.feature_names)

    def _mostly(self, standing: Standing) -> NamePart | None:
        feature = standing.feature
        many = feature.statistic == "is_level" and len(self.feature_names.levels(feature)) > 2
        majority = many and standing.side == "high" and standing.contrast.value > 0.5
        return mostly_phrase(feature, self.feature_names) if majority else None

    def _saying(self, phrase: NamePart, standing: Standing) -> Saying:
        feature, contrast = standing.feature, standing.contrast
        family, topic = family_of(feature, self.plan), self.plan.topic(feature)
        if feature.statistic == "is_level":
            family = f"column:{feature.column}"
        elif topic in ("basket", "ticket", "basket size"):
            family = "basket"
        stems = frozenset(map(singular, set(words(phrase.text)) - GRAMMAR))
        weight = 0.6 * contrast.exclusivity if standing.side == "middle" else abs(contrast.effect)
        weight += 0.25 * (feature.name in self.forming) - 0.3 * (not feature.view)
        weight += 0.15 * (feature.row.priority - 1) - 0.2 * (standing.grade == COMPARED)
        # What they do beats what they do not, and a word beats an initial.
        lacks = standing.side == "low" and (feature.row.per_level or feature.kind == "flag")
        weight -= 0.15 * lacks + 0.3 * (len(phrase.text) < 3)
        # A level is more concrete than a figure, and a count of lines says less than one of visits.
        weight += 0.3 * (feature.view == COURSE)
        weight += 0.15 * (feature.statistic == "is_level" and not lacks) - 0.3 * (topic == "volume")
        weight -= 0.35 * (self.feature_names.words(feature).lower() in _UNINFORMATIVE)
        weight -= 0.35 * (
            phrase.lead in (Lead.NOT, Lead.MOSTLY) and len(self.feature_names.levels(feature)) > 2
        )
        if standing.only_beside and feature.kind != "flag":
            weight /= 10  # worth a place only where nothing else parts the two
        return Saying(phrase, standing, family, stems or frozenset([phrase.text]), weight)
