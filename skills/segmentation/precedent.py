"""All that a refit inherits from the run that it continues. A first run inherits nothing."""

from collections.abc import Collection, Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from sklearn.metrics import pairwise_distances_argmin

from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.reading.dictionary.entries import DESCRIBING
from segmentry.skills.reading.dictionary.question import Interpretation
from segmentry.skills.reading.roles import Roles
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.choices import EFFECT, OUTCOME, TOPICS, ClassifierModel
from segmentry.skills.segmentation.features.plan import Plan, Recipe
from segmentry.skills.segmentation.features.planner import DataProfile
from segmentry.skills.segmentation.features.select import SAMPLE, Choice
from segmentry.skills.segmentation.goal import FEEDBACK, Goal, Wish
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.personas.claims import Draft
from segmentry.skills.segmentation.personas.persona import Author
from segmentry.skills.segmentation.problem import Start
from segmentry.skills.segmentation.runs.changes import MATERIAL_TURNOVER, Changes, compare, crossed
from segmentry.skills.segmentation.runs.counts import SegmentCounts
from segmentry.skills.segmentation.runs.identity import familiar, number_segments
from segmentry.skills.segmentation.runs.stored import StoredRun, open_run
from segmentry.skills.segmentation.settings import FitSettings, Parameters, Tunable
from segmentry.skills.segmentation.wishes.read import WishReader, exactly, read_settings
from segmentry.skills.storage.folder import find_run
from segmentry.skills.storage.store import LATEST, RESULT
from segmentry.skills.stores import shown

Given = TypeVar("Given", bound=FitSettings)
RETURNING = 0.2  # of the entities: with fewer, their old segments say little of the new ones


class Decisions(Frozen):
    """A run's model/decisions.json."""

    goal: Goal
    parameters: Parameters
    choice: Choice
    classifier: ClassifierModel
    drafts: list[Draft]
    next_number: int  # no segment of this line of runs has had it yet
    # These serve a revision. Up to format 2 they were not stored.
    measured_on: dict[str, float] = {}  # noqa: RUF012
    natural_groups: int | None = None
    cut_for: str = ""
    reliability: dict[str, float] = {}  # noqa: RUF012


def with_goal(
    stored: dict[str, Any], settings: Mapping[str, Any], plan: Plan, segments: Collection[int]
) -> dict[str, Any]:
    """Format 1 had no goal: a reviewer's k and words stood among the parameters, and a merge shows
    only in that two of the parts' `segments` are one."""
    if "goal" in stored:
        return stored
    given = FitSettings.parse({k: v for k, v in settings.items() if k in FitSettings.model_fields})
    parameters, goal = (
        dict(stored["parameters"]),
        Goal(wishes=read_settings(given, plan, outcomes=False)),
    )
    k, words = parameters.pop("k"), parameters["feature_focus"]
    if words not in plan.views:
        goal, parameters["feature_focus"] = (
            goal.amended(WishReader(plan, FEEDBACK, outcomes=False).read(words)),
            "",
        )
    goal = goal.amended([exactly(k)] if k and k != given.k else [])
    goal = goal.amended([Wish(wants="merge")] if len(set(segments)) < len(segments) else [])
    return stored | {"goal": goal, "parameters": parameters}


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
    return run, decisions_of(run)


def decisions_of(run: StoredRun) -> Decisions:
    segments = run.assigner.segments.values()
    return Decisions(**with_goal(run.decisions, run.result["settings"], run.plan, segments))


class Precedent:
    _run: StoredRun | None = None
    _decisions: Decisions | None = None

    def __init__(self, settings: FitSettings, folder: Path | None) -> None:
        self.settings = settings
        if folder and not (folder / RESULT).exists():
            raise InputError(
                f"This run continues {shown(folder)}, which is gone. Restore it, or run again."
            )
        if folder:
            self._run, self._decisions = _opened(folder, (folder / RESULT).stat().st_mtime_ns)

    def __bool__(self) -> bool:
        return self._run is not None

    def _unchanged(self, *settings: str) -> bool:
        now = self.settings.model_dump(mode="json")
        then = self._run.result["settings"] if self._run else {}
        return bool(self) and all(
            (then.get(name) or None) == (now[name] or None) for name in settings
        )

    @property
    def hints(self) -> dict[str, Any]:
        """How to read dates and numbers that do not show it themselves."""
        source = self._run.plan.main if self._run else None
        return {"usual_dates": source.dates, "usual_decimal": source.decimal} if source else {}

    @property
    def roles(self) -> Roles | None:
        return self._run.plan.roles if self._run else None

    @property
    def interpretation(self) -> Interpretation:
        if self._run is None or "none" in self.settings.dictionary:
            return Interpretation()
        return self._run.plan.interpretation

    @property
    def modelled(self) -> list[str]:
        """The columns that the previous run's model reads."""
        return self._run.columns if self._run else []

    @property
    def as_of(self) -> datetime | None:
        return self._run.plan.as_of if self._run else None

    @property
    def text_fits(self) -> int:
        return (
            max((each.generation for each in self._run.plan.texts), default=0) if self._run else 0
        )

    def profile_data(self, data: DataProfile) -> DataProfile:
        return data.continuing(self._run.plan) if self._run else data

    def additions(self, usual: list[Recipe]) -> tuple[list[Recipe], list[str]] | None:
        """The recipes that a model added, and the columns that only describe."""
        if not (
            self._run and self._unchanged("purpose", "constraints", "describe_only", "feature")
        ):
            return None
        plan = self._run.plan
        # Today's dictionary speaks for itself.
        described = {*plan.describe_only} - {*plan.roles.dictionary.with_role(*DESCRIBING)}
        return [recipe for recipe in plan.recipes if recipe not in usual], sorted(described)

    def plan(self, plan: Plan) -> Plan:
        if self._run is None:
            return plan
        return plan.including(self._run.plan.only(self._run.assigner.preprocessor.features))

    def goal(self, plan: Plan) -> Goal:
        """Last time's wishes, in their order. A setting that has changed is the latest of all."""
        # Words that named no outcome when they were given do not come to name one.
        then = self._decisions.goal.of("differ_in") if self._decisions else []
        outcomes = bool(then) or not self._unchanged("purpose", "constraints")
        wishes = read_settings(self.settings, plan, outcomes)
        if self._decisions is None:
            return Goal(wishes=wishes)
        earlier = self._decisions.goal.wishes
        rounds = {
            w.source: w.round for w in earlier if w.source != FEEDBACK and self._unchanged(w.source)
        }
        modelled = {w.source for w in earlier if w.by_model} & rounds.keys()
        standing = [
            w.but(round=rounds[w.source]) for w in wishes if w.source in rounds.keys() - modelled
        ]
        standing += [
            w
            for w in earlier
            if w.source in modelled or (w.source == FEEDBACK and w.wants != "unknown")
        ]
        return Goal(wishes=standing).amended(w for w in wishes if w.source not in rounds)

    @property
    def unknown(self) -> set[str]:
        """The clauses that neither the rules nor a model could read."""
        return (
            {wish.said for wish in self._decisions.goal.of("unknown")} if self._decisions else set()
        )

    @property
    def parameters(self) -> Parameters:
        """What last time's tuning arrived at, except where a setting has changed since."""
        given = self.settings.parameters
        if self._decisions is None:
            return given
        changes = {n: getattr(given, n) for n in Tunable.model_fields if not self._unchanged(n)}
        if not self._unchanged("purpose", "constraints", "view"):
            changes |= {"feature_focus": "", "min_segments": None, "max_segments": None}
        return self._decisions.parameters.but(**changes, candidate="")

    def choice(self, plan: Plan, goal: Goal, feature_focus: str) -> Choice | None:
        """Last time's focus stands, so that borders move with the data, not with a close call."""
        then = self._decisions
        if then is None or not self._unchanged("describe_only", "exclude", "feature"):
            return None
        before = then.goal.cut_on, then.goal.must_haves, then.parameters.feature_focus
        same = before == (goal.cut_on, goal.must_haves, feature_focus)
        same &= not (then.choice.finding and then.choice.finding.related)
        still_built = {feature.name for feature in plan.forming} >= set(then.choice.focus)
        return then.choice if same and still_built else None

    @property
    def assigner(self) -> Assigner | None:
        return self._run.assigner if self._run else None

    def assigned(self, features: pd.DataFrame, carved: bool = True) -> pd.DataFrame | None:
        """What the previous run makes of these entities, beneath any rules, if it can."""
        if self._run is None or not set(self._run.assigner.preprocessor.features) <= set(features):
            return None
        assigner = self._run.assigner
        return (assigner.unruled() if carved else assigner.uncarved()).assign(features)

    def standing(self, goal: Goal, parameters: Parameters, focus: list[str]) -> Assigner | None:
        """The previous run's assigner, if this run is asked for the same division."""
        then = self._decisions
        if then is None or self._run is None or not self._unchanged("k_selection", "max_share"):
            return None
        before = then.goal.counts, then.parameters.algorithm, then.parameters.k_range
        now = goal.counts, parameters.algorithm, parameters.k_range
        if self._run.assigner.strategy in (OUTCOME, EFFECT):
            same = self._aims_alike(then.goal, goal)
        elif self._run.assigner.strategy == TOPICS:  # each fit of a text has features of its own
            same = then.goal.cut_on == goal.cut_on and self._unchanged("text_column")
        else:
            same = then.choice.focus == focus
        return self._run.assigner.uncarved() if same and before == now else None

    def start(self, earlier: Assigner, sample: pd.DataFrame) -> Start | None:
        """What a warm start needs, for today's `sample`. `earlier` comes from `standing`."""
        if (run := self._run) is None:
            return None
        then, now = (earlier.preprocessor.points(rows) for rows in (run.held[:SAMPLE], sample))
        shares = run.assigner.assign(sample).segment.value_counts(normalize=True)
        found = run.personas.keys() - run.assigner.by_rule.keys()
        sizes, count = {n: run.personas[n].n_entities for n in found}, run.result["n_entities"]
        return Start(
            model=earlier.steps[0],
            strategy=earlier.strategy,
            algorithm=run.result["algorithm"],
            labels=earlier.first_step().assign(sample).part,
            counterparts=pairwise_distances_argmin(then, now),
            shrunk=any(shares.get(n, 0) < size / count / 2 for n, size in sizes.items()),
        )

    def _aims_alike(self, then: Goal, now: Goal) -> bool:
        aims = [w and (w.subjects, w.level, w.forecast) for w in (then.outcome, now.outcome)]
        return aims[0] == aims[1] and self._unchanged("horizon", "treatment")

    @property
    def next_number(self) -> int:
        return self._decisions.next_number if self._decisions else 0

    def numbers(self, groups: pd.Series, features: pd.DataFrame, first_free: int) -> dict[int, int]:
        """Each group's segment: the old number where a segment persists, else a new one."""
        run, old, olds = self._run, self.assigned(features), []
        if run and old is not None:
            space, sampled = run.assigner.preprocessor, run.held[:SAMPLE]
            was = run.found_segments_of(sampled.index)[sampled.index].to_numpy()
            would_be = old.segment.to_numpy()
            known = familiar(space.points(sampled), was, space.points(features), would_be)
            olds.append(old.segment.where(known, NOISE))
        if run and run.plan.roles.entity:
            returning = run.found_segments_of(groups.index)
            olds += [returning] * (len(returning) > RETURNING * len(groups))
        return number_segments(groups, olds, first_free)

    @property
    def names(self) -> dict[int, tuple[str, Author]]:
        personas = self._run.personas if self._run else {}
        return {segment: (persona.name, persona.named_by) for segment, persona in personas.items()}

    @property
    def drafts(self) -> list[Draft] | None:
        """None if they must be written anew: in another tone, or to learn their claims."""
        if self._decisions is None or not self._unchanged("tone"):
            return None
        drafts = self._decisions.drafts
        return None if any(draft.claims is None for draft in drafts) else drafts

    @property
    def classifier(self) -> ClassifierModel | None:
        return self._decisions.classifier if self._decisions else None

    def changes(
        self,
        db: sql.Connection,
        segment_counts: SegmentCounts,
        names: Mapping[int, str],
        rows: int,
        outgrown: list[str],
    ) -> Changes | None:
        if (run := self._run) is None:
            return None
        counts = crossed(db, segment_counts, run.folder, bool(run.plan.roles.entity))
        old_names = {segment: name for segment, (name, _) in self.names.items()}
        then, now = run.result["settings"], self.settings.model_dump(mode="json")
        others = [
            f"The setting {name} went from {then.get(name)!r} to {now[name]!r}."
            for name in type(self.settings).shaping()
            if (then.get(name) or None) != (now[name] or None)
        ]
        if rows <= (1 - MATERIAL_TURNOVER) * (used := run.result["input"]["rows_used"]):
            others.append(f"The rows fell from {used:,} to {rows:,}: is the export whole?")
        return compare(counts, names, old_names, shown(run.folder), others + outgrown)
