"""Dask's workers, for the skills' jobs. Their files travel through storage that all share."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fsspec
from fsspec.config import conf
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from pydantic import Secret, SecretStr

from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.frozen import Frozen
from segmentry.skills.reading import sql
from segmentry.skills.stores import make_folder
from segmentry.skills.urls import public, unlocked
from segmentry.skills.workers import Found, Job, Progress, offering
from segmentry.tasks.settings import SharedSettings
from segmentry.tasks.workspace import digest

CONNECT_SECONDS = 15


class Shared(Frozen):
    """A folder that the workers share."""

    url: SecretStr
    root: str
    options: Secret[dict[str, Any]]  # from --storage-block, which only the flow's process has read

    def opened(self) -> tuple[Any, str]:
        url, options = self.url.get_secret_value(), self.options.get_secret_value()
        return fsspec.core.url_to_fs(url, **options)[0], self.root

    def copy_of(self, path: Path) -> str:
        return f"{self.root}/{digest(path)}"


@contextmanager
def cluster(source: SharedSettings, folder: Path) -> Iterator[None]:
    """Offer the workers that the settings name, if any. `folder` is shared unless another is."""
    if source.dask is None:
        yield
        return
    require_extra("dask", "--dask", "prefect_dask")
    with (
        _shared_folder(source.dask_storage or str(folder)) as shared,
        _scheduler(source.dask) as address,
        offering(Cluster(address, shared, source.memory_limit, set())),
    ):
        yield


@contextmanager
def _scheduler(address: str) -> Iterator[str]:
    from distributed import Client, LocalCluster

    if address == "local":
        with LocalCluster(threads_per_worker=1, dashboard_address=None) as local:
            yield local.scheduler_address
        return
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=4 * CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler with a worker answers at {address}. Start one, or give --dask "
            "local."
        ) from error
    yield address


@contextmanager
def _shared_folder(url: str) -> Iterator[Shared]:
    with unlocked(url) as whole:
        try:
            storage, root = fsspec.core.url_to_fs(whole)
            if whole != public(whole) and "?" in root:
                raise ValueError("this store would take the query for part of a folder's name")
            root = f"{root}/segmentry-{secrets.token_hex(6)}"
            make_folder(storage, root)
            storage.pipe_file(f"{root}/probe", b"")
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"--dask-storage {url} cannot be used: {error}") from error
        try:
            protocols = (
                [storage.protocol] if isinstance(storage.protocol, str) else storage.protocol
            )
            options = {k: v for name in protocols for k, v in conf.get(name, {}).items()}
            yield Shared(url=SecretStr(whole), root=root, options=Secret(options))
        finally:
            if storage.exists(root):
                storage.rm(root, recursive=True)


@dataclass(frozen=True)
class Cluster:
    address: str
    shared: Shared
    memory_limit: str
    there: set[Path]  # the files of which the shared folder has a copy

    def run(
        self,
        doing: str,
        jobs: Sequence[Job[Found]],
        progress: Progress = lambda _: None,
        fetch: bool = True,
    ) -> list[tuple[Found, list[Path]]]:
        """Each job is a Prefect task. Dask gives those of a worker that dies to another."""
        from prefect_dask import DaskTaskRunner

        storage, _ = self.shared.opened()
        done: list[tuple[Found, list[Path]]] = []

        # The jobs stay in this closure: Prefect would store them as parameters.
        @flow(
            name="on-dask",
            flow_run_name=doing,
            persist_result=False,
            task_runner=DaskTaskRunner(address=self.address),
        )
        def on_dask() -> None:
            futures = []
            for job in jobs:
                for path in {*job.inputs} - self.there:
                    storage.put_file(str(path), self.shared.copy_of(path))
                    self.there.add(path)
                work = partial(_perform, job, self.shared, self.memory_limit)
                futures.append(on_worker.with_options(name=doing).submit(work))
            for future in futures:
                found, files = future.result()
                self.there.update(files)
                for path in files if fetch else ():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    storage.get_file(self.shared.copy_of(path), str(path))
                done.append((found, files))
                progress(len(done) / len(jobs))

        on_dask()
        return done


@task(cache_policy=NO_CACHE, persist_result=False)
def on_worker(work: Callable[[], Any]) -> Any:
    return work()


def _perform(job: Job[Found], shared: Shared, memory_limit: str) -> tuple[Found, list[Path]]:
    storage, root = shared.opened()
    storage.invalidate_cache()
    with TemporaryDirectory() as scratch, sql.connect(Path(scratch), memory_limit) as db:
        # A copy keeps the folders above it: those such as region=west are data too.
        copies = {path: Path(scratch, "in", *path.parts[1:]) for path in job.inputs}
        for path, copy in copies.items():
            if not storage.exists(shared.copy_of(path)):
                raise InputError(
                    f"A Dask worker cannot see {root}. Give --dask-storage a place that all share."
                )
            copy.parent.mkdir(parents=True, exist_ok=True)
            storage.get_file(shared.copy_of(path), str(copy))
        (out := Path(scratch, "out")).mkdir()
        found = job.work(db, copies, out)
        written = {job.out / p.relative_to(out): p for p in sorted(out.rglob("*")) if p.is_file()}
        for path, own in written.items():
            storage.put_file(str(own), shared.copy_of(path))
    return found, list(written)
