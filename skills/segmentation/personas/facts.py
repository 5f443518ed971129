"""All that is known of the segments, against which a model's claims are held."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from segmentry.skills.reading.disclosure import MIN_HOLDERS, rounded
from segmentry.skills.segmentation.features.plan import Feature, Plan
from segmentry.skills.segmentation.features.statistics import Priority
from segmentry.skills.segmentation.features.weighting import representative
from segmentry.skills.segmentation.personas.claims import Claim, Draft, Says
from segmentry.skills.segmentation.personas.grades import LEANING, standing_of
from segmentry.skills.segmentation.personas.measures import SegmentMeasure
from segmentry.skills.segmentation.personas.persona import Writer
from segmentry.skills.segmentation.personas.profiles import Profile, is_year
from segmentry.skills.segmentation.personas.topics import is_about
from segmentry.skills.segmentation.personas.traits import telling_features
from segmentry.skills.words import percent, words

SIZE, WORTH = "size of the segment", "share of all value"
TELLING, SHOWN, LISTED = 12, 40, 300  # features: for each segment; and in the list of them all
ROUGHLY = 0.8  # of a figure that is said in words
MANY_WRITERS = 1 / 3  # of a segment's members: then it is about what they write
NEARLY = 0.95  # of a share of the members that is said in words, short of all
_UNITS = {"share": "share, 0 to 1", "flag": "yes or no", "days": "days", "hour": "hour of the day"}
_RANKS: tuple[Says, ...] = ("highest", "lowest", "high", "low", "higher", "lower", "middle")
_UP, _DOWN = _RANKS[0:6:2], _RANKS[1:6:2]


def is_shareable(feature: Feature, table: pd.DataFrame) -> bool:
    """The name of a rare level's feature would tell a model of a few entities."""
    return not feature.level or (table[feature.name].fillna(0) != 0).sum() >= MIN_HOLDERS


@dataclass(frozen=True)
class Fact:
    """One feature, or one outcome, in one segment."""

    typical: float
    overall: float
    ranks: frozenset[Says]

    @property
    def in_words(self) -> str:
        return ", ".join(rank for rank in _RANKS[:-1] if rank in self.ranks) or "middle"

    def bears_out(self, claim: Claim) -> bool:
        figure, value = claim.figure, self.typical
        if claim.says in _RANKS or figure is None:
            return claim.says in self.ranks
        if claim.says == "times":
            if self.overall <= 0:
                return False
            ratio = value / self.overall
            return ratio >= ROUGHLY * figure if figure >= 1 else ratio <= figure / ROUGHLY
        return {
            "at_least": value >= figure,
            "at_most": value <= figure,
            "about": abs(value - figure) <= (1 - ROUGHLY) * abs(figure),
        }[claim.says]

    def denies(self, claim: Claim) -> bool:
        opposite = _DOWN if claim.says in _UP else _UP if claim.says in _DOWN else ()
        return not self.ranks.isdisjoint(opposite)


def _is_enough(share: float, said: float) -> bool:
    return share >= (said if said in (0.5, 1) else NEARLY * said)  # 'most' and 'all' are exact


def _ranks(lean: int, of_most: bool, own: Any, others: Sequence[Any]) -> frozenset[Says]:
    """`lean` is 1 if a segment lies above the others, -1 if below, and else 0."""
    if not lean:
        return frozenset(["middle"])
    extreme, plain, compared = _UP if lean > 0 else _DOWN
    is_extreme = all(own >= other if lean > 0 else own <= other for other in others)
    held = {compared: True, plain: of_most, extreme: is_extreme}
    return frozenset(rank for rank, holds in held.items() if holds)


@dataclass
class Facts:
    writer: Writer
    outcomes: Mapping[str, SegmentMeasure] = field(default_factory=dict)  # by their descriptions

    @property
    def plan(self) -> Plan:
        return self.writer.plan

    @cached_property
    def features(self) -> list[Feature]:
        profiled = {name for own in self.writer.profiles.values() for name in own.contrasts}
        own = (f for f in self.plan.features if f.name in profiled)
        return [f for f in own if is_shareable(f, self.writer.features)]

    def listed(self) -> dict[str, str]:
        """What each piece of evidence is, with no figure. Those that are shown come first."""
        shown = {name for segment in self.writer.profiles for name in self._shown(segment)}
        features = sorted(self.features, key=lambda f: (f.name not in shown, bool(f.window)))
        listed = {SIZE: "its share of everyone (0 to 1)"}
        if any(own.value_share is not None for own in self.writer.profiles.values()):
            listed[WORTH] = f"its share of the total of {self.plan.roles.value_name} (0 to 1)"
        for name, measure in self.outcomes.items():
            listed[name] = "an outcome" + " (share of members, 0 to 1)" * measure.is_share
        for feature in sorted(features[:LISTED], key=self.features.index):
            steps = "; ".join(f"{at:g} is {said}" for at, said in feature.steps.items())
            unit = steps or feature.unit or _UNITS.get(feature.kind)
            listed[feature.name] = feature.label + (f" ({unit})" if unit else "")
        return listed

    def _shown(self, segment: int) -> list[str]:
        """The most telling features, and then the strongest of each column: a purpose may be about
        any of them."""
        profile, allowed = self.writer.profiles[segment], {f.name for f in self.features}
        telling = telling_features(profile, self.plan, self.writer.forming, TELLING)
        by_column: dict[tuple[str, str | None], list[Feature]] = {}
        for feature in self.features:
            if feature.name in profile.contrasts and feature.row.priority != Priority.NEVER:
                own = by_column.setdefault((feature.source, feature.column or feature.name), [])
                own += [] if feature.window else [feature]

        def effect(feature: Feature) -> float:
            own = profile.contrasts[feature.name].effect
            return own if feature.level else abs(own)  # what they do, before what they do not

        best = [sorted(own, key=effect, reverse=True) for own in by_column.values()]
        firsts, seconds = (
            sorted((own[place] for own in best if own[place:]), key=effect, reverse=True)
            for place in (0, 1)
        )
        names = dict.fromkeys(f.name for f in (*telling, *firsts, *seconds) if f.name in allowed)
        return list(names)[:SHOWN]

    def of_segment(self, segment: int) -> dict[str, dict[str, Any]]:
        """What a model may see: rounded figures, and the claims that would hold."""
        told = {}
        total = [self.plan.total.name] if self.plan.total else []
        for name in (SIZE, WORTH, *self.outcomes, *total, *self._shown(segment)):
            if fact := self.fact(name, segment):
                feature = self.plan.by_name.get(name)
                spread = 10 if feature and is_year(feature, fact.typical) else None
                told[name] = {
                    "typical": rounded(fact.typical, spread),
                    "everyone": rounded(fact.overall, spread),
                    "is": fact.in_words,
                }
                if feature and feature.kind != "flag" and not fact.typical:
                    told[name]["mean"] = rounded(self.writer.profiles[segment].feature_means[name])
        return told

    def fact(self, name: str, segment: int) -> Fact | None:
        profiles = self.writer.profiles
        if name in self.outcomes:
            estimates, overall = self.outcomes[name].by_segment, self.outcomes[name].overall.rate
            if (own := estimates.get(segment)) is None or own.n < MIN_HOLDERS:
                return None
            lean = (own.low > overall) - (own.high < overall)
            rates = [other.rate for other in estimates.values()]
            return Fact(own.rate, overall, _ranks(lean, True, own.rate, rates))
        if name in (SIZE, WORTH):
            shares = {
                n: p.pct_total if name == SIZE else p.value_share for n, p in profiles.items()
            }
            if (share := shares[segment]) is None:
                return None
            due = 1 / len(shares) if name == SIZE else profiles[segment].pct_total
            others = [other or 0 for other in shares.values()]
            ranks = _ranks((share > due) - (share < due), True, share, others)
            ends: dict[Says, float] = {"highest": max(others), "lowest": min(others)}
            return Fact(share, due, ranks | {rank for rank, end in ends.items() if end == share})
        known = name in profiles[segment].contrasts
        return self._of_feature(self.plan.by_name[name], profiles[segment]) if known else None

    def _of_feature(self, feature: Feature, profile: Profile) -> Fact:
        name, contrast = feature.name, profile.contrasts[feature.name]

        def level(own: Profile) -> tuple[float, ...]:
            mean, median = own.feature_means[name], own.contrasts[name].median
            return (mean,) if feature.kind == "flag" else (median, mean)

        standing = standing_of(feature, contrast, profile.pct_total)
        of_most = bool(standing and standing.side != "middle" and standing.holds)
        effect, gap = contrast.effect, contrast.value - contrast.overall
        lean = (effect > 0) - (effect < 0) if abs(effect) >= LEANING and effect * gap > 0 else 0
        others = [level(own) for own in self.writer.profiles.values() if name in own.contrasts]
        ranks = _ranks(lean, of_most, level(profile), others)
        ranks |= {"middle"} if contrast.direction is None else set()
        if standing and standing.side == "middle":
            ranks |= {"middle"}
        if feature.kind == "flag":
            return Fact(contrast.value, contrast.overall, ranks)
        return Fact(contrast.median, self._medians[name], ranks)

    @cached_property
    def _medians(self) -> dict[str, float]:
        weights = self.plan.weights(self.writer.features)
        table = self.writer.features
        drawn = table if weights is None else table.iloc[representative(weights, len(weights))]
        return drawn.median().to_dict()

    def objection(self, draft: Draft, text: str) -> str | None:
        """Why one of a draft's texts cannot be published, or None if the data bears it out."""
        claims = (draft.claims or {}).get(text)
        if {*re.findall(r"\d+", text)} - self._own_figures:
            return "it states a figure, and only code supplies those"
        if claims is None:
            return "its claims could not be read"
        if not claims and text != draft.action:
            return "it says nothing that can be checked"
        cited = draft.cites.get(text, [])
        return next(filter(None, (self._against(c, draft.segment, cited) for c in claims)), None)

    @cached_property
    def _own_figures(self) -> set[str]:
        """Those in the data's own names and levels."""
        named = (
            f"{f.column} {f.level} {self.plan.roles.dictionary.column(f.column).meaning}"
            for f in self.features
        )
        marks = (word.word for topic in self.writer.topics.values() for word in topic.words)
        return {word for text in (*named, *marks) for word in words(text)}

    def _against(self, claim: Claim, segment: int, cited: Sequence[str]) -> str | None:
        if claim.says == "writes":
            return self._unwritten(claim, segment)
        facts = {name: fact for name in claim.evidence if (fact := self.fact(name, segment))}
        if not facts:
            return f"nothing in the data can show {claim.quote!r}"
        # The writer's own evidence counts where the reader finds it apt, if no other denies it.
        meant = [name for name in facts if name in cited] or [next(iter(facts))]
        denying = [name for name, fact in facts.items() if fact.denies(claim)]
        if not denying and claim.members and (own := [n for n in meant if n in self.plan.by_name]):
            share = max(self._share_meeting(claim, name, facts[name], segment) for name in own)
            enough = _is_enough(share, claim.members)
            return None if enough else f"{claim.quote!r} is true of only {percent(share)} of them"
        if not denying and any(facts[name].bears_out(claim) for name in meant):
            return None
        fact = facts[name := (denying or meant)[0]]
        return (
            f"{claim.quote!r} is not borne out: {name} is typically {rounded(fact.typical):g}, "
            f"and {rounded(fact.overall):g} for everyone; it is only {fact.in_words}"
        )

    def _share_meeting(self, claim: Claim, name: str, fact: Fact, segment: int) -> float:
        """Of the members, taken one by one. A rank must hold for the segment too."""
        members = self.writer.features[self.writer.segments == segment]
        values, is_flag = members[name], self.plan.by_name[name].kind == "flag"
        if claim.says in _RANKS and not (is_flag or fact.bears_out(claim)):
            return 0
        if claim.says in _UP or claim.says in _DOWN:
            met = (
                values > fact.overall
                if claim.says in _UP
                else (values < fact.overall) | (values == 0)
            )
        else:
            met = values.map(lambda value: replace(fact, typical=value).bears_out(claim))
        return float(np.average(met.astype(float), weights=self.plan.weights(members)))

    def _unwritten(self, claim: Claim, segment: int) -> str | None:
        writer = self.writer
        if writer.corpus is None or not claim.evidence:
            return f"nothing in the data can show {claim.quote!r}"
        members = writer.features.index[writer.segments == segment]
        share, topic = (
            writer.corpus.share_using(claim.evidence, members),
            writer.topics.get(segment),
        )
        marks = topic and any(is_about(word, topic) for word in claim.evidence)
        if _is_enough(share, claim.members) if claim.members else share >= MANY_WRITERS or marks:
            return None
        return f"only {percent(share)} of them write of {claim.quote!r}"

    def refusals(self, draft: Draft) -> Iterator[tuple[str, str]]:
        return ((text, why) for text in draft.texts if (why := self.objection(draft, text)))
