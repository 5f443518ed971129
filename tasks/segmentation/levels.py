"""A candidate's families, and the finer level that it offers."""

from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.levels import finer_level, gather
from segmentry.skills.segmentation.runs.result import Family, Subsegment
from segmentry.skills.threads import one_thread
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import FinishedAttempt
from segmentry.tasks.segmentation.precedent import precedent_of


def levels_of(run: Run, candidate: FinishedAttempt) -> tuple[list[Family], list[Subsegment]]:
    features, fit, personas = (
        candidate.features,
        candidate.clustering.fit,
        candidate.naming.personas,
    )
    inputs = FitInputs(
        features.plan,
        features.load(),
        features.n_entities,
        features.reliability,
        candidate.selection.choice,
        candidate.goal,
        candidate.parameters,
        precedent_of(run),
        corpus=features.corpus(),
    )
    with one_thread():  # as for an agent, so that a split gives what was offered
        return gather(inputs, fit, personas), finer_level(inputs, fit, personas)
