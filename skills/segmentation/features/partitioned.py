"""Build everyone's features into a file: at once, or on workers, in partitions of entities."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from segmentry.skills.reading import sql
from segmentry.skills.reading.table import Table
from segmentry.skills.segmentation.features import population
from segmentry.skills.segmentation.features.build import Built, build_features, places_of
from segmentry.skills.segmentation.features.plan import ENTITY, MAIN, Plan
from segmentry.skills.workers import Files, Job, Progress, Workers, offered

# What one worker builds in about a gigabyte.
EVENTS_PER_PARTITION, ENTITIES_PER_PARTITION = 5_000_000, 100_000
MIN_PARTITIONS = 8  # so that a lost worker loses little
PLACE, PARTITION = "\tplace", "segmentry_partition"


@dataclass(frozen=True)
class PartitionedFeatures:
    built: Built  # its `features` are those of the entities that are held
    count: int
    path: Path
    parts: list[Path]  # the same rows in any order, as the workers have them
    warnings: list[str]


def build_partitioned(
    db: sql.Connection,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    folder: Path,
    progress: Progress = lambda _: None,
) -> PartitionedFeatures:
    workers, path = offered(), folder / "features.parquet"
    embedded = any(space.embedding for space in plan.texts)
    if workers and not embedded:
        return _in_partitions(db, workers, plan, table, as_of, path, progress)
    built = build_features(db, plan, table, as_of, progress)
    population.save(built.features, path)
    here = ["The features were not built on --dask: only this process has the embedding."]
    held = replace(built, features=built.features[: population.HELD].copy())
    return PartitionedFeatures(
        held, len(built.features), path, [path], built.warnings + here * bool(workers)
    )


def _in_partitions(
    db: sql.Connection,
    workers: Workers,
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    path: Path,
    progress: Progress,
) -> PartitionedFeatures:
    tables = {name: ({MAIN: table} | table.sides)[name] for name in plan.sources}
    entities = table.column(plan.roles.entity).distinct if plan.roles.entity else table.rows
    rows = sum(each.rows for each in tables.values())
    count = max(MIN_PARTITIONS, rows // EVENTS_PER_PARTITION, entities // ENTITIES_PER_PARTITION)
    spread = {
        name: _spread(db, workers, plan.part(name), each, count, path.with_name(f"rows-{n}"))
        for n, (name, each) in enumerate(tables.items())
    }
    jobs = []
    for number in range(count):
        own = {name: partitions[number] for name, partitions in spread.items()}
        inputs = [file for files in own.values() for file in files]
        work = partial(_build_partition, plan, table, as_of, own)
        jobs.append(Job(work, inputs, path.with_suffix("") / str(number)))
    done = workers.run("Build features", jobs, progress)
    parts = [file for _, files in done for file in files]
    ordered = f"FROM read_parquet({sql.files(parts)}) ORDER BY {sql.name(PLACE)}, {ENTITY}"
    (written,) = sql.row(
        db,
        f"COPY (SELECT * EXCLUDE ({sql.name(PLACE)}) {ordered}) TO {sql.text(path)} "
        f"(FORMAT parquet, ROW_GROUP_SIZE {population.ROWS_PER_GROUP})",
    )
    set_aside = sum((Counter(each.set_aside) for each, _ in done), Counter[str]())
    built = Built(
        features=population.held_of(path) if written else pd.DataFrame(),
        rows_used=sum(each.rows_used for each, _ in done),
        set_aside=dict(sorted(set_aside.items())),
        as_of=as_of,
        tallies=sum((each.tallies for each, _ in done), Counter[str]()),
    )
    return PartitionedFeatures(built, written, path, parts, built.warnings)


def _spread(
    db: sql.Connection, workers: Workers, plan: Plan, table: Table, count: int, folder: Path
) -> list[list[Path]]:
    """For each partition, the files with its entities' rows. Workers spread what they read."""
    needed = {name.casefold() for name in (*plan.main.types, *plan.roles.columns)}
    columns = ", ".join(
        sql.name(name)
        for name in db.sql(f"FROM {table.relation}").columns
        if name.casefold() in {*needed, "file_row_number"}
    )
    rows = f"SELECT {columns}, hash({plan.roles.entity_sql(table)}) % {count} AS {PARTITION} FROM "
    folder.mkdir(exist_ok=True)
    blank = folder / "blank.parquet"  # so that a partition with no rows has the columns
    db.execute(f"COPY (SELECT {columns} FROM {table.relation} LIMIT 0) TO {sql.text(blank)}")
    if table.pieces and not table.view:
        jobs = [
            Job(
                partial(_shuffle, rows + table.but(pieces=[piece]).relation),
                piece[:1],
                folder / str(n),
            )
            for n, piece in enumerate(table.pieces)
        ]
        files = [file for _, own in workers.run("Shuffle", jobs, fetch=False) for file in own]
    else:
        _shuffle(rows + table.relation, db, {}, folder / "all")
        files = sorted((folder / "all").rglob("*.parquet"))
    partitions = {f"{PARTITION}={number}": [blank] for number in range(count)}
    for file in files:
        partitions[file.parent.name].append(file)
    return list(partitions.values())


def _shuffle(query: str, db: sql.Connection, copies: Files, out: Path) -> None:
    options = f"FORMAT parquet, PARTITION_BY {PARTITION}, OVERWRITE"
    db.execute(f"COPY ({sql.relocated(query, copies)}) TO {sql.text(out)} ({options})")


def _build_partition(
    plan: Plan,
    table: Table,
    as_of: datetime | None,
    files: Mapping[str, list[Path]],
    db: sql.Connection,
    copies: Files,
    out: Path,
) -> Built:
    def own(whole: Table, name: str) -> Table:
        listed = sql.files(copies[file] for file in files[name])
        return whole.but(view=f"read_parquet({listed}, hive_partitioning = false)", kept="true")

    sides = {name: own(side, name) for name, side in table.sides.items() if name in files}
    built = build_features(db, plan, own(table, MAIN).but(sides=sides), as_of)
    placed = built.features.assign(**{PLACE: places_of(built.features, plan)})
    population.save(placed, out / "features.parquet")
    return replace(built, features=pd.DataFrame())
