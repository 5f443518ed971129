"""The events that automations can act on."""

from pathlib import Path

from prefect import runtime
from prefect.events import emit_event
from prefect.utilities.urls import url_for

from segmentry.skills.stores import shown

DRIFT = "segmentry.drift.detected"
WAITING = "segmentry.review.waiting"
PUBLISHED = "segmentry.run.published"
DRAWN, MEASURED = "segmentry.campaign.drawn", "segmentry.campaign.measured"
_RESOURCES = {DRIFT: "score", DRAWN: "campaign", MEASURED: "measure"}


def emit(event: str, folder: Path, outputs: str, **payload: object) -> None:
    kind, flow_run = _RESOURCES.get(event, "run"), runtime.flow_run.id
    resource = {
        "prefect.resource.id": f"segmentry.{kind}.{flow_run}",
        "prefect.resource.name": folder.name,
        "segmentry.outputs": outputs,
    }
    places = {"folder": shown(folder.absolute()), "page": url_for("flow-run", obj_id=flow_run)}
    emit_event(event, resource=resource, payload=payload | places)
