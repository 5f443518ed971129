"""Latent classes, for counts: a log's events by category and by time, or a table's answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from segmentry.skills.segmentation.evidence.separation import parted_by_valleys
from segmentry.skills.segmentation.features.select import MAX_FEATURES
from segmentry.skills.segmentation.features.statistics import TIMING
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.mixtures.latent import Classes, Counts, class_ladder
from segmentry.skills.segmentation.mixtures.smoothness import LUMPS, VALLEY, linked, pair_tests
from segmentry.skills.segmentation.models.classes import LatentClasses, counts_of, latent_classes
from segmentry.skills.segmentation.problem import Candidate, Declined, Division, Problem, Task

DENSE = 3  # with this many draws for each level, shares are sharp enough for valleys to show
# A fit's time grows with the cube of the levels. Of a wider table's numbers, only the
# selected ones count. Every answer in words does, since each says so little alone.
MAX_BLOCKS = 2 * MAX_FEATURES
METHOD = "latent_classes"


@dataclass(frozen=True)
class Ladder:
    blocks: list[Block]
    table: pd.DataFrame
    counts: Counts
    fits: dict[float, Classes]  # by their cost, from one class up

    @property
    def best(self) -> Classes:
        return self.fits[min(self.fits)]

    @property
    def gain(self) -> float:
        return next(iter(self.fits)) - min(self.fits)

    def division(self, classes: Classes) -> Division:
        model = latent_classes(self.blocks, classes, self.table, self.counts)
        return Division(model, METHOD, "they are the likeliest classes")


def propose(problem: Problem) -> Iterator[Candidate]:
    if len(problem.algorithms) == 1 or problem.task not in (Task.EXPLORE, Task.ACT):
        raise Declined("The goal asks for something else.")
    if problem.is_log and (views := _sparse_views(problem)):
        for view in views:
            yield Candidate(METHOD, partial(_of_view, view=view), view=view, weighs=True)
        yield Candidate(METHOD, partial(_of_views, views=views), weighs=True)
    elif problem.is_log:
        raise Declined("The entities have so many events that their shares speak for themselves.")
    elif problem.blocks and (problem.task is Task.EXPLORE or problem.is_survey):
        yield Candidate(METHOD, _of_table)
        for k in sorted({2, *problem.ks}) if problem.task is Task.EXPLORE else ():
            yield Candidate(METHOD, partial(_of_table, k=k), k)


def separated(problem: Problem, model: LatentClasses, labels: np.ndarray) -> np.ndarray:
    """Chance fills every valley in so few counts, so the test is of what lies behind them."""
    if not (problem.is_log or problem.is_survey):  # the bins of numbers would make gaps
        return parted_by_valleys(problem, model, labels)
    tests = pair_tests(model.classes, counts_of(model.blocks, _table(problem)))
    smooth = (pair for pair, test in tests.items() if problem.weight * test.valley < VALLEY)
    families, owners = linked(len(model.owners), smooth), np.array(model.owners)
    shared = [np.isin(families[owners != n], families[owners == n]).any() for n in model.parts]
    return ~np.array(shared)


def _sparse_views(problem: Problem) -> tuple[str, ...]:
    """Those in which entities have too few events for the levels."""
    table = problem.sample.table
    few = (b for b in problem.blocks if table[b.trials].median() < DENSE * len(b.features))
    return tuple(dict.fromkeys(block.view for block in few))


def _table(problem: Problem) -> pd.DataFrame:
    return (problem.matrix if problem.is_log else problem.pooled).table


def _ladder(problem: Problem, views: tuple[str, ...]) -> Ladder:
    blocks = [block for block in problem.blocks if block.view in views or not views]
    if len(blocks) > MAX_BLOCKS:
        selected = set(problem.sample.names)
        blocks = [b for b in blocks if b.worded or selected & {*b.features}] or blocks
    counts = counts_of(blocks, _table(problem))
    most = 20 if problem.is_log else max(problem.ks)
    fits = class_ladder(counts, most, problem.smallest, problem.weight, problem.seed)
    return Ladder(blocks, _table(problem), counts, fits)


def _of_table(problem: Problem, k: int | None = None) -> Division | None:
    ladder = problem.cached(_ladder, ())
    classes = next((fit for fit in ladder.fits.values() if fit.k == (k or ladder.best.k)), None)
    return ladder.division(classes) if classes else None


def _is_lumpy(problem: Problem, view: str) -> bool:
    """Whether some of the view's classes are more than stretches of one smooth scale."""
    ladder = problem.cached(_ladder, (view,))
    tests, weight = pair_tests(ladder.best, ladder.counts), problem.weight
    # Everyone has habits of time, and they are lumpy. Only a valley makes groups of them.
    smooth = (
        pair
        for pair, test in tests.items()
        if weight * test.valley < VALLEY and (view == TIMING or weight * test.lumps < LUMPS)
    )
    return bool(linked(ladder.best.k, smooth).any())


def _of_view(problem: Problem, view: str) -> Division | None:
    ladder = problem.cached(_ladder, (view,))
    return ladder.division(ladder.best) if problem.cached(_is_lumpy, view) else None


def _of_views(problem: Problem, views: tuple[str, ...]) -> Division | None:
    """One model of all the views that have classes, if those go together."""
    views = tuple(view for view in views if problem.cached(_is_lumpy, view))
    if len(views) < 2:
        return None
    joint, apart = _ladder(problem, views), (problem.cached(_ladder, (view,)) for view in views)
    return joint.division(joint.best) if joint.gain > sum(own.gain for own in apart) else None
