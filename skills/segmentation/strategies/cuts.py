"""Cuts into a given number of segments, for entities that may have no groups at all."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.evidence.evidence import distances_of, silhouette
from segmentry.skills.segmentation.models.prototypes import fit_prototypes
from segmentry.skills.segmentation.problem import (
    HANDFUL,
    Candidate,
    Declined,
    Division,
    Problem,
    Task,
)
from segmentry.skills.segmentation.strategies.algorithms import METHODS, Clusterer, Method

# DBSCAN takes no k, fuzzy c-means nearly repeats k-means, and mixtures are a strategy of their own.
WITNESSES: tuple[Method, ...] = ("kmeans", "hierarchical", "along_graph")


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.task is Task.OUTCOME:
        raise Declined("The segments are to differ in an outcome.")
    ks, start = problem.ks, problem.start
    if problem.task is Task.SILHOUETTE:
        yield from (_candidate(curve_algorithm(problem), k) for k in ks)
        return
    # These let a half show whether the previous run's segments can be found again.
    before = [len(start.model.parts)] if start else []
    if problem.task is Task.EXPLORE:
        own = [method for method in WITNESSES if METHODS[method][0] in problem.algorithms]
        ks = sorted({*ks, *before, *([] if problem.goal.counts else [min(ks) - 1])} - {1})
        yield from (_candidate(method, k) for method in own or [problem.cutter] for k in ks)
        return
    nearest = sorted(ks, key=lambda k: (abs(k - HANDFUL), k))[:4]
    if problem.task is Task.ACT:
        yield from (_candidate(_steadiest(problem), k) for k in sorted({*nearest, *before}))
    yield from (_candidate(_steadiest(problem), min(nearest), view) for view in problem.views)


def _steadiest(problem: Problem) -> Method:
    return "graded" if problem.cutter == "kmeans" else problem.cutter


def _candidate(method: Method, k: int, view: str = "") -> Candidate:
    return Candidate(method, partial(cut, method=method, k=k, view=view), k, view)


def cut(problem: Problem, k: int, method: Method | None = None, view: str = "") -> Division | None:
    """Of the focus, or of one view."""
    method, columns = method or _steadiest(problem), problem.sample.views.get(view, problem.focus)
    # The graded k-means is quick, and the more entities it has, the steadier its borders are.
    matrix = problem.matrix if method == "graded" else problem.pooled
    if len(matrix) <= k:
        return None
    labels = problem.cached(_clusterer, tuple(columns), len(matrix)).labels(method, k)
    if labels.max() == 0:
        return None
    model = fit_prototypes(matrix, columns, labels, linear=method not in ("kmeans", "graded"))
    reason = "a requested k" if problem.goal.k else "a cut of a continuum"
    return Division(model, METHODS[method][0], reason)


def _clusterer(problem: Problem, columns: tuple[int, ...], rows: int) -> Clusterer:
    return Clusterer(problem.matrix.points[:rows, columns], problem.seed, restarts=2)


def curve_algorithm(problem: Problem) -> Algorithm:
    """The recommended one of those that take a k."""
    return min(problem.algorithms, key=lambda algorithm: algorithm == "dbscan")


def silhouette_curve(problem: Problem, columns: tuple[int, ...]) -> dict[int, float]:
    clusterer = problem.cached(_clusterer, columns, len(problem.pooled))
    distances = distances_of(clusterer.points)
    proposals = (clusterer.labels(curve_algorithm(problem), k) for k in problem.ks)
    return {
        int(labels.max()) + 1: round(silhouette(distances, labels[: len(distances)]), 4)
        for labels in proposals
        if np.any(labels)
    }
