"""The state in which a flow run ends: its name, and a message that says what came of it."""

from typing import TypeVar, cast

from prefect.states import Completed

from segmentry.skills.segmentation.report.summary import standing_of
from segmentry.skills.segmentation.runs.result import RunResult, Status

Returned = TypeVar("Returned")
# Prefect's own "Pending" is a run that has not begun.
STATE_NAMES: dict[Status, str] = {
    "approved": "Completed",
    "best_effort": "Best effort",
    "pending": "Pending review",
    "rejected": "Rejected",
}


def ending(value: Returned, message: str, name: str = "Completed") -> Returned:
    """For a flow to return. Prefect ends the run in this state, and gives the caller `value`.

    Whatever its name, the state is of the completed type. Any other would raise in the caller,
    fail a parent flow, and change the exit code of `prefect deployment run --watch`.
    """
    return cast(Returned, Completed(name=name, message=message, data=value))


def run_ending(result: RunResult) -> RunResult:
    place = "Finish it with review/pending, for" if result.status == "pending" else "It is in"
    message = f"{standing_of(result)} {place} {result.location}"
    held = result.status == "approved" and result.held_back
    return ending(result, message, "Held back" if held else STATE_NAMES[result.status])
