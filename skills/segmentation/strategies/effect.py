"""Segments that differ in what a treatment does to them: small trees that sum up its effects."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from segmentry.skills.segmentation.choices import EFFECT
from segmentry.skills.segmentation.models.rules import RuleTree
from segmentry.skills.segmentation.problem import Candidate, Declined, Division, Problem
from segmentry.skills.segmentation.strategies.trees import trees

COUNTS = range(2, 7)


def propose(problem: Problem) -> Iterator[Candidate]:
    if problem.target is None or problem.target.effects is None:
        raise Declined("No treatment was given, or nothing tells whom it moves.")
    counts = problem.goal.counts
    ks = [k for k in counts if k in COUNTS] or counts[:1] or list(COUNTS)
    for k in ks:
        yield Candidate("tree", partial(_tree, k=k, most=max(ks)), k)


def _tree(problem: Problem, k: int, most: int) -> Division | None:
    grown = problem.cached(_trees, most)[: k - 1]
    if not (grown and problem.target):
        return None
    return Division(grown[-1], EFFECT, f"they differ in {problem.target.label}")


def _trees(problem: Problem, most: int) -> list[RuleTree]:
    features = [f for f in problem.target.features if not f.is_text] if problem.target else []
    effects, least = problem.places[problem.rows], problem.useful_sizes[0]
    return list(islice(trees(problem.matrix.table, features, effects, least), most - 1))
