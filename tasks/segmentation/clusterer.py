"""Clusterer: find the segments, test them, number them, and profile them."""

from segmentry.skills.segmentation.clustering.cuts import JUDGED_ROWS, Judge
from segmentry.skills.segmentation.clustering.verdict import Verdict
from segmentry.skills.segmentation.features.select import Choice
from segmentry.skills.segmentation.fit.cautions import cautions, explained_subjects
from segmentry.skills.segmentation.fit.segments import (
    Fit,
    Material,
    fit_segments,
    merged,
    split,
)
from segmentry.skills.segmentation.goal import Goal
from segmentry.skills.segmentation.outcomes.conduct import Conduct
from segmentry.skills.segmentation.personas.profiles import Profile, profile_segments, recounted
from segmentry.skills.segmentation.settings import Parameters
from segmentry.tasks.agent import Desk, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.feature_engineer import LATER, PAST, Features
from segmentry.tasks.segmentation.precedent import precedent_of

LOW_SILHOUETTE = 0.2


class Clustering(Result):
    fit: Fit
    verdict: Verdict
    silhouette: float
    profiles: dict[int, Profile]
    conduct: Conduct = Conduct()
    explained: dict[str, float] = {}  # noqa: RUF012 (of each thing that they were to be cut on)


@agent("Clusterer", "Looking for segments")
def cluster_entities(
    desk: Desk, features: Features, choice: Choice, goal: Goal, parameters: Parameters
) -> Clustering:
    material = _material(desk, features, choice, goal, parameters)
    return describe(features, material, fit_segments(material), parameters.min_silhouette)


def _material(
    desk: Desk, features: Features, choice: Choice, goal: Goal, parameters: Parameters
) -> Material:
    table, precedent = features.load(), precedent_of(desk.run)
    periods = features.period(PAST), features.period(LATER)
    return Material(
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


@agent("Clusterer", "Merging two segments")
def merge_segments(
    desk: Desk, features: Features, choice: Choice, aim: Goal, before: Clustering, pair: list[int]
) -> Clustering:
    """The larger of the two keeps its number."""
    desk.decided_by.append("reviewer")
    gone, kept = sorted(pair, key=lambda segment: before.profiles[segment].n_entities)
    material = _material(desk, features, choice, aim, Parameters())
    return describe(features, material, merged(before.fit, gone, kept), -1)


@agent("Clusterer", "Splitting a segment")
def split_segment(
    desk: Desk,
    features: Features,
    choice: Choice,
    aim: Goal,
    before: Clustering,
    segment: int,
    pieces: int,
) -> Clustering:
    desk.decided_by.append("reviewer")
    material = _material(desk, features, choice, aim, Parameters())
    return describe(features, material, split(material, before.fit, segment, pieces), -1)


def describe(features: Features, material: Material, fit: Fit, min_silhouette: float) -> Clustering:
    assigned, plan, table = features.assigned(fit.assigner), features.plan, material.told
    verdict = fit.verdict(assigned, plan.roles.noun)
    census = features.census(fit.assigner, material.precedent.assigner)
    profiles = profile_segments(plan, table, assigned.segment.to_numpy())
    profiles = recounted(profiles, census.sizes, census.values)
    points = fit.assigner.space.points(material.features[:JUDGED_ROWS], fit.measured_on)
    weighted = points * list(fit.measured_on.values())
    silhouette = Judge(weighted, [], 0).silhouette(assigned.segment.to_numpy())

    conduct = material.conduct(fit, assigned.segment, census)

    only_a_cut = verdict.structure != "natural" and not fit.outcome  # compactness is all it has
    # In a text's many dimensions every silhouette is low, so only a higher minimum counts.
    only_a_cut &= fit.algorithm != "topics" or min_silhouette > Parameters().min_silhouette
    blurred, unstable = silhouette < min_silhouette and only_a_cut, verdict.instability
    issues = conduct.doubts(bool(fit.outcome)) + cautions(material, fit, verdict, assigned.segment)
    issues += filter(None, [unstable])
    if blurred:
        issues.append(
            f"The silhouette, {silhouette:.2f}, is below the minimum of {min_silhouette}."
        )
    elif silhouette < LOW_SILHOUETTE and only_a_cut:
        issues.append(
            f"The silhouette is low ({silhouette:.2f}): the segments shade into each other."
        )
    outliers = census.outliers
    extremes = f"{outliers:,} extreme {plan.roles.noun} were flagged"
    extremes += "." if fit.outcome else ", and did not shape the segments."
    return Clustering(
        fit=fit,
        verdict=verdict,
        silhouette=round(silhouette, 4),
        profiles=profiles,
        conduct=conduct,
        explained=explained_subjects(material, assigned.segment),
        message=Message(
            status="blocked" if blurred or unstable else "success",
            what_was_done=verdict.sentence,
            what_was_not_done=" ".join(fit.notes),
            doubts=extremes if outliers else "",
            issues=issues,
            metrics={
                "structure": verdict.structure,
                "n_leaf": len(profiles),
                "best_k": max(fit.k_scores, key=fit.k_scores.__getitem__, default=None),
                "silhouette": round(silhouette, 3),
                "stability": verdict.stability,
                "algo": fit.algorithm,
                "algorithm_scores": fit.algorithm_scores,
                "k_scores": fit.k_scores,
            },
            recommendation="reselect_features"
            if blurred
            else "recluster"
            if unstable
            else "proceed",
        ),
    )
