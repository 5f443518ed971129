"""Show how far a long stage is: on the terminal, and as a Prefect progress artifact."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from segmentry.skills.reading.sql import Connection

progress = logging.getLogger("segmentry.progress")  # the terminal listens to this one
TICK_SECONDS = 3.0  # a stage that is over sooner shows nothing


@contextmanager
def tracking(what: str, db: Connection | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. With `db`, follow its running query instead."""
    share, over = 0.0, threading.Event()

    def advance(done: float) -> None:
        nonlocal share
        share = max(share, done) if db else done  # each batch of texts begins anew

    def watch() -> None:
        artifact: Any = None
        while not over.wait(TICK_SECONDS):
            if db is not None:  # one scan is most of the work, and short ones follow it
                advance(0.9 * db.query_progress() / 100)
            progress.info(f"{what}: {share:.0%}")
            if artifact is None:
                artifact = create_progress_artifact(100 * share, description=what)
            else:
                update_progress_artifact(artifact, 100 * share)
        if artifact is not None and share == 1:
            update_progress_artifact(artifact, 100)

    watcher = threading.Thread(target=copy_context().run, args=[watch], daemon=True)
    watcher.start()
    try:
        yield advance
        advance(1)
    finally:
        over.set()
        watcher.join()
