"""Build features on a Dask cluster: the same SQL, over partitions of entities on shared storage."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fsspec
import pandas as pd
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from pydantic import SecretStr

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.segmentation.features.build import Progress, Runner, run_here
from segmentry.skills.segmentation.features.plan import ENTITY
from segmentry.skills.storage.files import read_json, write_json
from segmentry.skills.urls import public, unlocked
from segmentry.tasks.settings import Source

EVENTS_PER_PARTITION = 5_000_000  # what one worker groups in about a gigabyte
MIN_PARTITIONS = 8  # so that a lost worker loses little
CONNECT_SECONDS = 15


class Shared(Frozen):
    """A folder that the workers share. Prefect stores a flow's parameters, but no SecretStr."""

    url: SecretStr
    root: str

    def opened(self) -> tuple[Any, str]:
        return fsspec.core.url_to_fs(self.url.get_secret_value())[0], self.root


def runner_for(source: Source, rows: int, folder: Path) -> Runner:
    """What runs the feature queries: this process, or the cluster that the settings name."""
    if source.dask is None:
        return run_here
    task_runner = _task_runner(source.dask)

    def run(
        db: sql.Connection, events: str, queries: list[str], progress: Progress
    ) -> pd.DataFrame:
        count = max(MIN_PARTITIONS, -(-rows // EVENTS_PER_PARTITION))
        with _shared_folder(source.dask_storage or str(folder)) as shared:
            partitions = _spread(db, events, queries, count, folder / "partitions", shared)
            building = build_partitions.with_options(task_runner=task_runner)
            building(shared, partitions, source.memory_limit, progress)
            storage, root = shared.opened()
            parts = [
                pd.read_parquet(f"{root}/features-{n}.parquet", filesystem=storage)
                for n in partitions
            ]
        return pd.concat(parts) if parts else run_here(db, events, queries, progress)

    return run


def _task_runner(address: str) -> Any:
    require_extra("dask", "--dask", "prefect_dask")
    from distributed import Client
    from prefect_dask import DaskTaskRunner

    if address == "local":
        return DaskTaskRunner(cluster_kwargs={"threads_per_worker": 1, "dashboard_address": None})
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=4 * CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler with a worker answers at {address}. Start one, or give --dask "
            "local."
        ) from error
    return DaskTaskRunner(address=address)


@contextmanager
def _shared_folder(url: str) -> Iterator[Shared]:
    with unlocked(url) as whole:
        try:
            storage, root = fsspec.core.url_to_fs(whole)
            if whole != public(whole) and "?" in root:
                raise ValueError("this store would take the query for part of a folder's name")
            root = f"{root}/segmentry-{secrets.token_hex(6)}"
            storage.makedirs(root, exist_ok=True)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"--dask-storage {url} cannot be used: {error}") from error
        try:
            yield Shared(url=SecretStr(whole), root=root)
        finally:
            if storage.exists(root):
                storage.rm(root, recursive=True)


def _spread(
    db: sql.Connection, events: str, queries: list[str], count: int, local: Path, shared: Shared
) -> list[int]:
    """Stream the events to partitions that each hold whole entities. Return their numbers."""
    db.execute(
        f"COPY (SELECT *, hash({ENTITY}) % {count} AS part FROM {events}) TO {sql.text(local)} "
        "(FORMAT parquet, PARTITION_BY part)"
    )
    numbers = sorted(int(path.name.removeprefix("part=")) for path in local.glob("part=*"))
    write_json(local / "queries.json", queries)
    storage, root = shared.opened()
    for path in sorted(p for p in local.rglob("*") if p.is_file()):
        name = "-".join(path.relative_to(local).parts).replace("part=", "events-")
        storage.put_file(str(path), f"{root}/{name}")
        path.unlink()
    shutil.rmtree(local)
    return numbers


@flow(name="features-on-dask", persist_result=False, validate_parameters=False)
def build_partitions(
    shared: Shared, partitions: list[int], memory_limit: str, progress: Progress
) -> None:
    """Dask gives the partitions of a worker that dies to another."""
    futures = [build_partition.submit(shared, number, memory_limit) for number in partitions]
    for done, future in enumerate(futures, start=1):
        future.result()
        progress(done / len(futures))


@task(name="Features of one partition", cache_policy=NO_CACHE, persist_result=False)
def build_partition(shared: Shared, number: int, memory_limit: str) -> None:
    storage, root = shared.opened()
    if not storage.exists(f"{root}/queries.json"):
        raise InputError(
            f"A Dask worker cannot see {root}. Give --dask-storage a place that all share."
        )
    with TemporaryDirectory() as scratch, sql.connect(Path(scratch), memory_limit) as db:
        here = Path(scratch)
        for name in storage.ls(root, detail=False, refresh=True):
            if Path(name).name.startswith((f"events-{number}-", "queries")):
                storage.get_file(name, str(here / Path(name).name))
        events = f"read_parquet({sql.text(here / 'events-*')})"
        run_here(db, events, read_json(here / "queries.json")).to_parquet(here / "features")
        storage.put_file(str(here / "features"), f"{root}/features-{number}.parquet")
