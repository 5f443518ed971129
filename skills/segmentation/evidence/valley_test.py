"""Is there a valley between two groups, or are they two halves of one heap?

Entities are placed on a line from one group to the other, and counted in three windows: at each
group's median and between them. With one mode, the middle holds no fewer than the emptier end.

That is not so for features of a few events: those who came once lie apart from those who came
twice. So for a log the same windows are counted in a reference population that has no groups.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import betainc

from segmentry.skills.segmentation.problem import MIN_GROUP

ALPHA = 0.002  # strict, since many pairs are tested
DEPTH = 0.85  # with enough entities any ripple is significant; a valley is lower than this
ARC = 0.65  # even by distance, an evenly filled ring cut in two shows a dip nearly this deep
WINDOW = 0.25  # of the distance between the medians
PLACES = np.linspace(0.3, 0.7, 5)
SHRINKAGE = 0.1

Places = tuple[np.ndarray, np.ndarray, np.ndarray]  # of each group's entities, and simulated ones


@dataclass(frozen=True)
class Valley:
    p: float
    depth: float  # the count in the valley over that at the emptier end

    @property
    def is_real(self) -> bool:
        return self.p < ALPHA


NO_VALLEY = Valley(1, 1)


def valley_between(
    a: np.ndarray,
    b: np.ndarray,
    curved: bool = False,
    depth: float = DEPTH,
    reference: np.ndarray | None = None,
    weight: float = 1,
) -> Valley:
    """Test along a straight line; with `curved`, also along the distance to the other group.

    `reference` has the simulated entities that lie among the two groups. Each real one counts
    for `weight`.
    """
    if min(len(a), len(b)) * weight < MIN_GROUP - 1:
        return NO_VALLEY
    simulated = a[:0] if reference is None else reference
    straight = _count(*_held_out_places(a, b, simulated), depth, weight)
    if a.shape[1] == 1 or not (straight.is_real or curved):
        return straight
    # Seen along a straight line, the two ends of one arc look like two heaps. In many dimensions
    # distances are blunt, so there a mere dip is confirmation enough.
    if straight.is_real and a.shape[1] > 3:
        dip = _count(*_distance_places(a, b, a[:0]), depth, weight)
        return straight if dip.depth < DEPTH else NO_VALLEY
    bent = _count(*_distance_places(a, b, simulated), min(depth, ARC), weight)
    if straight.is_real:
        return straight if bent.p < 10 * ALPHA else NO_VALLEY
    # Whole numbers of events leave narrow empty strips everywhere.
    return bent if bent.is_real or reference is not None else _gap(a, b)


def straight_valley(
    a: np.ndarray, b: np.ndarray, depth: float = DEPTH, weight: float = 1
) -> Valley:
    """For many dimensions, where distances say too little to confirm it."""
    if min(len(a), len(b)) * weight < MIN_GROUP - 1:
        return NO_VALLEY
    return _count(*_held_out_places(a, b, a[:0]), depth, weight)


def _gap(a: np.ndarray, b: np.ndarray) -> Valley:
    """An empty strip too narrow for the windows, with no neighbours across it anywhere."""
    near_a, near_b = KDTree(a), KDTree(b)
    to_b, to_a = near_b.query(a)[0], near_a.query(b)[0]
    for near, own, across in ((near_a, a, to_b), (near_b, b, to_a)):
        if (near.query(own, [MIN_GROUP + 1])[0][:, 0] > across).any():
            return NO_VALLEY
    # Of three equal strips, the middle one is empty; it could have been anywhere.
    beside = min((across < 2 * to_b.min()).sum() for across in (to_b, to_a))
    return Valley(min(1, (len(a) + len(b)) * 3.0 ** -int(beside)), 0)


def _direction(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre of `a`, and the discriminant scaled so that the centre of `b` is at 1."""
    start, end = a.mean(axis=0), b.mean(axis=0)
    offsets = np.vstack([a - start, b - end])
    n, width = offsets.shape
    scatter = offsets.T @ offsets
    scatter[np.diag_indices(width)] += (SHRINKAGE + width / n) * np.trace(scatter) / width + 1e-9
    direction = np.linalg.solve(scatter, end - start)
    return start, direction / max(direction @ (end - start), 1e-300)


def _held_out_places(a: np.ndarray, b: np.ndarray, simulated: np.ndarray) -> Places:
    """Place each half on the line that the other half chose: a line flatters its own choosers."""
    places = np.empty(len(a)), np.empty(len(b)), np.empty(len(simulated))
    for half in (0, 1):
        start, direction = _direction(a[half::2], b[half::2])
        for place, group in zip(places, (a, b, simulated), strict=True):
            place[1 - half :: 2] = (group[1 - half :: 2] - start) @ direction
    return places


def _distance_places(a: np.ndarray, b: np.ndarray, simulated: np.ndarray) -> Places:
    """Place each entity by how much nearer it is to `b` than to `a`, in up to three dimensions."""
    if a.shape[1] > 3:
        both, (_, direction) = np.vstack([a, b]), _direction(a, b)
        direction /= max(float(np.linalg.norm(direction)), 1e-300)
        across = both - np.outer(both @ direction, direction)
        across -= across.mean(axis=0)
        axes = np.column_stack([direction, np.linalg.eigh(across.T @ across)[1][:, -2:]])
        a, b, simulated = a @ axes, b @ axes, simulated @ axes
    near_a, near_b = (KDTree(own, 32, compact_nodes=False, balanced_tree=False) for own in (a, b))
    return (
        near_a.query(a, [2])[0][:, 0] - near_b.query(a)[0],
        near_a.query(b)[0] - near_b.query(b, [2])[0][:, 0],
        near_a.query(simulated)[0] - near_b.query(simulated)[0],
    )


def _count(
    on_a: np.ndarray, on_b: np.ndarray, simulated: np.ndarray, depth: float, weight: float
) -> Valley:
    start, end = np.median(on_a), np.median(on_b)
    if not end > start:
        return NO_VALLEY

    def counted(places: np.ndarray) -> tuple[int, int]:
        line, centres = np.sort((places - start) / (end - start)), np.r_[0, 1, PLACES]
        counts = np.searchsorted(line, centres + WINDOW / 2)
        counts -= np.searchsorted(line, centres - WINDOW / 2)
        return int(counts[2:].min()), int(counts[:2].min())

    middle, emptier_end = counted(np.concatenate([on_a, on_b]))
    if middle >= emptier_end:
        return NO_VALLEY
    by_chance, beside = counted(simulated)
    depth *= min(1, (by_chance + 1) / (beside + 1))
    weight = min(weight, 1 + MIN_GROUP / emptier_end)  # only a small group needs it
    # The binomial chance of so few in the middle, in the form that takes fractions of an entity.
    p = betainc(weight * emptier_end, weight * middle + 1, 1 / (1 + depth))
    return Valley(float(p), middle / emptier_end)
