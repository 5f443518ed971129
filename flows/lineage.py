"""Find the run that this one continues, and never start afresh in silence."""

from pathlib import Path
from typing import Any

from prefect import get_client, runtime
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from segmentry.flows.endings import STATE_NAMES
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.precedent import continued
from segmentry.skills.storage.store import LATEST
from segmentry.skills.stores import place
from segmentry.tasks.logs import in_deployment
from segmentry.tasks.settings import Settings

LOOKED_BACK = 200  # flow runs


def continuing(settings: Settings, folder: Path) -> tuple[Settings, Path | None, list[str]]:
    """Return the settings with what they inherit, the previous run's folder, and any warning."""
    name = settings.previous or (LATEST if in_deployment() else "none")
    settings, previous = continued(settings, name, folder.parent, place(settings.outputs))
    if previous or name != LATEST:
        return settings, previous, []
    if in_deployment() and (earlier := _published_before(settings.outputs)):
        raise InputError(
            f"This deployment's run {earlier} was approved, but {settings.outputs} has no "
            "'latest'. Starting afresh would renumber everyone. If each run gets a new disk, set "
            "'outputs' to a bucket or a shared volume. To start afresh, run once with 'previous' "
            "set to none."
        )
    afresh = (
        f"There is no approved run in {settings.outputs} to continue, so this one starts afresh, "
        "with new numbers and names. If it is not the first, the others' outputs did not last: "
        "keep them in a bucket."
    )
    return settings, None, [afresh]


def _published_before(outputs: str) -> str | None:
    """The name of an earlier flow run of this deployment that should have left a 'latest' there."""
    wanted: dict[str, Any] = {
        "deployment_id": {"any_": [runtime.deployment.id]},
        "state": {"name": {"any_": [STATE_NAMES["approved"]]}},
    }
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_run_filter=FlowRunFilter(**wanted),
            sort=FlowRunSort.START_TIME_DESC,
            limit=LOOKED_BACK,
        )
    for run in runs:
        given = run.parameters.get("settings", {})
        if given.get("outputs", "outputs") == outputs and not (
            given.get("experiment") or given.get("out")
        ):
            return run.name
    return None
