"""The search: attempts, within the retry budget."""

from prefect import flow

from segmentry.flows.fallback import fallback
from segmentry.flows.stages import clustered, finished
from segmentry.flows.tune import reconsidered, tune
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import Brief, attempts_of, record


def find_candidate(run: Run, brief: Brief, feedback: str = "") -> None:
    """Leave a whole attempt last in the run's list: one that passed, or else the best there was."""
    since = len(attempts_of(run))
    if not search(run, brief, feedback):
        fallback(run, since)


@flow(name="search", persist_result=False)
def search(run: Run, brief: Brief, feedback: str = "") -> bool:
    """Return whether an attempt passed every gate."""
    since = len(attempts_of(run))
    for left in reversed(range(run.settings.max_attempts)):
        for attempt in reconsidered(run, clustered(run, brief), left if not since else 0):
            record(run, attempt := finished(run, attempt, feedback))
            if attempt.blocker is None:
                return True
        if not left or (tuned := tune(run, since)) is None:
            break
        brief = tuned
    return False
