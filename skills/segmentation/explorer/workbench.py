"""A stored run, and what it would be after some edits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import pandas as pd

from segmentry.skills.segmentation.decision import Decision, Refused
from segmentry.skills.segmentation.evidence.verdict import Verdict
from segmentry.skills.segmentation.features.variables import variables_of
from segmentry.skills.segmentation.fit.edits import EDITS, edited
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.rules import rule_warnings
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.fit.stored import description_of, reliability_of
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.outcomes.history import LATER, PAST, Period
from segmentry.skills.segmentation.personas.persona import Persona, Writer
from segmentry.skills.segmentation.personas.profiles import profile_segments
from segmentry.skills.segmentation.precedent import Precedent, decisions_of
from segmentry.skills.segmentation.runs.population import Population
from segmentry.skills.segmentation.runs.stored import FINISHED, StoredRun
from segmentry.skills.segmentation.settings import FitSettings
from segmentry.skills.segmentation.texts.words import Corpus
from segmentry.skills.storage.folder import find_run

KEPT_PREVIEWS = 40


@dataclass(frozen=True)
class Preview:
    fit: Fit
    goal: Goal
    verdict: Verdict
    personas: dict[int, Persona]
    segments: pd.Series  # of the entities that are held
    warnings: list[str]


class Workbench:
    def __init__(self, run: StoredRun, corpus: Corpus | None = None) -> None:
        self.run, self.corpus = run, corpus
        self.population, self.variables = Population(run), variables_of(run.plan)
        self._after = lru_cache(KEPT_PREVIEWS)(self._edited)

    @cached_property
    def inputs(self) -> FitInputs:
        """As a revision would have them, or the review of a pending run."""
        run, decisions, changes = self.run, decisions_of(self.run), self.run.summary.changes
        given = run.result["settings"]
        settings = FitSettings.parse({n: given[n] for n in FitSettings.model_fields.keys() & given})
        is_finished = run.summary.status in FINISHED
        previous = run.folder if is_finished else find_run(changes.previous) if changes else None
        paths = run.folder / PAST, run.folder / LATER
        past, later = (Period.load(path) if path.exists() else None for path in paths)
        return FitInputs(
            run.plan,
            run.held,
            run.summary.n_entities,
            reliability_of(run, decisions),
            decisions.choice,
            decisions.goal,
            decisions.parameters,
            Precedent(settings, previous),
            past,
            later,
            self.corpus,
        )

    def preview(self, edits: Sequence[Decision]) -> Preview:
        """Raises `InputError` if one of them cannot be made."""
        return self._after(tuple(edit.model_dump_json() for edit in edits))

    def _edited(self, edits: tuple[str, ...]) -> Preview:
        run = self.run
        if not edits:
            stored = description_of(run, decisions_of(run))
            segments = self.population.assigned(run.assigner).segment[: len(run.held)]
            segments = segments.set_axis(run.held.index)
            return Preview(stored.fit, self.inputs.goal, stored.verdict, run.personas, segments, [])
        before, decision = self._after(edits[:-1]), Decision.model_validate_json(edits[-1])
        if decision.action not in (*EDITS, "rename"):
            raise Refused(f"{decision.action} cannot be previewed. Use 'segmentry revise'.")
        names = {n: persona.name for n, persona in before.personas.items()}
        if problem := decision.problem(names, run.summary.n_entities, before.goal, []):
            raise Refused(problem)
        kept = {n: (persona.name, persona.named_by) for n, persona in before.personas.items()}
        done = edited(replace(self.inputs, goal=before.goal), before.fit, kept, decision)
        if decision.action == "rename":
            personas = {
                n: persona.but(name=done.names[n][0], named_by=done.names[n][1])
                for n, persona in before.personas.items()
            }
            return replace(before, goal=done.goal, personas=personas)
        plan, assigner, inputs = run.plan, done.fit.assigner, replace(self.inputs, goal=done.goal)
        assigned = assigner.assign(run.held)
        segments = assigned.segment.to_numpy()
        writer = Writer(
            plan,
            run.held,
            segments,
            profile_segments(plan, inputs.described, segments),
            assigner.forming(),
            inputs.precedent.settings.tone,
            done.goal.must_haves,
            assigner.asked_for,
            assigner.rules,
            self.corpus,
            assigner.by_rule,
        )
        verdict = done.fit.verdict(assigned, plan.roles.noun, plan.weights(run.held))
        personas, warnings = writer.write([], done.names), rule_warnings(inputs, assigner)
        return Preview(done.fit, done.goal, verdict, personas, assigned.segment, warnings)
