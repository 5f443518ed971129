"""Keep segments' numbers from one run to the next."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

SAME_SEGMENT = 0.4  # Jaccard; of a segment that splits evenly in two, one half keeps the number


def overlap(new: pd.Series, old: pd.Series) -> pd.DataFrame:
    """The Jaccard index of new labels (rows) with old ones, over the entities that both have."""
    new, old = new.align(old, join="inner")
    shared = pd.crosstab(new.to_numpy(), old.to_numpy())
    either = shared.sum(axis=1).to_numpy()[:, None] + shared.sum(axis=0).to_numpy() - shared
    return (shared / either).drop(index=-1, columns=-1, errors="ignore")


def match(new: pd.Series, olds: Sequence[pd.Series]) -> dict[int, int]:
    """Pair new labels with old ones, one to one, by their best overlap in any of `olds`."""
    tables = [overlap(new, old) for old in olds]
    best = pd.concat(tables).groupby(level=0).max().fillna(0)
    pairs = zip(*linear_sum_assignment(best.to_numpy(), maximize=True), strict=True)
    return {
        int(best.index[row]): int(best.columns[column])
        for row, column in pairs
        if best.iat[row, column] >= SAME_SEGMENT
    }


def same_division(a: pd.Series, b: pd.Series) -> bool:
    return bool(len(set(zip(a, b[a.index], strict=True))) == a.nunique() == b.nunique())


def familiar(
    then: np.ndarray, was: np.ndarray, now: np.ndarray, would_be: np.ndarray
) -> np.ndarray:
    """Which of today's points lie as near their old segment's centre as its members did.

    The old model has to put a new kind of entity somewhere, and that must not count as overlap.
    """
    near = np.zeros(len(now), dtype=bool)
    for segment in np.unique(was):
        members = then[was == segment]
        centre, spread = members.mean(axis=0), members.std(axis=0) + 0.25 * then.std(axis=0) + 1e-9
        old, new = (
            np.linalg.norm((p - centre) / spread, axis=1)
            for p in (members, now[would_be == segment])
        )
        near[would_be == segment] = new <= 1.2 * np.quantile(old, 0.95)
    # If nearly everyone has moved, as when prices rise, the old model's labels are all there is.
    return near if near.mean() > 0.1 else np.ones(len(now), dtype=bool)


def merged_before(parts: np.ndarray, before: pd.DataFrame) -> dict[int, int]:
    """For each part that continues an old one, the segment that the old one belonged to."""
    segment_of = dict(zip(before.part, before.segment, strict=True))
    pairs = match(pd.Series(parts, before.index), [before.part])
    return {part: segment_of[old] for part, old in pairs.items()}


def number_segments(
    groups: pd.Series, olds: Sequence[pd.Series], first_free: int
) -> dict[int, int]:
    """Give each group its old number if it persists in any of `olds`, else a new one by size."""
    numbers = match(groups, olds) if olds else {}
    sizes = groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    fresh = [int(group) for group in sizes.index if group not in numbers and group >= 0]
    return numbers | {group: first_free + n for n, group in enumerate(fresh)}
