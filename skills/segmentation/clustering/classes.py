"""The strategy for counts: a log's events by category and by time, or a survey's answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segmentry.skills.segmentation.clustering.cuts import HANDFUL
from segmentry.skills.segmentation.clustering.discriminant import explained, renumbered
from segmentry.skills.segmentation.clustering.lineage import Division
from segmentry.skills.segmentation.clustering.problem import Basis, Candidate, Problem
from segmentry.skills.segmentation.clustering.stability import (
    STABLE,
    Refit,
    repeatability,
)
from segmentry.skills.segmentation.features.statistics import TIMING
from segmentry.skills.segmentation.mixtures.counts import Block
from segmentry.skills.segmentation.mixtures.latent import (
    Classes,
    Counts,
    class_ladder,
    fit_classes,
    settle,
)
from segmentry.skills.segmentation.mixtures.smoothness import (
    LUMPS,
    VALLEY,
    Contrast,
    contrasts,
    linked,
)
from segmentry.skills.segmentation.mixtures.step import ClassStep
from segmentry.skills.words import joined

CLASSES = "classes"
DENSE = 3  # with this many draws for each level, shares are sharp enough for valleys to show
SURVEY_ROWS = 2_000
TELLING = 0.1  # of the variance that the classes explain in the feature that they explain best


def sparse_views(problem: Problem) -> list[str]:
    """The views of a log in which entities have too few events for the levels."""
    table = problem.cloud.table
    few = (b for b in problem.blocks if table[b.trials].median() < DENSE * len(b.features))
    return list(dict.fromkeys(block.view for block in few))


@dataclass(frozen=True)
class Mixture:
    blocks: list[Block]
    counts: Counts
    model: Classes
    gain: float = 0  # in cost, over one class

    @cached_property
    def contrasts(self) -> dict[tuple[int, int], Contrast]:
        return contrasts(self.model, self.counts)

    @cached_property
    def lumps(self) -> np.ndarray:
        """The classes' groups, when those that one bell explains as well are joined."""
        return linked(
            self.model.k,
            (p for p, c in self.contrasts.items() if c.lumps < LUMPS and c.valley < VALLEY),
        )

    @cached_property
    def families(self) -> np.ndarray:
        """The classes' groups, when all that no valley parts are joined."""
        return linked(self.model.k, (p for p, c in self.contrasts.items() if c.valley < VALLEY))

    def refit(self, owners: np.ndarray) -> Refit:
        """Fit other rows from scratch. A new class goes to the group that is most like it."""

        def refit(rows: np.ndarray, seed: int) -> np.ndarray:
            counts, model = self.counts.of(rows), self.model
            again = fit_classes(counts, model.k, model.concentrations, np.random.default_rng(seed))
            members = again.posterior(counts)
            if owners.max() + 1 < model.k:
                owned = model.posterior(counts) @ np.eye(owners.max() + 1)[owners]
                return (members.T @ owned).argmax(axis=1)[members.argmax(axis=1)]
            return members.argmax(axis=1)

        return refit


def classes(problem: Problem) -> Iterator[Candidate]:
    """The likeliest classes; in a refit, last time's too, moved with the data."""
    if len(problem.algorithms) == 1 or not problem.allows(CLASSES):
        return
    kept = _continued(problem)
    if kept:
        yield kept
    fresh = _of_log(problem) if problem.is_log else _of_survey(problem)
    for candidate in filter(None, fresh):
        finer = kept is None or sum(candidate.division.natural) > kept.division.k
        yield candidate if finer else replace(candidate, basis=Basis.LIKELY)


def _counts(problem: Problem, blocks: list[Block]) -> Counts:
    table = problem.cloud.table[: None if problem.is_log else SURVEY_ROWS]
    return Counts([block.counts(table) for block in blocks])


def _ladder(problem: Problem, blocks: list[Block]) -> list[Mixture]:
    """The best first."""
    counts = _counts(problem, blocks)
    fits = class_ladder(counts, problem.search.smallest, problem.seed)
    one = next(iter(fits))
    return [Mixture(blocks, counts, fits[cost], one - cost) for cost in sorted(fits)]


def _of_log(problem: Problem) -> Iterator[Candidate | None]:
    """Each view's classes; and before them one model of several views, if those go together."""
    found = []
    for view in sparse_views(problem):
        best = _ladder(problem, [block for block in problem.blocks if block.view == view])[0]
        # Everyone has habits of time, and they are lumpy. Only a valley makes groups of them.
        if (best.families if view == TIMING else best.lumps).max() > 0:
            found.append(best)
    found.sort(key=lambda mixture: -mixture.gain)
    if len(found) > 1:
        joint = _ladder(problem, [block for mixture in found for block in mixture.blocks])[0]
        if joint.gain > sum(mixture.gain for mixture in found):
            found.insert(0, joint)
    yield from (_candidate(problem, mixture, mixture.lumps) for mixture in found)


def _of_survey(problem: Problem) -> Iterator[Candidate | None]:
    """The most classes, to a handful, that come out again; or the families that valleys part."""
    if not problem.is_survey:
        return
    best, *others = _ladder(problem, problem.blocks)
    if best.model.k == 1:
        return
    natural = _candidate(problem, best, best.families)
    natural = natural if natural and natural.basis is Basis.GROUPS else None
    fewest = natural.division.k + 1 if natural else 2
    allowed = problem.goal.counts or range(2, min(HANDFUL, best.model.k) + 1)
    finer = [m for m in (best, *others) if m.model.k in allowed and m.model.k >= fewest]
    for mixture in sorted(finer, key=lambda mixture: -mixture.model.k):
        own, labels = (
            np.arange(mixture.model.k),
            mixture.model.posterior(mixture.counts).argmax(axis=1),
        )
        last = not natural and mixture.model.k == min(m.model.k for m in finer)
        if last or repeatability(labels, mixture.refit(own), problem.seed + 1).min() >= STABLE:
            yield _candidate(problem, mixture, own)
            return
    yield natural


def _continued(problem: Problem) -> Candidate | None:
    step = problem.earlier.steps[0] if problem.earlier else None
    if not isinstance(step, ClassStep):
        return None
    counts, model = _counts(problem, step.blocks), step.classes
    moved = Mixture(
        step.blocks, counts, settle(counts, model.posterior(counts), model.concentrations)
    )
    candidate = _candidate(problem, moved, renumbered(np.array(step.owners)))
    return candidate and replace(candidate, basis=Basis.BORDERS)


def _candidate(problem: Problem, mixture: Mixture, owners: np.ndarray) -> Candidate | None:
    """`owners` gives each class its group."""
    model, table = mixture.model, problem.cloud.table[: len(mixture.counts)]
    posterior = model.posterior(mixture.counts)
    while True:  # a group in which no one is likeliest joins the one that its members go to
        labels = (posterior @ np.eye(owners.max() + 1)[owners]).argmax(axis=1)
        if not (empty := np.setdiff1d(owners, labels)).size:
            break
        heir = np.bincount(labels, posterior[:, owners == empty[0]].sum(axis=1)).argmax()
        owners = renumbered(np.where(owners == empty[0], heir, owners))
    if labels.max() == 0:
        return None
    names = [name for block in mixture.blocks for name in block.features]
    filled = table[names].fillna(table[names].mean()).fillna(0)
    told = {name: explained(filled[[name]].to_numpy(), labels) for name in names}
    rule = ClassStep(
        parent=0,
        features=[name for name in names if told[name] >= TELLING * max(told.values())],
        blocks=mixture.blocks,
        weights=model.weights.tolist(),
        level_chances=model.chances.tolist(),
        concentrations=model.concentrations.tolist(),
        owners=owners.tolist(),
    )
    natural = np.array(
        [
            not np.isin(mixture.families[owners != n], mixture.families[owners == n]).any()
            for n in range(labels.max() + 1)
        ]
    )
    natural &= ~problem.repeat_an_answer(labels)
    shown = np.bincount(labels)[natural].sum() > len(labels) / 2
    views = list(
        dict.fromkeys(b.view for b in mixture.blocks if set(b.features) & set(rule.features))
    )
    division = Division(
        labels,
        problem.cloud.columns(
            [n for n in rule.features if n in problem.cloud.names] or problem.cloud.names
        ),
        "they are the likeliest classes",
        [joined(views)] * len(natural),
        natural.tolist(),
        refit=mixture.refit(owners),
        rule=rule,
    )
    on_focus = {problem.cloud.names[n] for n in problem.focus} <= set(names) and len(views) == 1
    asked = not problem.has_purpose or (on_focus and (problem.is_log or problem.goal.binding))
    return Candidate(
        division,
        "latent_classes",
        Basis.GROUPS if shown else Basis.LIKELY,
        conclusive=bool(shown),
        relevance=1 if asked else problem.relevance(labels) * shown,
        mixture=CLASSES,
        view=views[0] if len(views) == 1 else "",
    )
