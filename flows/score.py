"""Label new data with a finished run, and report drift."""

from pathlib import Path

from prefect import flow, get_run_logger, runtime, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from segmentry.flows.endings import ending
from segmentry.skills.segmentation.report.scoring import account_of, scored_markdown
from segmentry.skills.segmentation.scoring.score import Scored
from segmentry.skills.storage.folder import new_folder
from segmentry.tasks.logs import drop_input_tracebacks
from segmentry.tasks.segmentation.scorer import run_to_score_with, score_data
from segmentry.tasks.settings import ScoreSettings

DRIFT_EVENT = "segmentry.drift.detected"


@flow(name="score", persist_result=False)
def score(settings: ScoreSettings) -> Scored:
    """Give new data the segments of a finished run."""
    drop_input_tracebacks()
    fitted = run_to_score_with(settings)
    folder = (
        Path(settings.out).expanduser() if settings.out else new_folder(settings.outputs, "score")
    )

    as_task = task(name="Scorer", cache_policy=NO_CACHE, persist_result=False)
    scored = as_task(lambda: score_data(settings, fitted, folder))()
    drift, log = scored.drift, get_run_logger()
    account = account_of(scored, fitted, settings.write_table)
    for sentence in account:
        log.info("%s", sentence)
    for warning in scored.warnings:
        log.warning("%s", warning)
    create_markdown_artifact(scored_markdown(scored, account), key="drift", description="Drift")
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
    return ending(scored, " ".join(account))
