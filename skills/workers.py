"""Work that other machines can do. The skills cut it into jobs; whoever calls them may offer
workers for those."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from duckdb import DuckDBPyConnection

Found = TypeVar("Found")
Item = TypeVar("Item")
Progress = Callable[[float], None]  # is told the share of the work that is done
Files = dict[Path, Path]  # from a file's path here, to its copy where the job runs
MAX_BATCHES = 64


@dataclass(frozen=True)
class Job(Generic[Found]):
    work: Callable[[DuckDBPyConnection, Files, Path], Found]  # writes into the folder it is given
    inputs: Sequence[Path]
    out: Path


class Workers(Protocol):
    def run(
        self, doing: str, jobs: Sequence[Job[Found]], progress: Progress = ..., fetch: bool = ...
    ) -> list[tuple[Found, list[Path]]]:
        """Each job's result and files. Files that are not fetched serve only as later inputs."""


_offered: ContextVar[Workers | None] = ContextVar("workers", default=None)


def offered() -> Workers | None:
    return _offered.get()


@contextmanager
def offering(workers: Workers) -> Iterator[None]:
    token = _offered.set(workers)
    try:
        yield
    finally:
        _offered.reset(token)


def batches(items: Sequence[Item]) -> list[Sequence[Item]]:
    """Runs of neighbours, so that thousands of small files do not cost a job each."""
    count = min(len(items), MAX_BATCHES)
    return [items[a:b] for a, b in pairwise(n * len(items) // count for n in range(count + 1))]
