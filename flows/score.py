"""Label new data with a finished run, and report drift."""

from pathlib import Path

from prefect import flow, get_run_logger, runtime, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from segmentry.skills.segmentation.report.summary import drift_markdown
from segmentry.skills.segmentation.scoring.score import Scored
from segmentry.skills.storage.folder import new_folder
from segmentry.tasks.segmentation.scorer import run_to_score_with, score_data
from segmentry.tasks.settings import ScoreSettings

DRIFT_EVENT = "segmentry.drift.detected"


@flow(name="score", persist_result=False)
def score(settings: ScoreSettings) -> Scored:
    """Give new data the segments of a finished run."""
    fitted = run_to_score_with(settings)
    folder = (
        Path(settings.out).expanduser() if settings.out else new_folder(settings.outputs, "score")
    )

    as_task = task(name="Scorer", cache_policy=NO_CACHE, persist_result=False)
    scored = as_task(lambda: score_data(settings, fitted, folder))()
    drift, warnings = scored.drift, scored.warnings
    for warning in warnings:
        get_run_logger().warning(warning)
    create_markdown_artifact(drift_markdown(drift, warnings), key="drift", description="Drift")
    if drift.drifted:
        emit_event(
            DRIFT_EVENT,
            resource={
                "prefect.resource.id": f"segmentry.score.{runtime.flow_run.id}",
                "prefect.resource.name": folder.name,
                "segmentry.outputs": settings.outputs,
            },
            payload={
                "summary": drift.summary,
                "run": str(fitted.folder),
                "folder": str(folder.absolute()),
            },
        )
    return scored
