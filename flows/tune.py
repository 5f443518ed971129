"""Tuning: from the attempts so far to the next parameters."""

from collections.abc import Sequence

from prefect import flow

from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.goal import Wish
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import Brief, attempts_of
from segmentry.tasks.segmentation.orchestrator import propose_parameters


@flow(name="tune", persist_result=False)
def tune(
    run: Run, since: int, request: Decision | None = None, wishes: Sequence[Wish] = ()
) -> Brief | None:
    """Return a brief that no attempt has had, or None if there is none worth trying."""
    return propose_parameters(run, len(attempts_of(run)), since, request, list(wishes)).brief
