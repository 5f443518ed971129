"""The run's state: an append-only list of frozen attempts. 'Best' is a function of that list."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.evidence.solutions import Alternative, Solution
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.runs.identity import match
from segmentry.skills.segmentation.settings import Parameters
from segmentry.tasks.agent import Run
from segmentry.tasks.message import Result
from segmentry.tasks.segmentation.classifier import Validation
from segmentry.tasks.segmentation.clusterer import Clustering
from segmentry.tasks.segmentation.dataset_examiner import DatasetProfile
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.feature_selector import FeatureSelection
from segmentry.tasks.segmentation.persona_namer import Kept, Naming
from segmentry.tasks.segmentation.user_input import Intent

STRUCTURES = ("constructive", "reproducible", "natural")  # weakest first


class Groundwork(Frozen):
    """What every attempt starts from."""

    intent: Intent
    profile: DatasetProfile
    started: str  # ISO 8601, in UTC
    revises: str | None = None


class Brief(Frozen):
    """What an attempt is told."""

    goal: Goal
    parameters: Parameters

    def tuned(self, **changes: object) -> "Brief":
        return Brief(goal=self.goal, parameters=self.parameters.but(**changes))

    @property
    def for_clusterer(self) -> tuple[Goal, Parameters]:
        """Less what acts on earlier stages: only the features that they gave matter."""
        own = self.parameters.model_dump(exclude={"more_features", "feature_focus"})
        return self.goal.without("unknown"), Parameters(**own)


class Attempt(Brief):
    """An attempt stops at the first agent that blocks, so its later stages may be missing."""

    origin: Literal["search", "fallback", "review"] = "search"
    features: Features
    selection: FeatureSelection
    clustering: Clustering | None = None
    naming: Naming | None = None
    validation: Validation | None = None

    @property
    def brief(self) -> Brief:
        return Brief(goal=self.goal, parameters=self.parameters)

    @property
    def results(self) -> list[Result]:
        stages = self.features, self.selection, self.clustering, self.naming, self.validation
        return [stage for stage in stages if stage is not None]

    @property
    def blocker(self) -> Result | None:
        return next((result for result in self.results if result.blocked), None)

    @property
    def audit(self) -> tuple[list[str], list[str]]:
        """The wishes that its segments break, and lesser warnings."""
        profiles = self.clustering.profiles.values() if self.clustering else ()
        return self.goal.audit(self.features.plan, [profile.n_entities for profile in profiles])

    @property
    def trust(self) -> tuple[int, float]:
        if self.clustering is None:
            return -1, 0
        verdict = self.clustering.verdict
        return STRUCTURES.index(verdict.structure), round(verdict.stability, 1)

    @property
    def in_words(self) -> str:
        return "{n_segments} {structure} segments of stability {stability:.2f}".format(
            **self.summary()
        )

    def warning(self, text: str) -> "Attempt":
        """With one more issue in the Clusterer's message."""
        if (own := self.clustering) is None:
            return self
        said = own.message.but(issues=[*own.message.issues, text])
        return self.but(clustering=own.but(message=said))

    def summary(self) -> dict[str, Any]:
        clustering = self.clustering
        return {
            "origin": self.origin,
            "parameters": self.parameters.model_dump() | {"k": self.goal.k},
            "blocked_by": self.blocker.message.agent if self.blocker else None,
            "issues": self.blocker.message.issues if self.blocker else [],
            "n_segments": len(clustering.profiles) if clustering else None,
            "structure": clustering.verdict.structure if clustering else None,
            "stability": clustering.verdict.stability if clustering else None,
            "silhouette": clustering.silhouette if clustering else None,
            "avg_confidence": self.naming.avg_confidence if self.naming else None,
            "cv_f1_macro": self.validation.scores.cv_f1_macro if self.validation else None,
        }


class FinishedAttempt(Attempt):
    """An attempt with every stage done, which can be shown and published."""

    clustering: Clustering
    naming: Naming
    validation: Validation

    @property
    def segments(self) -> pd.Series:
        return self.features.assigned(self.clustering.fit.assigner).segment

    @property
    def falls_short(self) -> bool:
        """Whether it takes a person to approve it."""
        uplift = self.clustering.outcomes.uplift
        not_random = uplift and not uplift.randomised
        return bool(self.blocker or self.audit[0] or self.naming.not_found or not_random)


def groundwork_of(run: Run) -> Groundwork:
    return run.workspace.records(Groundwork)[-1]


def attempts_of(run: Run) -> list[Attempt]:
    return run.workspace.records(Attempt)


def record(run: Run, attempt: Attempt) -> None:
    run.workspace.record(Attempt(**dict(attempt)))


def finished_attempt(run: Run) -> FinishedAttempt:
    return FinishedAttempt(**dict(attempts_of(run)[-1]))


def reviewers_names(
    attempts: Sequence[Attempt], features: Features, clustering: Clustering
) -> Kept:
    """The names that a reviewer gave, for those segments that a new clustering still has."""
    edited = next((attempt for attempt in reversed(attempts) if attempt.origin == "review"), None)
    if edited is None or edited.naming is None or edited.clustering is None:
        return {}
    personas = edited.naming.personas
    new, old = (features.assigned(c.fit.assigner).segment for c in (clustering, edited.clustering))
    return {
        segment: (personas[was].name, "reviewer")
        for segment, was in match(new, [old]).items()
        if personas[was].named_by == "reviewer"
    }


def alternatives_of(attempts: Sequence[Attempt]) -> list[Alternative]:
    """The last attempt's. One that is bound to a view sees no other, so those of the last free
    search stay on offer, and a reviewer can switch back."""
    found = [(a.goal, a.clustering.fit.alternatives) for a in attempts if a.clustering]
    free = next((offered for goal, offered in reversed(found) if not goal.binding), [])
    goal, now = found[-1]
    followed = goal.cut_on.views if goal.binding else set()
    earlier = {each.view: each.but(chosen={each.view} == followed) for each in free}
    return list((earlier | {each.view: each for each in now}).values())


def solutions_of(attempts: Sequence[Attempt]) -> list[tuple[Solution, Assigner]]:
    """The last attempt's, the chosen one first. One that is bound to a view sees no other, so the
    last free search's other views stay on offer."""
    done = [(a.goal, a.clustering) for a in attempts if a.clustering]
    free = next((own for goal, own in reversed(done) if not goal.binding), done[-1][1])
    now, earlier = (own.fit.listed(own.verdict) for own in (done[-1][1], free))
    views = {solution.view for solution, _ in now}
    why = "It was found before the segments were bound to one view."
    return now + [(s.but(why=why), model) for s, model in earlier if s.view not in views]


def best(attempts: Sequence[Attempt]) -> Attempt:
    """Rank by evidence, and the earliest among equals. Silhouettes of different feature sets cannot
    be compared, so they play no part."""

    def evidence(attempt: Attempt) -> tuple[int, int, float, int]:
        personas = attempt.naming.personas if attempt.naming else {}
        must_haves = sum(len(persona.must_haves) for persona in personas.values())
        return must_haves, *attempt.trust, len(attempt.results)

    return max(attempts, key=evidence)
