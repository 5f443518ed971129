"""The agents' first attempt in one call, by rule. Each stage is what its agent calls too."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.evidence.verdict import Verdict
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.planner import usual_recipes
from segmentry.skills.segmentation.fit import features as stages
from segmentry.skills.segmentation.fit.description import describe
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.segments import Fit, fit_segments
from segmentry.skills.segmentation.fit.selection import Selector
from segmentry.skills.segmentation.outcomes.evaluation import SegmentOutcomes
from segmentry.skills.segmentation.personas.persona import Persona
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs.counts import SegmentCounts, count_segments


@dataclass(frozen=True)
class Fitted:
    plan: Plan
    features: pd.DataFrame  # of the entities that are held, as `assigned` is
    fit: Fit
    verdict: Verdict
    outcomes: SegmentOutcomes
    assigned: pd.DataFrame
    personas: dict[int, Persona]
    warnings: list[str]
    segment_counts: SegmentCounts  # its files are among the working ones


def fit_source(precedent: Precedent, folder: Path, password: str | None = None) -> Fitted:
    """Fit the data that the precedent's settings name. `folder` takes the working files."""
    settings, parameters = precedent.settings, precedent.parameters
    with sql.connect(folder, settings.memory_limit) as db:
        table = stages.read_source(db, precedent, folder, password)
        stages.require_usable(table, settings)
        data = stages.with_text(db, stages.profile_table(db, table, precedent), precedent)
        while True:
            usual = usual_recipes(data, parameters.more_features)
            added, described = precedent.additions(usual) or ([], [])
            made = stages.engineer(db, data, precedent, usual + added, described, folder)
            plan, features, goal = made.plan, made.built.features, precedent.goal(made.plan)
            gate, focus = parameters.vif_threshold, parameters.feature_focus
            given = plan, features, made.reliability, goal, gate, focus, precedent, made.past
            selector = Selector(*given)
            if parameters.more_features or not (selector.too_few and stages.has_more(data, plan)):
                break
            parameters = parameters.with_more_features()
    inputs = FitInputs(
        plan,
        features,
        made.partitioned.count,
        made.reliability,
        selector.choice(),
        goal,
        parameters,
        precedent,
        made.past,
        made.later,
        made.corpus,
        made.reference,
    )
    fit = fit_segments(inputs)
    assigned = fit.assigner.assign(features)
    counts = count_segments(made.partitioned.parts, plan, fit.assigner, None, folder / "assigned")
    description, doubts = describe(inputs, fit, assigned, counts)
    writer = description.writer(
        plan, features, assigned, settings.tone, goal.must_haves, made.corpus
    )
    kept = {n: name for n, name in precedent.names.items() if n in description.profiles}
    warnings = [*table.warnings, *made.warnings, *doubts, *writer.warnings, *writer.outgrown(kept)]
    for found in goal.audit(plan, [each.n_entities for each in description.profiles.values()]):
        warnings = found + warnings
    verdict, outcomes, personas = description.verdict, description.outcomes, writer.write([], kept)
    warnings += writer.unlabelled(personas)
    return Fitted(plan, features, fit, verdict, outcomes, assigned, personas, warnings, counts)
