"""All that a refit inherits from the run that it continues. A first run inherits nothing."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading.roles import Roles
from segmentry.skills.segmentation.choices import ClassifierModel
from segmentry.skills.segmentation.clustering.algorithms import NOISE
from segmentry.skills.segmentation.features.plan import Plan, Recipe
from segmentry.skills.segmentation.features.planner import Survey
from segmentry.skills.segmentation.features.select import SAMPLE, Choice
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.personas.persona import Author, Draft
from segmentry.skills.segmentation.runs.identity import Changes, compare, familiar, number_segments
from segmentry.skills.segmentation.runs.stored import StoredRun, open_run
from segmentry.skills.segmentation.settings import FitSettings, Parameters, Tunable
from segmentry.skills.segmentation.wishes import exactly, read_settings, read_words
from segmentry.skills.storage.folder import LATEST, RESULT, find_run

Given = TypeVar("Given", bound=FitSettings)


class Decisions(Frozen):
    """A run's model/decisions.json."""

    goal: Goal
    parameters: Parameters
    choice: Choice
    classifier: ClassifierModel
    drafts: list[Draft]
    next_number: int  # no segment of this line of runs has had it yet


def with_goal(stored: dict[str, Any], settings: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """Format 1 had no goal: a reviewer's k and words stood among the parameters."""
    if "goal" in stored:
        return stored
    given = FitSettings.parse({k: v for k, v in settings.items() if k in FitSettings.model_fields})
    parameters = dict(stored["parameters"])
    k, words = parameters.pop("k"), parameters["feature_focus"]
    wishes = read_settings(given, plan) + ([exactly("feedback", k)] if k and k != given.k else [])
    if words not in plan.views:
        wishes, parameters["feature_focus"] = wishes + read_words("feedback", words, plan), ""
    return stored | {"goal": Goal(wishes=wishes), "parameters": parameters}


def continued(settings: Given, name: str, *homes: Path) -> tuple[Given, Path | None]:
    """Find the run to continue, and start from its settings. A first run has no 'latest'."""
    previous = None if name == "none" else find_run(name, *homes)
    if previous is None:
        if name not in (LATEST, "none"):
            raise InputError(f"--previous {name} was not found. Give a run's folder, or 'latest'.")
        return settings, None
    return settings.continuing(open_run(previous).result["settings"]), previous


@lru_cache(maxsize=1)
def _opened(folder: Path, _modified: int) -> tuple[StoredRun, Decisions]:
    run = open_run(folder)
    return run, Decisions(**with_goal(run.decisions, run.result["settings"], run.plan))


class Precedent:
    _run: StoredRun | None = None
    _decisions: Decisions | None = None

    def __init__(self, settings: FitSettings, folder: Path | None) -> None:
        self.settings = settings
        if folder and not (folder / RESULT).exists():
            raise InputError(
                f"This run continues {folder}, which is gone. Restore it, or run again."
            )
        if folder:
            self._run, self._decisions = _opened(folder, (folder / RESULT).stat().st_mtime_ns)

    def __bool__(self) -> bool:
        return self._run is not None

    def _unchanged(self, *settings: str) -> bool:
        now = self.settings.model_dump(mode="json")
        then = self._run.result["settings"] if self._run else {}
        return bool(self) and all(then.get(name) == now[name] for name in settings)

    @property
    def hints(self) -> dict[str, Any]:
        """How to read dates and numbers that do not show it themselves."""
        source = self._run.plan.main if self._run else None
        return {"usual_dates": source.dates, "usual_decimal": source.decimal} if source else {}

    @property
    def roles(self) -> Roles | None:
        return self._run.plan.roles if self._run else None

    def survey(self, data: Survey) -> Survey:
        return data.continuing(self._run.plan) if self._run else data

    def additions(self, usual: list[Recipe]) -> tuple[list[Recipe], list[str]] | None:
        """The recipes that a model added, and the columns that only describe."""
        if not (self._run and self._unchanged("purpose", "constraints", "describe_only")):
            return None
        plan = self._run.plan
        return [recipe for recipe in plan.recipes if recipe not in usual], plan.describe_only

    def plan(self, plan: Plan, columns: list[str]) -> Plan:
        if self._run is None:
            return plan
        return plan.including(self._run.plan.only(self._run.assigner.space.features), columns)

    def goal(self, plan: Plan) -> Goal:
        """A reviewer's wishes hold over the settings of their time, and yield to changed ones."""
        wishes = read_settings(self.settings, plan)
        earlier = self._decisions.goal.wishes if self._decisions else []
        return Goal(
            wishes=[wish for wish in wishes if self._unchanged(wish.source)]
            + [wish for wish in earlier if wish.source == "feedback"]
            + [wish for wish in wishes if not self._unchanged(wish.source)]
        )

    @property
    def parameters(self) -> Parameters:
        """What last time's tuning arrived at, except where a setting has changed since."""
        given = self.settings.parameters
        if self._decisions is None:
            return given
        changes = {n: getattr(given, n) for n in Tunable.model_fields if not self._unchanged(n)}
        if not self._unchanged("purpose", "constraints"):
            changes["feature_focus"] = ""
        return self._decisions.parameters.but(**changes)

    def choice(self, plan: Plan, goal: Goal, feature_focus: str) -> Choice | None:
        """Last time's focus stands, so that borders move with the data, not with a close call."""
        then = self._decisions
        if then is None or not self._unchanged("describe_only", "exclude"):
            return None
        before = then.goal.cut_on, then.goal.must_haves, then.parameters.feature_focus
        same = before == (goal.cut_on, goal.must_haves, feature_focus)
        still_built = {feature.name for feature in plan.forming} >= set(then.choice.focus)
        return then.choice if same and still_built else None

    def _assigned(self, features: pd.DataFrame) -> pd.DataFrame | None:
        """What the previous run's assigner makes of these entities, if they have its features."""
        if self._run is None or not set(self._run.assigner.space.features) <= set(features):
            return None
        return self._run.assigner.assign(features)

    def borders(
        self, features: pd.DataFrame, goal: Goal, parameters: Parameters, focus: list[str]
    ) -> np.ndarray | None:
        """The entities' parts by the previous run, if the same is asked of this one."""
        then, assigned = self._decisions, self._assigned(features)
        if then is None or assigned is None or not self._unchanged("k_selection", "max_share"):
            return None
        before = then.goal.k, then.parameters.algorithm, then.parameters.k_range, then.choice.focus
        same = before == (goal.k, parameters.algorithm, parameters.k_range, focus)
        return assigned.part.to_numpy() if same else None

    @property
    def next_number(self) -> int:
        return self._decisions.next_number if self._decisions else 0

    def numbers(self, parts: pd.Series, features: pd.DataFrame) -> dict[int, int]:
        """Each part's segment: the old number where a segment persists, else a new one."""
        run, old = self._run, self._assigned(features)
        if run is None:
            return number_segments(parts)
        members = run.segments if run.plan.roles.entity else None
        if old is None:  # its features are gone, but its entities may still be here
            identity = {number: number for number in run.personas}
            return number_segments(parts, members, identity, next_number=self.next_number)
        space, sampled = run.assigner.space, run.features[:SAMPLE]
        was, would_be = run.segments[sampled.index].to_numpy(), old.segment.to_numpy()
        known = familiar(space.points(sampled), was, space.points(features), would_be)
        return number_segments(
            parts, old.part.where(known, NOISE), run.assigner.segments, members, self.next_number
        )

    @property
    def names(self) -> dict[int, tuple[str, Author]]:
        personas = self._run.personas if self._run else {}
        return {segment: (persona.name, persona.named_by) for segment, persona in personas.items()}

    @property
    def drafts(self) -> list[Draft] | None:
        return self._decisions.drafts if self._decisions and self._unchanged("tone") else None

    @property
    def classifier(self) -> ClassifierModel | None:
        return self._decisions.classifier if self._decisions else None

    def changes(
        self, features: pd.DataFrame, segments: pd.Series, names: Mapping[int, str]
    ) -> Changes | None:
        run, old = self._run, self._assigned(features)
        if run is None:
            return None
        # With no id, row 7 then is not row 7 now.
        before = run.segments if run.plan.roles.entity else run.segments.add_prefix("then ")
        old_names = {segment: name for segment, (name, _) in self.names.items()}
        by_old_model = segments if old is None else old.segment
        return compare(segments, before, by_old_model, names, old_names, str(run.folder))
