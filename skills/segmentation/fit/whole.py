"""The whole fit in one call: the agents' first attempt, by rule."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.clustering.verdict import Verdict
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.planner import usual_recipes
from segmentry.skills.segmentation.fit import features as stages
from segmentry.skills.segmentation.fit.cautions import cautions
from segmentry.skills.segmentation.fit.segments import Fit, Material, fit_segments
from segmentry.skills.segmentation.fit.selection import Selector
from segmentry.skills.segmentation.outcomes.conduct import Conduct
from segmentry.skills.segmentation.outcomes.history import follow
from segmentry.skills.segmentation.personas.persona import Persona, Writer
from segmentry.skills.segmentation.personas.profiles import profile_segments, recounted
from segmentry.skills.segmentation.precedent import Precedent
from segmentry.skills.segmentation.runs.census import Census, take_census


@dataclass(frozen=True)
class Fitted:
    plan: Plan
    features: pd.DataFrame  # of the entities that are held, as `assigned` is
    fit: Fit
    assigned: pd.DataFrame
    verdict: Verdict
    personas: dict[int, Persona]
    warnings: list[str]
    conduct: Conduct
    census: Census  # its files are among the working ones


def fit_source(precedent: Precedent, folder: Path, password: str | None = None) -> Fitted:
    """Fit the data that the precedent's settings name. `folder` takes the working files."""
    settings, parameters = precedent.settings, precedent.parameters
    with sql.connect(folder, settings.memory_limit) as db:
        table = stages.read_source(db, precedent, folder, password)
        stages.require_usable(table, settings)
        data = stages.with_text(db, stages.survey_table(db, table, precedent), precedent)
        while True:
            usual = usual_recipes(data, parameters.more_features)
            added, described = precedent.additions(usual) or ([], [])
            plan = stages.plan_features(data, precedent, usual + added, described)
            built = stages.build(db, table, plan, settings, folder)
            everyone, reliability, corpus = built.everyone, built.reliability, built.corpus
            goal, features = precedent.goal(plan), everyone.built.features
            gate, focus = parameters.vif_threshold, parameters.feature_focus
            past, later = follow(db, table, plan, features, settings)
            selector = Selector(plan, features, reliability, goal, gate, focus, precedent, past)
            if parameters.more_features or not (selector.too_few and stages.has_more(data, plan)):
                break
            parameters = parameters.with_more_features()
    choice = selector.choice()
    material = Material(
        plan,
        features,
        everyone.count,
        reliability,
        choice,
        goal,
        parameters,
        precedent,
        past,
        later,
        corpus,
        built.reference,
    )
    fit = fit_segments(material)
    assigned = fit.assigner.assign(features)
    verdict, segments = fit.verdict(assigned, plan.roles.noun), assigned.segment.to_numpy()
    profiles, forming = profile_segments(plan, material.told, segments), fit.assigner.forming()
    census = take_census(everyone.parts, plan, fit.assigner, None, folder / "assigned")
    profiles = recounted(profiles, census.sizes, census.values)
    conduct = material.conduct(fit, assigned.segment, census)
    writer = Writer(
        plan,
        features,
        segments,
        profiles,
        forming,
        settings.tone,
        goal.must_haves,
        fit.assigner.asked_for,
        fit.assigner.rules,
        corpus,
    )
    kept = {segment: name for segment, name in precedent.names.items() if segment in profiles}
    warnings = [
        *table.warnings,
        *data.warnings,
        *everyone.warnings,
        *conduct.doubts(bool(fit.outcome)),
        *cautions(material, fit, verdict, assigned.segment),
        *filter(None, [verdict.instability]),
        *writer.warnings,
        *writer.outgrown(kept),
    ]
    for found in goal.audit(plan, [profile.n_entities for profile in profiles.values()]):
        warnings = found + warnings
    personas = writer.write([], kept)
    return Fitted(plan, features, fit, assigned, verdict, personas, warnings, conduct, census)
