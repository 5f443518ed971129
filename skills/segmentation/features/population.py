"""Everyone's features, on disk. A fit holds only the first of them in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from segmentry.skills.segmentation.features.plan import ENTITY

HELD = 100_000  # entities, which shape and describe the segments. Everyone is assigned and counted
ROWS_PER_GROUP = 20_000


def _batches(path: Path, only: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            yield from file.iter_batches(ROWS_PER_GROUP, [group], only and [ENTITY, *only])


def chunks_of(path: Path, only: Sequence[str]) -> Iterator[pd.DataFrame]:
    return (batch.to_pandas().set_index(ENTITY) for batch in _batches(path, only))


def held_of(path: Path, only: Sequence[str] | None = None) -> pd.DataFrame:
    """A fair sample, since the rows are in a random order."""
    first, rows = [], 0
    for batch in _batches(path, only):
        first.append(batch)
        if (rows := rows + len(batch)) >= HELD:
            break
    return pa.Table.from_batches(first)[:HELD].to_pandas().set_index(ENTITY)


def save(features: pd.DataFrame, path: Path) -> None:
    features.reset_index().to_parquet(
        path, index=False, row_group_size=ROWS_PER_GROUP, use_dictionary=False
    )
