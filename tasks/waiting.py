"""Time spent waiting for a person, which is no part of a run's own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from segmentry.skills.frozen import Frozen
from segmentry.tasks.agent import Run


class Wait(Frozen):
    seconds: float


@contextmanager
def waiting(run: Run) -> Iterator[None]:
    began = time.time()  # unlike the monotonic clock, it goes on while a laptop sleeps
    try:
        yield
    finally:
        run.workspace.record(Wait(seconds=time.time() - began))


def seconds_worked(run: Run, started: str) -> float:
    elapsed = (datetime.now(UTC) - datetime.fromisoformat(started)).total_seconds()
    return elapsed - sum(wait.seconds for wait in run.workspace.records(Wait))


def resume_clock(run: Run, started: str, worked: float) -> None:
    """For a run that was left pending: all the time since it started, but `worked`, was a wait."""
    run.workspace.record(Wait(seconds=seconds_worked(run, started) - worked))
