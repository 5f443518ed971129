"""The ways to divide entities. A new one is a function that yields candidates, and a row."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from segmentry.skills.segmentation.clustering.aimed import by_outcome
from segmentry.skills.segmentation.clustering.algorithms import NOISE, Method, join_by_ward
from segmentry.skills.segmentation.clustering.bells import bells
from segmentry.skills.segmentation.clustering.classes import classes, sparse_views
from segmentry.skills.segmentation.clustering.cloud import Cloud
from segmentry.skills.segmentation.clustering.cuts import (
    Cut,
    algorithm_of,
    all_bells,
    steadiest,
)
from segmentry.skills.segmentation.clustering.discriminant import (
    centres_of,
    renumbered,
    telling_columns,
)
from segmentry.skills.segmentation.clustering.lineage import Division
from segmentry.skills.segmentation.clustering.natural import Groups
from segmentry.skills.segmentation.clustering.problem import OVERSIZED, Basis, Candidate, Problem
from segmentry.skills.segmentation.clustering.topics import topics
from segmentry.skills.segmentation.features.statistics import TEXT

Strategy = Callable[[Problem], Iterator[Candidate]]
SETTLED = 0.9  # borders move to the nearest centres only if this share of entities stays put


def valleys(problem: Problem) -> Iterator[Candidate]:
    """Groups with few entities between them, in any view."""
    skipped = problem.by_silhouette or (problem.on_text and TEXT in problem.cloud.views)
    groups = None if skipped else problem.search.run()
    if groups is None or problem.repeat_an_answer(groups.labels).any():
        return
    if problem.coarser:
        groups = _fewer(problem.cloud, groups, max(problem.goal.counts))
    cloud, labels = problem.cloud, groups.labels
    # Overlapping groups leave no valley, so those of a table or of short histories may be only the
    # coarsest.
    conclusive = (
        not sparse_views(problem)
        if problem.is_log
        else problem.has_purpose
        or (groups.curved and len(problem.focus) <= 3)
        or (
            not problem.is_survey
            and all_bells(cloud.smooth[:, groups.columns], labels, problem.seed)
        )
    )
    yield Candidate(
        natural_division(cloud, groups),
        groups.algorithm,
        Basis.GROUPS,
        problem.judge.clarity(labels),
        conclusive,
        problem.relevance(labels),
    )


def _fewer(cloud: Cloud, groups: Groups, most: int) -> Groups:
    """Valleys still part the unions of such groups."""
    centres = centres_of(cloud.points[:, groups.columns], groups.labels)
    unions = join_by_ward(dict(enumerate(centres)), Counter(groups.labels.tolist()), most)
    union_of = {label: n for n, members in enumerate(unions) for label in members}
    labels = np.array([union_of[label] for label in groups.labels])
    return replace(groups, labels=labels, paths=[groups.paths[own[0]] for own in unions])


def natural_division(cloud: Cloud, groups: Groups) -> Division:
    split_by = [", then ".join(dict.fromkeys(path)) for path in groups.paths]
    columns = groups.columns if groups.curved else telling_columns(cloud.points, groups.labels)
    natural, reason = [True] * len(split_by), "valleys part the groups"
    return Division(groups.labels, columns, reason, split_by, natural, None, not groups.curved)


def cuts(problem: Problem) -> Iterator[Candidate]:
    """A cut of the focus: the steadiest for a log or a purpose, else the clearest."""
    if problem.by_topics:
        return
    k, judge, cut = problem.goal.k, problem.judge, None
    if problem.by_silhouette:
        first = problem.algorithms[0]
        cut = Cut(judge.proposal(first, k or problem.best_k), first)
    elif problem.is_log or problem.has_purpose:
        points, (least, most) = problem.cloud.points[:, problem.focus], problem.sizes
        ks = [k] if k else problem.ks
        cut = steadiest(points, ks, problem.cutter, problem.seed, least, most or OVERSIZED)
    if cut is None or (k and cut.k != k):
        ks = [2] * (min(problem.ks) == 3 and not problem.goal.counts) + problem.ks
        cut = judge.clearest([k] if k else ks, exact=bool(k))
    if cut:
        yield _of_cut(problem, cut, Basis.CUT)


def borders(problem: Problem) -> Iterator[Candidate]:
    """Last time's borders, moved only with the data."""
    if problem.before is None or problem.earlier is None or problem.earlier.strategy:
        return
    if NOISE in problem.before.part.array:
        return
    labels = renumbered(problem.before.part.to_numpy())
    if labels.max() == 0 or np.bincount(labels).min() < problem.search.smallest:
        return
    points = problem.cloud.points[:, problem.focus]
    moved = cdist(points, centres_of(points, labels)).argmin(axis=1)
    if (moved == labels).mean() > SETTLED and len(np.unique(moved)) > labels.max():
        labels = moved
    method: Method = "graded" if problem.is_log or problem.has_purpose else "kmeans"
    yield _of_cut(problem, Cut(labels, method), Basis.BORDERS)


def _of_cut(problem: Problem, cut: Cut, basis: Basis) -> Candidate:
    reason = "a requested k" if problem.goal.k else "a cut of a continuum"
    return Candidate(problem.division(cut, reason), algorithm_of(cut.method), basis, cut.clarity)


STRATEGIES: tuple[Strategy, ...] = (by_outcome, topics, valleys, classes, bells, cuts, borders)
