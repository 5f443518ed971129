"""Clusterer: find the segments, test them, number them, and profile them."""

import pandas as pd

from segmentry.skills.errors import InputError, listing
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import names
from segmentry.skills.segmentation.clustering.algorithms import NOISE
from segmentry.skills.segmentation.clustering.assigner import Assigner
from segmentry.skills.segmentation.clustering.choices import Algorithm
from segmentry.skills.segmentation.clustering.cloud import make_cloud
from segmentry.skills.segmentation.clustering.cuts import JUDGED_ROWS, Judge
from segmentry.skills.segmentation.clustering.lineage import Part
from segmentry.skills.segmentation.clustering.method import SAMPLE, Found, Request, Segmenter
from segmentry.skills.segmentation.clustering.recommender import recommend
from segmentry.skills.segmentation.clustering.verdict import Verdict, judge
from segmentry.skills.segmentation.features.taming import fit_space, fit_tamings
from segmentry.skills.segmentation.personas.profiles import Profile, profile_segments
from segmentry.skills.segmentation.runs.identity import familiar, number_segments
from segmentry.tasks.agent import Desk, Run, agent
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.parameters import Parameters
from segmentry.tasks.segmentation.precedent import (
    Choice,
    previous_decisions,
    previous_run,
    unchanged,
)

LOW_SILHOUETTE = 0.2


class Fit(Frozen):
    """What the method found. A reviewer's merge changes only the assigner's `segments`."""

    assigner: Assigner
    lineage: dict[int, Part]
    algorithm: Algorithm
    algorithm_scores: dict[Algorithm, float]
    k_scores: dict[int, float]
    measured_on: dict[str, float]  # the features of the silhouette, and their weights
    natural_groups: int
    notes: list[str]
    next_number: int


class Clustering(Result):
    fit: Fit
    verdict: Verdict
    silhouette: float
    profiles: dict[int, Profile]


def by_previous_model(run: Run, features: Features) -> pd.DataFrame | None:
    """What the previous run's assigner makes of these entities, if they have its features."""
    previous = previous_run(run)
    if previous is None or not set(previous.assigner.space.features) <= set(features.plan.by_name):
        return None
    return features.assigned(previous.assigner)


@agent("Clusterer", "Looking for segments")
def cluster_entities(
    desk: Desk, features: Features, choice: Choice, parameters: Parameters
) -> Clustering:
    settings, plan, table = desk.settings, features.plan, features.load()
    sample = table[:SAMPLE]
    used = [plan.by_name[name] for name in dict.fromkeys([*choice.searched, *choice.focus])]
    space = fit_space(fit_tamings(used, sample), sample)
    ordinary = sample[~space.extreme(sample)]
    if len(ordinary) < 0.8 * len(sample):  # then they are not a few extremes
        ordinary = sample
    cloud = make_cloud(plan, ordinary, space, choice.searched, features.reliability, settings.seed)
    scores = recommend(cloud.points[:, cloud.searched], len(table))

    old, decisions = by_previous_model(desk.run, features), previous_decisions(desk.run)
    as_before = (
        decisions is not None
        and (decisions.parameters.for_clusterer(), decisions.choice.focus)
        == (parameters, choice.focus)
        and unchanged(desk.run, "k_selection", "max_share")
    )
    request = Request(
        algorithms=[parameters.algorithm] if parameters.algorithm else list(scores),
        focus=choice.focus,
        is_log=plan.roles.kind == "events",
        has_purpose=choice.has_purpose,
        k=parameters.k,
        k_range=tuple(parameters.k_range),
        by_silhouette=settings.k_selection == "silhouette",
        max_share=settings.max_share,
        seed=settings.seed,
        previous=old.part[ordinary.index].to_numpy() if as_before and old is not None else None,
    )
    found = Segmenter(cloud, request).run()
    if found is None:
        raise InputError(
            f"{parameters.algorithm or 'Clustering'} cannot divide these entities"
            f"{f' into {parameters.k} segments' if parameters.k else ''}. Drop --algorithm or --k."
        )
    parts = {part: part for part in found.lineage.members}
    assigner = Assigner(space=space, steps=found.lineage.steps, segments=parts)
    fit = _numbered(desk.run, found, assigner, table, old, scores)
    return describe(features, table, fit, parameters.min_silhouette)


def _numbered(
    run: Run,
    found: Found,
    assigner: Assigner,
    table: pd.DataFrame,
    old: pd.DataFrame | None,
    scores: dict[Algorithm, float],
) -> Fit:
    parts, previous, decisions = (
        assigner.assign(table).part,
        previous_run(run),
        previous_decisions(run),
    )
    first_free = decisions.next_number if decisions else 0
    if previous is None:
        segments = number_segments(parts)
    else:
        members = previous.segments if previous.plan.roles.entity else None
        if old is None:  # its features are gone, but its entities may still be here
            then, identity = members, {number: number for number in previous.personas}
            segments = number_segments(parts, then, identity, next_number=first_free)
        else:
            space, sampled = previous.assigner.space, previous.features[:SAMPLE]
            was = previous.segments[sampled.index].to_numpy()
            known = familiar(
                space.points(sampled), was, space.points(table), old.segment.to_numpy()
            )
            old_parts = old.part.where(known, NOISE)
            segments = number_segments(
                parts, old_parts, previous.assigner.segments, members, first_free
            )
    return Fit(
        assigner=assigner.model_copy(update={"segments": segments}),
        lineage=found.lineage.parts,
        algorithm=found.algorithm,
        algorithm_scores=scores,
        k_scores=found.curve,
        measured_on=found.measured_on,
        natural_groups=found.natural_groups,
        notes=found.notes,
        next_number=max(first_free, max(segments.values()) + 1),
    )


@agent("Clusterer", "Merging two segments")
def merge_segments(
    desk: Desk, features: Features, before: Clustering, pair: list[int]
) -> Clustering:
    """The larger of the two keeps its number."""
    desk.decided_by.append("reviewer")
    gone, kept = sorted(pair, key=lambda segment: before.profiles[segment].n_entities)
    old = before.fit.assigner
    segments = {
        part: kept if segment == gone else segment for part, segment in old.segments.items()
    }
    assigner = old.model_copy(update={"segments": segments})
    fit, table = before.fit.model_copy(update={"assigner": assigner}), features.load()
    return describe(features, table, fit, -1)


def describe(
    features: Features, table: pd.DataFrame, fit: Fit, min_silhouette: float
) -> Clustering:
    assigned, plan = features.assigned(fit.assigner), features.plan
    shares = assigned.part.value_counts(normalize=True).to_dict()
    verdict = judge(fit.lineage, fit.assigner.segments, shares, fit.natural_groups, plan.roles.noun)
    profiles = profile_segments(plan, table, assigned.segment.to_numpy())
    points = fit.assigner.space.points(table[:JUDGED_ROWS], fit.measured_on)
    weighted = points * list(fit.measured_on.values())
    silhouette = Judge(weighted, [], 0).silhouette(assigned.segment.to_numpy())

    natural = verdict.structure == "natural"
    blocked = silhouette < min_silhouette and not natural
    issues = _cautions(features, fit, verdict)
    if blocked:
        issues.append(
            f"The silhouette, {silhouette:.2f}, is below the minimum of {min_silhouette}."
        )
    elif silhouette < LOW_SILHOUETTE and not natural:
        issues.append(
            f"The silhouette is low ({silhouette:.2f}): the segments shade into each other."
        )
    outliers = int(assigned.outlier.sum())
    extremes = (
        f"{outliers:,} extreme {plan.roles.noun} were flagged, and did not shape the segments."
    )
    return Clustering(
        fit=fit,
        verdict=verdict,
        silhouette=round(silhouette, 4),
        profiles=profiles,
        message=Message(
            status="blocked" if blocked else "success",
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
            recommendation="reselect_features" if blocked else "proceed",
        ),
    )


def _cautions(features: Features, fit: Fit, verdict: Verdict) -> list[str]:
    by_name = features.plan.by_name
    columns = dict.fromkeys(by_name[name].column or "" for name in fit.assigner.forming())
    cautions = [
        f"{listing(found)} helped to form the segments, and looks like {kind}. If it should only "
        "describe them, give it to --describe-only."
        for kind, looks in (
            ("an outcome", names.is_outcome),
            ("a sensitive attribute", names.is_sensitive),
        )
        if (found := [column for column in columns if looks(column)])
    ]
    if shaky := [
        str(segment) for segment, evidence in verdict.segments.items() if not evidence.trusted
    ]:
        cautions.append(
            f"Do not trust segment(s) {', '.join(shaky)}: they dissolve when the data is resampled."
        )
    return cautions
