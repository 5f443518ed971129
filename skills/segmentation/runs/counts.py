"""Assign everyone, a chunk at a time, and count them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.features.plan import Plan
from segmentry.skills.segmentation.features.population import chunks_of
from segmentry.skills.segmentation.runs.members import key_features
from segmentry.skills.storage.files import parquet_writer
from segmentry.skills.workers import Files, Job, offered

BY_OLD_MODEL = "by_old_model"


class SegmentCounts(Frozen):
    """Segment -1 holds those who are in none."""

    files: list[Path]  # each entity's segment and key figures, in any order
    sizes: dict[int, int]
    values: dict[int, float]  # empty if nothing says what an entity is worth
    outliers: int
    weights: dict[int, float] = {}  # noqa: RUF012 (the sizes, unless a survey is weighted)

    @property
    def count(self) -> int:
        return sum(self.sizes.values())

    @property
    def relation(self) -> str:
        return f"read_parquet({sql.files(self.files)}, hive_partitioning = false)"


def count_segments(
    parts: Sequence[Path], plan: Plan, assigner: Assigner, earlier: Assigner | None, folder: Path
) -> SegmentCounts:
    """`parts` hold the plan's features. The `earlier` assigner labels them too, if it can."""
    if earlier and not {*earlier.preprocessor.features} <= plan.by_name.keys():
        earlier = None
    if (workers := offered()) and len(parts) > 1:
        jobs = [
            Job(partial(_assign_copy, plan, assigner, earlier), [part], folder / str(n))
            for n, part in enumerate(parts)
        ]
        done = workers.run("Assign", jobs)
        tallies, files = [t for own, _ in done for t in own], [f for _, own in done for f in own]
    else:
        folder.mkdir(exist_ok=True)
        files = [folder / "assigned.parquet"]
        tallies = _assign(plan, assigner, earlier, parts, files[0])
    total = pd.concat(tallies).groupby(level=0).sum()
    return SegmentCounts(
        files=files,
        sizes=total["size"].to_dict(),
        values=total.value.to_dict() if plan.total else {},
        outliers=total.outliers.sum(),
        weights=total.weight.to_dict(),
    )


def _assign_copy(
    plan: Plan,
    assigner: Assigner,
    earlier: Assigner | None,
    _db: sql.Connection,
    copies: Files,
    out: Path,
) -> list[pd.DataFrame]:
    return _assign(plan, assigner, earlier, list(copies.values()), out / "assigned.parquet")


def _assign(
    plan: Plan, assigner: Assigner, earlier: Assigner | None, parts: Sequence[Path], target: Path
) -> list[pd.DataFrame]:
    figures = {column: feature.name for column, feature in key_features(plan).items()}
    needed = [*assigner.preprocessor.features, *(earlier.preprocessor.features if earlier else ())]
    needed += [plan.weight.name] if plan.weight else []
    needed, tallies = list(dict.fromkeys([*needed, *figures.values()])), []
    with parquet_writer(target) as append:
        for chunk in (chunk for part in parts for chunk in chunks_of(part, needed)):
            rows = assigner.assign(chunk).assign(**{c: chunk[n] for c, n in figures.items()})
            if earlier:
                rows[BY_OLD_MODEL] = earlier.assign(chunk).segment
            append(rows.reset_index())
            weight = plan.weights(chunk) if plan.weight else 1
            value = weight * chunk[plan.total.name] if plan.total else 0
            figures_of = {"size": 1, "weight": weight, "value": value, "outliers": rows.outlier}
            counted = pd.DataFrame(figures_of)
            tallies.append(counted.groupby(rows.segment.to_numpy()).sum())
    return tallies
