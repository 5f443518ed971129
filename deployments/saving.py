"""Carry out the explorer's edits: through a paused run's form, as a review, or as a revision."""

import time
from contextlib import suppress
from pathlib import Path
from uuid import UUID

import httpx
from pydantic_core import to_json

from segmentry.deployments import server
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.decision import NOT_CARRIED_OUT, Decision
from segmentry.skills.segmentation.runs.stored import StoredRun
from segmentry.skills.storage.files import read_json
from segmentry.skills.storage.folder import find_run
from segmentry.skills.stores import shown
from segmentry.tasks.settings import ReviseSettings

WAIT_SECONDS, POLL_SECONDS = 1_800, 0.5


def _state_of(flow_run: str) -> tuple[str, UUID] | None:
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound

    if server.configured_url():
        with suppress(httpx.HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
            state = client.read_flow_run(UUID(flow_run)).state
            return (state.type.value, state.id) if state else None
    return None


def is_paused(run: StoredRun) -> bool:
    """Whether a flow run waits for a decision on it."""
    state = _state_of(run.summary.flow_run) if run.summary.flow_run else None
    return state is not None and state[0] == "PAUSED"


def save(run: StoredRun, edits: list[Decision], approve: bool, data: str | None) -> Path:
    """Return the folder that has the result. A revision that is not approved is an experiment."""
    decisions = [edit.but(by="explorer") for edit in edits]
    if run.summary.status == "pending" and decisions and approve:
        raise InputError("Send the edits first: what is approved must have been seen.")
    decisions += [Decision(action="approve", by="explorer")] * approve
    if not decisions:
        raise InputError("There is no edit to save.")
    if is_paused(run):
        _resume(run, decisions)
        return run.folder
    from segmentry.flows.review import review
    from segmentry.flows.revise import revise

    block, place = run.result["settings"].get("storage_block"), shown(run.folder)
    with server.connected():
        if run.summary.status == "pending":
            return review(place, decisions, block).folder
        given = {"run": place, "data": data, "storage_block": block, "experiment": not approve}
        return revise(ReviseSettings.parse(given | {"checkpoint": "auto"}), decisions).folder


def _resume(run: StoredRun, decisions: list[Decision]) -> None:
    """Answer the form, and wait until the flow run has ended or asks again."""
    from prefect import resume_flow_run

    flow_run = str(run.summary.flow_run)
    asked, deadline = _state_of(flow_run), time.monotonic() + WAIT_SECONDS
    answer = {"action": decisions[-1].action, "edits": to_json(decisions).decode()}
    resume_flow_run(UUID(flow_run), answer)
    while (state := _state_of(flow_run)) in (None, asked) or (state and state[0] == "RUNNING"):
        if time.monotonic() > deadline:
            raise InputError("The run has the answer, and is still at work. See the Prefect UI.")
        time.sleep(POLL_SECONDS)
    if state and state[0] not in ("PAUSED", "COMPLETED"):
        raise InputError(f"The run is {state[0].lower()}. The Prefect UI says why.")
    folder = find_run(shown(run.folder)) or run.folder
    last = read_json(folder / "pipeline_log.json")[-1]["what_was_done"]
    if last.startswith(NOT_CARRIED_OUT):
        raise InputError(last)
