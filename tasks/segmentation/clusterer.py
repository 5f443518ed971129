"""Clusterer: find the segments, test them, number them, and profile them."""

from dataclasses import replace

from segmentry.skills.segmentation.choices import TOPICS
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.features.select import Choice
from segmentry.skills.segmentation.fit.description import Description, describe
from segmentry.skills.segmentation.fit.edits import Names, edited
from segmentry.skills.segmentation.fit.inputs import FitInputs
from segmentry.skills.segmentation.fit.segments import Fit, fit_segments
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.outcomes.history import LATER, PAST
from segmentry.skills.segmentation.settings import Parameters
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.precedent import precedent_of

LOW_SILHOUETTE = 0.2


class Clustering(Result, Description):
    pass


@agent("Clusterer", "Looking for segments")
def cluster_entities(
    context: AgentContext, features: Features, choice: Choice, goal: Goal, parameters: Parameters
) -> Clustering:
    inputs = _inputs(context, features, choice, goal, parameters)
    return _judged(features, inputs, fit_segments(inputs), parameters.min_silhouette)


def _inputs(
    context: AgentContext, features: Features, choice: Choice, goal: Goal, parameters: Parameters
) -> FitInputs:
    table, precedent = features.load(), precedent_of(context.run)
    periods = features.period(PAST), features.period(LATER)
    return FitInputs(
        features.plan,
        table,
        features.n_entities,
        features.reliability,
        choice,
        goal,
        parameters,
        precedent,
        *periods,
        reference=features.reference(),
    )


class Edit(Result):
    clustering: Clustering
    goal: Goal
    names: Names


@agent("Clusterer", "Carrying out an edit")
def edit_segments(
    context: AgentContext,
    features: Features,
    choice: Choice,
    goal: Goal,
    fit: Fit,
    names: Names,
    decision: Decision,
) -> Edit:
    context.decided_by.append("reviewer")
    inputs = _inputs(context, features, choice, goal, Parameters())
    done = edited(inputs, fit, names, decision)
    clustering = _judged(features, replace(inputs, goal=done.goal), done.fit, -1)
    return Edit(clustering=clustering, goal=done.goal, names=done.names, message=clustering.message)


def _judged(features: Features, inputs: FitInputs, fit: Fit, min_silhouette: float) -> Clustering:
    counts = features.segment_counts(fit.assigner, inputs.precedent.assigner)
    description, issues = describe(inputs, fit, features.assigned(fit.assigner), counts)
    verdict, silhouette = description.verdict, description.silhouette
    only_a_cut = verdict.structure != "natural" and not fit.outcome  # compactness is all it has
    # In a text's many dimensions every silhouette is low, so only a higher minimum counts.
    only_a_cut &= fit.assigner.strategy != TOPICS or min_silhouette > Parameters().min_silhouette
    blurred, unstable = silhouette < min_silhouette and only_a_cut, verdict.instability
    if blurred:
        issues.append(
            f"The silhouette, {silhouette:.2f}, is below the minimum of {min_silhouette}."
        )
    elif silhouette < LOW_SILHOUETTE and only_a_cut:
        issues.append(
            f"The silhouette is low ({silhouette:.2f}): the segments shade into each other."
        )
    outliers = counts.outliers
    extremes = f"{outliers:,} extreme {features.plan.roles.noun} were flagged"
    extremes += "." if fit.outcome else ", and did not shape the segments."
    return Clustering(
        **dict(description),
        message=Message(
            status="blocked" if blurred or unstable else "success",
            what_was_done=verdict.sentence,
            what_was_not_done=" ".join(fit.notes),
            doubts=extremes if outliers else "",
            issues=issues,
            metrics={
                "structure": verdict.structure,
                "n_leaf": len(description.profiles),
                "best_k": max(fit.k_scores, key=fit.k_scores.__getitem__, default=None),
                "silhouette": round(silhouette, 3),
                "stability": verdict.stability,
                "algo": fit.algorithm,
                "algorithm_scores": fit.algorithm_scores,
                "k_scores": fit.k_scores,
                "strategy": fit.assigner.strategy,
                "strategies": fit.strategies,
            },
            recommendation="reselect_features"
            if blurred
            else "recluster"
            if unstable
            else "proceed",
        ),
    )
