"""The segments' sizes at the end of each past month, and the moves between them."""

from collections.abc import Collection
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.months import AS_OF
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.models.base import NOISE

MONTHLY = "monthly.parquet"
NOT_FOLLOWED = (
    "There is no timeline: these segments read a feature that was not followed over time. Unless "
    "that is a text's, a refit gives one."
)


class Month(Frozen):
    as_of: date
    sizes: dict[int, int]
    moves: dict[int, dict[int, int]]  # entities by their segment in the entry before, and now
    joined: dict[int, int]  # first seen since then, by their segment now
    followed: int | None = None  # if the figures are scaled up from so many


def has_features(path: Path, names: Collection[str]) -> bool:
    return path.exists() and {*names} <= {*pq.read_schema(path).names}


def segments_by_month(path: Path, assigner: Assigner, entity: str | None = None) -> pd.Series:
    """By date and entity. Empty if the months' features were not kept, or a text is needed."""
    needed = assigner.preprocessor.features
    if has_features(path, needed):
        only = None if entity is None else [("entity", "==", entity)]
        if len(rows := pd.read_parquet(path, columns=[*needed, AS_OF], filters=only)):
            segments = assigner.assign(rows).segment
            segments.index = pd.MultiIndex.from_arrays([rows[AS_OF].dt.date, rows.index])
            segments.attrs = rows.attrs
            return segments.sort_index()
    return pd.Series(dtype=int)


def timeline_of(
    path: Path, plan: Plan, assigner: Assigner, today: pd.Series, sizes: dict[int, int]
) -> list[Month]:
    """`today` has the segments of the entities that are held, and `sizes` counts everyone."""
    past = segments_by_month(path, assigner)
    if past.empty or plan.as_of is None:
        return []
    followed, everyone = past.attrs["followed"], sum(sizes.values())
    months = {day: own.droplevel(0) for day, own in past.groupby(level=0)}
    months[plan.as_of.date()] = today[:followed]

    def counted(segments: pd.Series) -> dict[int, int]:
        counts = segments.value_counts().sort_index() * everyone / followed
        return {int(n): round(count) for n, count in counts.items()}

    timeline, before = [], pd.Series(dtype=int)
    for day, now in months.items():
        was = before.reindex(now.index)
        timeline.append(
            Month(
                as_of=day,
                sizes=dict.fromkeys(sorted({*sizes} - {NOISE}), 0) | counted(now),
                moves={int(n): counted(own) for n, own in now.groupby(was)},
                joined=counted(now[was.isna()]),
                followed=followed if followed < everyone else None,
            )
        )
        before = now
    return [*timeline[:-1], timeline[-1].but(sizes=dict(sorted(sizes.items())))]


def timeline_notes(timeline: list[Month], plan: Plan, assigner: Assigner) -> list[str]:
    """What a reader of it must know."""
    notes = [
        "Each date shows today's segments, from the events up to that day. In the first months "
        "everyone's history is short, so totals and counts are low, and many look new."
    ]
    if followed := timeline[0].followed:
        notes.append(f"The figures are scaled up from a random {followed:,} {plan.roles.noun}.")
    if undated := plan.undated_columns(assigner.forming()):
        notes.append(f"These are as of today in every month: {', '.join(undated)}.")
    return notes
