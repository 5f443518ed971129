"""The lists of who is in which segment, made a chunk at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.plan import ENTITY, Plan
from segmentry.skills.segmentation.runs.counts import SegmentCounts
from segmentry.skills.segmentation.runs.members import MEMBERS, PREVIOUS, BySegment, members_of
from segmentry.skills.storage.files import parquet_writer, write_csv

ASSIGNMENTS = "assignments.parquet"
COLUMNS = [ENTITY, "segment", "persona", "confidence", "outlier"]
CHUNK = 100_000


@dataclass(frozen=True)
class Lists:
    """In the order of the ids, or of the rows where those are only numbered."""

    db: sql.Connection
    segment_counts: SegmentCounts
    plan: Plan
    names: Mapping[int, str]
    previous: Path | None = None  # the folder of the run that was continued or scored with
    scores: Path | None = None

    def _chunks(self) -> Iterator[pd.DataFrame]:
        rows, before = f"{self.segment_counts.relation} AS now", "NULL::BIGINT"
        if self.previous and self.plan.roles.entity:  # with no id, row 7 then is not row 7 now
            rows += f" LEFT JOIN read_parquet({sql.file(self.previous / ASSIGNMENTS)}) AS was"
            rows, before = f"{rows} USING ({ENTITY})", "was.segment"
        order = ENTITY if self.plan.roles.entity else f"{ENTITY}::BIGINT"
        own = f"{before} AS {PREVIOUS}"
        if self.scores:
            rows += f" JOIN read_parquet({sql.file(self.scores)}) AS scores USING ({ENTITY})"
            own += f", scores.* EXCLUDE ({ENTITY})"
        query = f"SELECT now.*, {own} FROM {rows} ORDER BY {order}"
        for batch in self.db.sql(query).to_arrow_reader(CHUNK):
            chunk = batch.to_pandas()
            yield chunk.assign(persona=chunk.segment.map(self.names).astype("string"))

    def assignments(self) -> pd.DataFrame:
        return pd.concat((chunk[COLUMNS] for chunk in self._chunks()), ignore_index=True)

    def members(self, as_of: datetime | None, by_segment: BySegment) -> pd.DataFrame:
        chunks = (members_of(chunk, self.plan, as_of, by_segment) for chunk in self._chunks())
        return pd.concat(chunks, ignore_index=True)

    def write(self, folder: Path, as_of: datetime | None, by_segment: BySegment) -> None:
        with parquet_writer(folder / ASSIGNMENTS) as append:
            for n, chunk in enumerate(self._chunks()):
                append(chunk[COLUMNS])
                write_csv(folder / "assignments.csv", chunk[COLUMNS], append=n > 0)
                members = members_of(chunk, self.plan, as_of, by_segment)
                write_csv(folder / MEMBERS, members, append=n > 0)
