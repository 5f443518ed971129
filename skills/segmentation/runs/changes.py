"""What changed from one run to the next."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.segmentation.runs.counts import BY_OLD_MODEL, SegmentCounts
from segmentry.skills.segmentation.runs.lists import ASSIGNMENTS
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
    renamed: dict[int, str] = {}  # noqa: RUF012 (the old names of those that are otherwise as then)

    @property
    def moved(self) -> int:
        return sum(n for was, row in self.moves.items() for now, n in row.items() if now != was)


def crossed(
    db: sql.Connection, segment_counts: SegmentCounts, previous: Path, has_ids: bool
) -> pd.DataFrame:
    """How many entities have each segment `now`, `before`, and by the old model. Blank where an
    entity was not there, or the old model has no say."""
    by_old = f"now.{BY_OLD_MODEL}"
    if BY_OLD_MODEL not in db.sql(f"FROM {segment_counts.relation}").columns:
        by_old = "NULL::BIGINT"
    same = f"now.{ENTITY} = was.{ENTITY}"
    if not has_ids:  # row 7 then is not row 7 now
        same = f"now.{ENTITY} = 'then ' || was.{ENTITY}"
    query = f"""SELECT now.segment AS now, was.segment AS before, {by_old} AS by_old, count(*) AS n
        FROM {segment_counts.relation} AS now
        FULL JOIN read_parquet({sql.file(previous / ASSIGNMENTS)}) AS was ON {same} GROUP BY ALL"""
    return db.execute(query).df().astype("Int64")


def compare(
    counts: pd.DataFrame,
    names: Mapping[int, str],
    old_names: Mapping[int, str],
    previous: str,
    others: list[str],
) -> Changes:
    """`counts` are `crossed`."""
    now, before = (counts.groupby(when).n.sum().astype(int) for when in ("now", "before"))
    n_now, n_before = int(now.sum()), int(before.sum())
    share_now, share_before = now / n_now, before / n_before
    both = counts.dropna(subset=["now", "before"])
    known, moved = int(both.n.sum()), both[both.now != both.before]
    moves = both.groupby(["before", "now"]).n.sum().unstack(fill_value=0)
    appeared, vanished = sorted({*names} - {*old_names}), sorted({*old_names} - {*names})
    reassigned, by_borders = 0.0, None
    if counts.by_old.notna().any():
        reassigned = int(counts.n[counts.now != counts.by_old].sum()) / n_now
        by_borders = int(moved.n[moved.by_old == moved.before].sum())
    material = [f"{names[n]!r} appeared, as segment {n}." for n in appeared]
    material += [f"{old_names[n]!r} (segment {n}) vanished." for n in vanished]
    renamed: dict[int, str] = {}
    for n in sorted({*names} & {*old_names}):
        was, is_now = percent(share_before[n]), percent(share_now[n])
        if abs(share_now[n] - share_before[n]) < MATERIAL_SHARE_CHANGE:
            renamed |= {n: old_names[n]} if names[n] != old_names[n] else {}
        elif names[n] == old_names[n]:
            material.append(f"{names[n]!r} went from {was} to {is_now}.")
        else:
            material.append(
                f"Segment {n} was {old_names[n]!r}, with {was}. It is now {names[n]!r}, with "
                f"{is_now}."
            )
    if reassigned >= MATERIAL_MOVED:
        material.append(f"The borders moved: {percent(reassigned)} are now on another side.")
    joined, left = n_now - known, n_before - known
    turnover = max(joined, left) if known else abs(n_now - n_before)
    if turnover >= MATERIAL_TURNOVER * n_before:
        material.append(
            f"The population went from {n_before:,} to {n_now:,}, of whom "
            f"{known:,} are known from last time."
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
        moved_share=round(int(moved.n.sum()) / known, 4) if known else 0,
        reassigned_share=round(reassigned, 4),
        moved_by_borders=by_borders,
        material=material + others,
        renamed=renamed,
    )
