"""The strategies. A new one is a file, and a row here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from segmentry.skills.segmentation.choices import EFFECT, OUTCOME, TOPICS
from segmentry.skills.segmentation.models.base import SegmentModel
from segmentry.skills.segmentation.models.by_rule import ByRule
from segmentry.skills.segmentation.models.carve import Carve
from segmentry.skills.segmentation.models.classes import LatentClasses
from segmentry.skills.segmentation.models.density import DenseRegions
from segmentry.skills.segmentation.models.discriminant import fit_discriminant, renumbered
from segmentry.skills.segmentation.models.gaussians import Gaussians
from segmentry.skills.segmentation.models.prototypes import Prototypes, fit_prototypes
from segmentry.skills.segmentation.models.rules import RuleTree
from segmentry.skills.segmentation.problem import (
    Candidate,
    Declined,
    Division,
    Problem,
    SeparationTest,
)
from segmentry.skills.segmentation.strategies import (
    classes,
    cuts,
    effect,
    gaussians,
    outcome,
    topics,
    valleys,
)


@dataclass(frozen=True)
class Strategy:
    propose: Callable[[Problem], Iterable[Candidate]]  # or raises Declined
    model: type[SegmentModel]  # the kind that it adds
    separated: SeparationTest | None = None  # where the usual valley test cannot see its gaps


STRATEGIES = {
    "valleys": Strategy(valleys.propose, Prototypes),
    "cuts": Strategy(cuts.propose, Prototypes),
    "gaussians": Strategy(gaussians.propose, Gaussians),
    "classes": Strategy(classes.propose, LatentClasses, classes.separated),
    TOPICS: Strategy(topics.propose, Prototypes, topics.separated),
    OUTCOME: Strategy(outcome.propose, RuleTree),
    EFFECT: Strategy(effect.propose, RuleTree),
}


def model_kinds() -> dict[str, type[SegmentModel]]:
    kinds = [strategy.model for strategy in STRATEGIES.values()]
    kinds += [ByRule, Carve, DenseRegions]  # these are made from what a strategy found
    return {kind.model_fields["kind"].default: kind for kind in kinds}


def candidates_for(problem: Problem) -> tuple[list[Candidate], dict[str, str]]:
    """Also return why each strategy that declined did so."""
    candidates, declined = list[Candidate](), {}
    for name, strategy in STRATEGIES.items():
        try:
            own = list(strategy.propose(problem))
        except Declined as reason:
            declined[name] = str(reason)
        else:
            candidates += (replace(c, strategy=name, separated=strategy.separated) for c in own)
    if start := problem.start:
        row = STRATEGIES.get(start.strategy)
        test = row.separated if row else None
        candidates.append(Candidate("previous", _warm_start, None, "", start.strategy, test, True))
    return candidates, declined


def _warm_start(problem: Problem) -> Division | None:
    start, matrix = problem.start, problem.matrix
    if start is None:
        return None
    labels = start.labels.to_numpy()[problem.rows]
    placed = labels >= 0
    if len(set(labels[placed])) < 2:
        return None
    if problem.target:  # people act on these borders, so they stay just where they are
        model = start.model.renumbered()
    elif problem.on_text and not len(matrix.columns(start.model.features)):
        # Each fit of a text has features of its own. Some texts may have only new words.
        points = matrix.points[:, problem.focus]
        learnt = fit_discriminant(points[placed], renumbered(labels[placed]))
        labels = renumbered(labels if placed.all() else learnt.predict(points))
        model = fit_prototypes(matrix, problem.focus, labels, linear=True)
    else:
        model = start.model.refit(matrix.of(placed), renumbered(labels[placed]))
    return Division(model, start.algorithm, "they are the previous run's segments")
