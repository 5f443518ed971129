"""What a fit's segments are like, and how far they can be trusted."""

from collections.abc import Sequence
from typing import Annotated

import pandas as pd

from segmentry.skills.frozen import Frozen, stored_as
from segmentry.skills.reading import names
from segmentry.skills.reading.vocabulary import known
from segmentry.skills.segmentation.evidence.evidence import distances_of, silhouette
from segmentry.skills.segmentation.evidence.verdict import Verdict
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.fit.cautions import cautions, explained_subjects
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.segments import Fit
from segmentry.skills.segmentation.outcomes.evaluation import OutcomeEvaluator, SegmentOutcomes
from segmentry.skills.segmentation.outcomes.uplift import Uplift, uplift_of
from segmentry.skills.segmentation.personas.persona import Tone, Writer
from segmentry.skills.segmentation.personas.profiles import Profile, profile_segments, recounted
from segmentry.skills.segmentation.problem import POOL_ROWS
from segmentry.skills.segmentation.runs.counts import SegmentCounts
from segmentry.skills.segmentation.texts.words import Corpus


class Description(Frozen):
    fit: Fit
    verdict: Verdict
    silhouette: float
    profiles: dict[int, Profile]
    outcomes: Annotated[SegmentOutcomes, stored_as("conduct")] = SegmentOutcomes()
    explained: dict[str, float] = {}  # noqa: RUF012 (of each thing that they were to be cut on)

    def writer(
        self,
        plan: Plan,
        features: pd.DataFrame,
        assigned: pd.DataFrame,
        tone: Tone,
        must_haves: Sequence[str],
        corpus: Corpus | None,
    ) -> Writer:
        """Of these segments' personas."""
        assigner, segments = self.fit.assigner, assigned.segment.to_numpy()
        made = self.profiles, assigner.forming(), tone, must_haves
        defined = assigner.asked_for, assigner.rules, corpus, assigner.by_rule
        return Writer(plan, features, segments, *made, *defined)


def uplift_in(inputs: FitInputs, segments: pd.Series) -> Uplift | None:
    """Borders that were drawn with no regard to the outcome can be judged on everyone."""
    experiment, finding, settings = (
        inputs.experiment,
        inputs.choice.finding,
        inputs.precedent.settings,
    )
    if experiment is None or finding is None:
        return None
    rows = experiment.held_out if finding.related else slice(None)
    left = experiment.residuals(inputs.plan, finding.telling, rows, inputs.seed)
    own = segments[experiment.outcome.features.index[rows]].to_numpy()
    is_loss = names.mentions(experiment.outcome.label, known("losses"))
    value = (-1 if is_loss else 1) if settings.value is None else settings.value
    return uplift_of(experiment, rows, left, own, value, settings.cost or 0, finding.randomised)


def describe(
    inputs: FitInputs, fit: Fit, assigned: pd.DataFrame, counts: SegmentCounts
) -> tuple[Description, list[str]]:
    """`assigned` has the entities that are held, and `counts` everyone. Also return warnings."""
    plan, assigner, segments = inputs.plan, fit.assigner, assigned.segment
    verdict = fit.verdict(assigned, plan.roles.noun, plan.weights(inputs.features))
    profiles = profile_segments(plan, inputs.described, segments.to_numpy())
    points = assigner.preprocessor.points(inputs.features[:POOL_ROWS], fit.measured_on)
    distances = distances_of(points * list(fit.measured_on.values()))
    outcomes = OutcomeEvaluator(
        plan,
        inputs.features,
        segments,
        lambda table: assigner.assign(table).segment,
        counts.values or counts.weights,
        plan.undated_columns(assigner.forming()),
    ).outcomes(inputs.model, bool(fit.outcome), inputs.past, inputs.later)
    outcomes = outcomes.but(uplift=uplift_in(inputs, segments))
    description = Description(
        fit=fit,
        verdict=verdict,
        silhouette=round(silhouette(distances, segments.to_numpy()[: len(distances)]), 4),
        profiles=recounted(profiles, counts.sizes, counts.weights, counts.values),
        outcomes=outcomes,
        explained=explained_subjects(inputs, segments),
    )
    warnings = outcomes.doubts(bool(fit.outcome)) + cautions(inputs, fit, verdict, segments)
    return description, [*warnings, *filter(None, [verdict.instability])]
