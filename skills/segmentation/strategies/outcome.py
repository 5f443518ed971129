"""Segments that differ in an outcome, and are still kinds of entity.

Two forms compete to sum up `Problem.places`: a small tree, whose rules are exact and follow any
shape; and clusters with straight borders, which can weigh many features at once.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from segmentry.skills.segmentation.choices import OUTCOME
from segmentry.skills.segmentation.models.prototypes import Prototypes, stored
from segmentry.skills.segmentation.models.rules import RuleTree
from segmentry.skills.segmentation.problem import Candidate, Declined, Division, Problem
from segmentry.skills.segmentation.strategies.algorithms import Clusterer
from segmentry.skills.segmentation.strategies.trees import trees

COUNTS = range(3, 9)


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.target is None:
        raise Declined("No outcome was given, or nothing foretells it.")
    if problem.target.effects is not None:
        raise Declined("The goal is about a treatment's effect on the outcome.")
    counts = problem.goal.counts
    ks = [k for k in counts if k in COUNTS] or counts[:1] or list(COUNTS)
    for k in ks:
        yield Candidate("tree", partial(tree, k=k, most=max(ks), least=problem.useful_sizes[0]), k)
        yield Candidate("logit", partial(_clusters, k=k), k)


def tree(problem: Problem, k: int, most: int, least: float) -> Division | None:
    """With k leaves if it can have so many, of which none has less than the share `least`."""
    grown = problem.cached(_trees, most, least)[: k - 1]
    return _division(problem, grown[-1]) if grown else None


def _trees(problem: Problem, most: int, least: float) -> list[RuleTree]:
    features = [f for f in problem.target.features if not f.is_text] if problem.target else []
    expected = problem.places[problem.rows, :1]
    return list(islice(trees(problem.matrix.table, features, expected, least), most - 1))


def _clusters(problem: Problem, k: int) -> Division | None:
    """K-means on the places, repeated by a multinomial logit that needs no forest to score."""
    from sklearn.linear_model import LogisticRegression

    matrix, places = problem.matrix, problem.places[problem.rows]
    labels = Clusterer(places, problem.seed).labels("kmeans", k)
    if labels.max() + 1 < k:
        return None
    logit = LogisticRegression(max_iter=300, tol=1e-3).fit(matrix.points, labels)
    slopes, levels = logit.coef_, logit.intercept_
    if len(slopes) == 1:
        slopes, levels = np.vstack([0 * slopes, slopes]), np.r_[0, levels]
    # In the space of the k scores, the highest is that of the nearest unit vector.
    model = Prototypes(
        features=matrix.names,
        projection=stored(matrix.weights[:, None] * slopes.T),
        prototypes=stored(np.eye(k)),
        owners=list(range(k)),
        bias=(-2 * levels).round(8).tolist(),
        variance=1,
    )
    return _division(problem, model)


def _division(problem: Problem, model: RuleTree | Prototypes) -> Division | None:
    target = problem.target
    return Division(model, OUTCOME, f"they differ in {target.label}") if target else None
