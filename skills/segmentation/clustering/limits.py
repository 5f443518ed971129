"""Bring a division to the number and the sizes of segments that were asked for."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from segmentry.skills.segmentation.clustering.cuts import steadiest
from segmentry.skills.segmentation.clustering.discriminant import centres_of, renumbered
from segmentry.skills.segmentation.clustering.lineage import Division, Lineage
from segmentry.skills.segmentation.clustering.problem import OVERSIZED, Problem
from segmentry.skills.words import percent

NEARLY_EVERYONE = 0.95  # a group this large is the population, less a few oddities
MAX_DEPTH = 2


def at_most(problem: Problem, division: Division) -> Division:
    """Join the two groups whose union spreads least (Ward's rule), until k are left."""
    k, points = problem.goal.k, problem.cloud.points[:, division.columns]
    while k and division.k > k:
        labels = division.labels
        sizes, centres = np.bincount(labels), centres_of(points, labels)
        costs = cdist(centres, centres, "sqeuclidean") / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = sorted(np.unravel_index(costs.argmin(), costs.shape))
        division = replace(
            division,
            labels=renumbered(np.where(labels == b, a, labels)),
            split_by=division.split_by[:b] + division.split_by[b + 1 :],
            straight=False,  # a union need not be convex
        )
    return division


def cut_to(problem: Problem, lineage: Lineage, k: int) -> None:
    """Halve the most spread-out part until there are k."""
    points = problem.cloud.points[:, problem.focus]
    while len(lineage.members) < k:
        spread = {n: len(own) * points[own].var(axis=0).sum() for n, own in lineage.members.items()}
        widest = sorted(spread, key=lambda part: -spread[part])
        if not any(_divide(problem, lineage, part, [2], "a requested k") for part in widest):
            return


def _divide(problem: Problem, lineage: Lineage, part: int, ks: list[int], reason: str) -> bool:
    points = problem.cloud.points[np.ix_(lineage.members[part], problem.focus)]
    ks = [k for k in ks if k <= len(np.unique(points, axis=0))]
    cut = steadiest(points, ks, problem.cutter, 1, problem.seed) if len(points) > 3 else None
    if cut:
        lineage.divide(part, problem.division(cut, reason))
    return cut is not None


def deepen(problem: Problem, lineage: Lineage) -> list[str]:
    """Try to divide the segments that are too large. Say why any stays whole."""
    asked = problem.goal.max_share
    limit, waiting, notes = asked or OVERSIZED, list(lineage.members), []
    while waiting:
        part = waiting.pop(0)
        share, node, before = lineage.share(part), lineage.parts[part], len(lineage.parts)
        if share <= limit:
            continue
        if node.depth < MAX_DEPTH:
            pieces = max(2, int(np.ceil(1.3 * share / limit)))
            if asked:
                _divide(problem, lineage, part, [pieces], "it was over the size limit")
            elif problem.has_purpose or share > NEARLY_EVERYONE:
                _divide(problem, lineage, part, [pieces, pieces + 1], "it was too large to act on")
        waiting += list(lineage.parts)[before:]
        if part in lineage.members:
            why = "no valley divides it. --max-share cuts it regardless."
            if asked or node.depth == MAX_DEPTH:
                why = "it could not be divided further."
            notes.append(
                f"One segment holds about {percent(share)} of the entities and stays whole: {why}"
            )
    return notes
