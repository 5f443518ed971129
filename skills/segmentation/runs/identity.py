"""Keep segments' numbers from one run to the next, and say what changed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from segmentry.skills.frozen import Frozen
from segmentry.skills.words import percent

SAME_SEGMENT = 0.4  # Jaccard; of a segment that splits evenly in two, one half keeps the number
MATERIAL_SHARE_CHANGE = 0.05
MATERIAL_MOVED = 0.1  # of the entities, by the new borders alone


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


def number_segments(
    parts: pd.Series,
    old_parts: pd.Series | None = None,
    old_segments: Mapping[int, int] | None = None,
    old_members: pd.Series | None = None,
    next_number: int = 0,
) -> dict[int, int]:
    """Map each part to its segment's number: the old one if it persists, else a new one by size.

    `old_parts` are what the old model makes of today's entities, and `old_members` the segments
    that it gave at the time. Parts that a reviewer merged then are merged again.
    """
    joined = {int(part): int(part) for part in parts.unique() if part >= 0}
    numbers: dict[int, int] = {}
    if old_parts is not None and old_segments:
        first_in: dict[int, int] = {}
        for part, old in match(parts, [old_parts]).items():
            joined[part] = first_in.setdefault(old_segments[old], part)
        olds = [old_parts.map(old_segments).fillna(-1).astype(int)]
        if old_members is not None and parts.index.isin(old_members.index).mean() > 0.2:
            olds.append(old_members)
        numbers = match(parts.map(joined).fillna(-1).astype(int), olds)
    sizes = (
        parts.map(joined).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    fresh = [int(group) for group in sizes.index if group not in numbers]
    numbers |= {group: next_number + n for n, group in enumerate(fresh)}
    return {part: numbers[group] for part, group in joined.items()}


class Changes(Frozen):
    """How a run differs from the one that it continues."""

    previous: str
    previous_names: dict[int, str]
    appeared: list[int]
    vanished: list[int]
    share_before: dict[int, float]
    share_now: dict[int, float]
    moves: dict[int, dict[int, int]]  # entities by their segment then, and now
    joined: int
    left: int
    moved_share: float  # of the entities in both runs
    reassigned_share: float  # whom the old model would put elsewhere today: the borders' doing
    material: list[str]  # the changes that deserve a person's look


def compare(
    now: pd.Series,
    before: pd.Series,
    by_old_model: pd.Series,
    names: Mapping[int, str],
    old_names: Mapping[int, str],
    previous: str,
) -> Changes:
    share_now, share_before = (labels.value_counts(normalize=True) for labels in (now, before))
    new, old = now.align(before, join="inner")
    moves = pd.crosstab(old.to_numpy(), new.to_numpy())
    appeared, vanished = sorted({*names} - {*old_names}), sorted({*old_names} - {*names})
    reassigned = float((now != by_old_model).mean())
    material = [f"{names[n]!r} appeared, as segment {n}." for n in appeared]
    material += [f"{old_names[n]!r} (segment {n}) vanished." for n in vanished]
    material += [
        f"{names[n]!r} went from {percent(share_before[n])} to {percent(share_now[n])}."
        for n in sorted({*names} & {*old_names})
        if abs(share_now[n] - share_before[n]) >= MATERIAL_SHARE_CHANGE
    ]
    if reassigned >= MATERIAL_MOVED:
        material.append(f"The borders moved: {percent(reassigned)} are now on another side.")
    return Changes(
        previous=previous,
        previous_names=dict(old_names),
        appeared=appeared,
        vanished=vanished,
        share_before=share_before.sort_index().round(4).to_dict(),
        share_now=share_now.sort_index().round(4).to_dict(),
        moves=moves.to_dict("index"),
        joined=len(now) - len(new),
        left=len(before) - len(old),
        moved_share=round(float((new != old).mean()), 4) if len(new) else 0,
        reassigned_share=round(reassigned, 4),
        material=material,
    )
