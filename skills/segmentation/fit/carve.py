"""Make the must-haves that no segment bears out, of the entities who meet every word."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.evidence.stability import refitted_stability
from segmentry.skills.segmentation.evidence.verdict import Part, is_natural
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.preprocessing import fit_scalers
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.models.base import ROOT
from segmentry.skills.segmentation.models.carve import Carve, outer_third
from segmentry.skills.segmentation.personas.must_haves import MustHaveReader
from segmentry.skills.segmentation.personas.profiles import RANKED_ENTITIES, profile_segments
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.words import counted, joined

ENOUGH = 30  # members, unless the user asks for more


@dataclass(frozen=True)
class Carved:
    assigner: Assigner  # its segments are not yet numbered
    parts: dict[int, Part]
    warnings: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(set(self.assigner.segments.values()))

    @property
    def naturals(self) -> int:
        segments = self.assigner.segments
        return len({n for part, n in segments.items() if is_natural(part, self.parts)})


def making_room(goal: Goal, places: int) -> Goal:
    """The goal of a search that leaves so many of the requested segments to be carved."""
    return Goal(
        wishes=[
            wish.but(numbers=[k - places for k in wish.numbers if k - places > 1] or wish.numbers)
            if wish.wants == "counts"
            else wish
            for wish in goal.wishes
        ]
    )


@dataclass
class Carver:
    plan: Plan
    features: pd.DataFrame
    entities: int  # in all
    goal: Goal
    usable: Collection[str]  # the features that may form segments
    precedent: Precedent

    def __post_init__(self) -> None:
        self.reader = MustHaveReader(self.plan)

    def carve(self, found: Carved, regardless: Collection[str] = ()) -> Carved:
        """Those in `regardless`, and the previous run's, are carved even if a segment fits."""
        earlier = self.precedent.assigner
        regardless = {*regardless, *(earlier.carves if earlier else ())}
        waiting = [w for w in dict.fromkeys(self.goal.must_haves) if self._understood(w)]
        while waiting:  # one carve can take from a segment what made it fit another must-have
            assigned = found.assigner.assign(self.features)
            profiles = profile_segments(self.plan, self.features, assigned.segment.to_numpy())
            lacking = [
                w for w in waiting if w in regardless or self.reader.best_fit(w, profiles) is None
            ]
            if not lacking:
                break
            waiting.remove(lacking[0])
            made = self._carved(found, lacking[0], assigned)
            if isinstance(made, str):
                warning = f"No segment was made for {lacking[0]!r}: {made}."
                made = replace(found, warnings=[*found.warnings, warning])
            found = made
        return found

    @property
    def first_free(self) -> int:
        """The first number that neither an earlier run's segment nor a rule has had."""
        return max([self.precedent.next_number, *(rule.segment + 1 for rule in self.goal.rules)])

    def numbers(self, assigner: Assigner) -> dict[int, int]:
        """Each group's segment. The same words keep their number, whoever meets them now."""
        groups = assigner.assign(self.features).segment
        numbers = self.precedent.numbers(groups, self.features, self.first_free)
        then = self.precedent.assigner.unruled().asked_for if self.precedent.assigner else {}
        for wanted, group in assigner.asked_for.items():
            if wanted in then:  # a group that has taken its number gets the other one
                numbers = {
                    g: numbers[group] if n == then[wanted] else n for g, n in numbers.items()
                }
                numbers[group] = then[wanted]
        return numbers

    def _understood(self, wanted: str) -> bool:
        claims, unknown = self.reader.read(wanted)
        return bool(claims) and not unknown

    def _carved(self, found: Carved, wanted: str, assigned: pd.DataFrame) -> Carved | str:
        """With one more segment; or why there can be none."""
        features, noun, assigner = self.features, self.plan.roles.noun, found.assigner
        sides: dict[tuple[str, bool], None] = {}
        for claim in self.reader.read(wanted)[0]:
            name = next((name for name in claim.features if name in self.usable), None)
            if name is None:
                return f"nothing that may form segments measures {claim.word!r}"
            sides[name, claim.direction == "high"] = None
        step = Carve(
            wanted=wanted,
            conditions=[outer_third(features, *side) for side in sides],
            features=list(dict.fromkeys(name for name, _ in sides)),
            sources=[],
            owners=[len(found.parts) + 1],
        )
        met, part = step.met(features), assigned.part.to_numpy()
        carves = {carve.part for carve in assigner.carves.values()}
        sources = [
            n
            for n in assigner.segments
            if n not in carves and not is_natural(n, found.parts) and not met[part == n].all()
        ]
        free = np.isin(part, sources)
        share = self.goal.size("min_size", self.entities) or 0
        least = max(ENOUGH, round(share * len(met), 6))
        holds = f"every word holds for {counted(int(met.sum()), noun)}"
        holds += f" of a random {len(met):,}" * (len(met) < self.entities)
        if met.sum() < least:
            return f"{holds}, and a segment needs {np.ceil(least):,.0f}"
        if (met & free).sum() < least:
            return (
                f"{holds}, but "
                f"{(met & ~free).sum():,} of them are in segments that stay whole, as natural "
                "groups and other must-haves do"
            )
        step, described = step.but(sources=sources), [self.plan.by_name[n] for n in step.features]
        made = Part(
            parent=ROOT,
            depth=0,
            natural=False,
            split_by=joined(list(dict.fromkeys(feature.view for feature in described))),
            reason=f"it was asked for: {wanted!r}",
            stability=self._stability(step, free),
        )
        assigner = assigner.but(
            preprocessor=assigner.preprocessor.including(fit_scalers(described, features[:SAMPLE])),
            steps=[*assigner.steps, step],
            segments=assigner.segments | {step.part: self._group(step, assigned.segment)},
        )
        return Carved(assigner, found.parts | {step.part: made}, found.warnings)

    def _stability(self, step: Carve, free: np.ndarray) -> float:
        """How well the members are repeated when other samples set the edges."""
        members = step.met(self.features) & free
        # Of a large table, the members may be too rare to show in its first rows.
        size = max(RANKED_ENTITIES, np.flatnonzero(members)[ENOUGH - 1] + 1)
        table, seed = self.features[step.features][:size], self.precedent.settings.seed

        def refit(rows: np.ndarray) -> np.ndarray:
            return (step.with_edges_of(table.iloc[rows]).met(table) & free[:size]).astype(int)

        return round(refitted_stability(members[:size].astype(int), refit, seed)[1], 3)

    def _group(self, step: Carve, groups: pd.Series) -> int:
        """Its own, unless a reviewer has merged it with a segment that was found."""
        earlier = self.precedent.assigner and self.precedent.assigner.unruled()
        old = earlier.carves.get(step.wanted) if earlier else None
        before = self.precedent.assigned(self.features, carved=False) if old else None
        if earlier and old and before is not None and old.part in earlier.segments:
            partner = groups[(before.segment == earlier.segments[old.part]) & (groups >= 0)]
            if len(partner):
                return int(partner.mode()[0])
        return step.part
