"""What changed from one run to the next."""

from collections.abc import Mapping

import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.words import percent

MATERIAL_SHARE_CHANGE = 0.05
MATERIAL_MOVED = 0.1  # of the entities, by the new borders alone
MATERIAL_TURNOVER = 0.2  # of the entities, or of the rows; a truncated export shows here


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
    # Of those who changed segment, how many the old model would have left where they were.
    moved_by_borders: int | None = None
    material: list[str]  # the changes that deserve a person's look

    @property
    def moved(self) -> int:
        return sum(n for was, row in self.moves.items() for now, n in row.items() if now != was)


def compare(
    now: pd.Series,
    before: pd.Series,
    by_old_model: pd.Series | None,
    names: Mapping[int, str],
    old_names: Mapping[int, str],
    previous: str,
    others: list[str],
) -> Changes:
    share_now, share_before = (labels.value_counts(normalize=True) for labels in (now, before))
    new, old = now.align(before, join="inner")
    moves = pd.crosstab(old.to_numpy(), new.to_numpy())
    appeared, vanished = sorted({*names} - {*old_names}), sorted({*old_names} - {*names})
    reassigned, by_borders = 0.0, None
    if by_old_model is not None:
        reassigned = float((now != by_old_model).mean())
        by_borders = int(((new != old) & (by_old_model[old.index] == old)).sum())
    material = [f"{names[n]!r} appeared, as segment {n}." for n in appeared]
    material += [f"{old_names[n]!r} (segment {n}) vanished." for n in vanished]
    material += [
        f"{names[n]!r} went from {percent(share_before[n])} to {percent(share_now[n])}."
        for n in sorted({*names} & {*old_names})
        if abs(share_now[n] - share_before[n]) >= MATERIAL_SHARE_CHANGE
    ]
    if reassigned >= MATERIAL_MOVED:
        material.append(f"The borders moved: {percent(reassigned)} are now on another side.")
    joined, left = len(now) - len(new), len(before) - len(old)
    turnover = max(joined, left) if len(new) else abs(len(now) - len(before))
    if turnover >= MATERIAL_TURNOVER * len(before):
        material.append(
            f"The population went from {len(before):,} to {len(now):,}, of whom "
            f"{len(new):,} are known from last time."
        )
    return Changes(
        previous=previous,
        previous_names=dict(old_names),
        appeared=appeared,
        vanished=vanished,
        share_before=share_before.sort_index().round(4).to_dict(),
        share_now=share_now.sort_index().round(4).to_dict(),
        moves=moves.to_dict("index"),
        joined=joined,
        left=left,
        moved_share=round(float((new != old).mean()), 4) if len(new) else 0,
        reassigned_share=round(reassigned, 4),
        moved_by_borders=by_borders,
        material=material + others,
    )
