"""Take some entities' rows out of a stored folder's tables."""

import csv
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmentry.skills.storage.files import copy
from segmentry.skills.storage.folder import claimed, staged

KEY = "entity"  # in a table that lacks this column, the id comes first


def erase_from(folder: Path, marker: str, ids: Collection[str]) -> int:
    """Return how many rows went. `marker` is the file that shows the folder to be whole."""
    tables = [path for path in folder.iterdir() if path.suffix in _COPIERS]
    with claimed(folder, reopen=True), staged(folder, last=marker) as staging:
        gone = {path: _COPIERS[path.suffix](path, staging / path.name, ids) for path in tables}
        for path in (path for path in tables if not gone[path]):
            (staging / path.name).unlink()
        copy(folder / marker, staging / marker)
    return sum(gone.values())


def _copy_parquet(source: Path, target: Path, ids: Collection[str]) -> int:
    gone, unwanted = 0, pa.array(ids, pa.string())
    with pq.ParquetFile(source) as file, pq.ParquetWriter(target, file.schema_arrow) as writer:
        for group in map(file.read_row_group, range(file.num_row_groups)):
            keys = group[KEY if KEY in group.column_names else 0].cast(pa.string())
            kept = group.filter(pc.invert(pc.is_in(keys, unwanted)))
            writer.write_table(kept)
            gone += len(group) - len(kept)
    return gone


def _copy_csv(source: Path, target: Path, ids: Collection[str]) -> int:
    gone, unwanted = 0, {*ids, *(f"'{each}" for each in ids)}  # as `write_csv` guards a formula
    with (
        source.open(encoding="utf-8-sig", newline="") as old,
        target.open("w", encoding="utf-8-sig", newline="") as new,
    ):
        rows, writer = csv.reader(old), csv.writer(new, lineterminator="\n")
        writer.writerow(header := next(rows))
        at = header.index(KEY) if KEY in header else 0
        for row in rows:
            if row[at] in unwanted:
                gone += 1
            else:
                writer.writerow(row)
    return gone


_COPIERS = {".parquet": _copy_parquet, ".csv": _copy_csv}
