"""Is there a valley between two groups, or are they two halves of one heap?

Entities are placed on a line from one group to the other, and counted in three windows: at each
group's median and between them. With one mode, the middle holds no fewer than the emptier end.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtr

ALPHA = 0.002  # strict, since many pairs are tested
DEPTH = 0.85  # with enough entities any ripple is significant; a valley is lower than this
ARC = 0.65  # even by distance, an evenly filled ring cut in two shows a dip nearly this deep
WINDOW = 0.25  # of the distance between the medians
PLACES = np.linspace(0.3, 0.7, 5)
SHRINKAGE = 0.1
MIN_SIDE = 8  # no fewer can reach ALPHA


@dataclass(frozen=True)
class Valley:
    p: float
    depth: float  # the count in the valley over that at the emptier end

    @property
    def is_real(self) -> bool:
        return self.p < ALPHA


NO_VALLEY = Valley(1, 1)


def valley_between(
    a: np.ndarray, b: np.ndarray, curved: bool = False, depth: float = DEPTH
) -> Valley:
    """Test along a straight line; with `curved`, also along the distance to the other group."""
    if min(len(a), len(b)) < MIN_SIDE:
        return NO_VALLEY
    straight = _count(*_held_out_places(a, b), depth)
    if a.shape[1] == 1 or not (straight.is_real or curved):
        return straight
    bent = _count(*_distance_places(a, b), min(depth, ARC))
    if straight.is_real:
        # Seen along a straight line, the two ends of one arc look like two heaps. In many
        # dimensions distances are blunt, so there a mere dip is confirmation enough.
        confirmed = bent.p < 10 * ALPHA if a.shape[1] <= 3 else bent.depth < DEPTH
        return straight if confirmed else NO_VALLEY
    return bent if bent.is_real else _gap(a, b)


def straight_valley(a: np.ndarray, b: np.ndarray) -> Valley:
    """For many dimensions, where distances say too little to confirm it."""
    return _count(*_held_out_places(a, b), DEPTH) if min(len(a), len(b)) >= MIN_SIDE else NO_VALLEY


def _gap(a: np.ndarray, b: np.ndarray) -> Valley:
    """An empty strip too narrow for the windows, with no neighbours across it anywhere."""
    near_a, near_b = KDTree(a), KDTree(b)
    to_b, to_a = near_b.query(a)[0], near_a.query(b)[0]
    for near, own, across in ((near_a, a, to_b), (near_b, b, to_a)):
        if (near.query(own, [MIN_SIDE + 1])[0][:, 0] > across).any():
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


def _held_out_places(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place each half on the line that the other half chose: a line flatters its own choosers."""
    places = np.empty(len(a)), np.empty(len(b))
    for half in (0, 1):
        start, direction = _direction(a[half::2], b[half::2])
        for place, group in zip(places, (a, b), strict=True):
            place[1 - half :: 2] = (group[1 - half :: 2] - start) @ direction
    return places


def _distance_places(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place each entity by how much nearer it is to `b` than to `a`, in up to three dimensions."""
    both = np.vstack([a, b])
    if both.shape[1] > 3:
        _, direction = _direction(a, b)
        direction /= max(float(np.linalg.norm(direction)), 1e-300)
        along = both @ direction
        across = both - np.outer(along, direction)
        across -= across.mean(axis=0)
        both = np.column_stack([along, across @ np.linalg.eigh(across.T @ across)[1][:, -2:]])
    a, b = both[: len(a)], both[len(a) :]
    near_a, near_b = KDTree(a), KDTree(b)
    return (
        near_a.query(a, [2])[0][:, 0] - near_b.query(a)[0],
        near_a.query(b)[0] - near_b.query(b, [2])[0][:, 0],
    )


def _count(on_a: np.ndarray, on_b: np.ndarray, depth: float) -> Valley:
    start, end = np.median(on_a), np.median(on_b)
    if not end > start:
        return NO_VALLEY
    line = np.sort((np.concatenate([on_a, on_b]) - start) / (end - start))
    centres = np.r_[0, 1, PLACES]
    counts = np.searchsorted(line, centres + WINDOW / 2) - np.searchsorted(
        line, centres - WINDOW / 2
    )
    emptier_end, middle = int(counts[:2].min()), int(counts[2:].min())
    if middle >= emptier_end:
        return NO_VALLEY
    return Valley(
        float(bdtr(middle, middle + emptier_end, depth / (1 + depth))), middle / emptier_end
    )
