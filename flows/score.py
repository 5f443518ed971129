"""Label new data with a finished run, and report drift."""

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from segmentry.flows.endings import ending
from segmentry.flows.events import DRIFT, emit
from segmentry.skills.segmentation.report.scoring import account_of, scored_markdown
from segmentry.skills.segmentation.scoring.score import Scored
from segmentry.skills.storage.folder import new_folder
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.logs import plain_input_errors
from segmentry.tasks.segmentation.retention import keep_newest
from segmentry.tasks.segmentation.scorer import finished_run, score_data
from segmentry.tasks.settings import ScoreSettings


@flow(name="score", persist_result=False)
def score(settings: ScoreSettings) -> Scored:
    """Give new data the segments of a finished run."""
    folder = place(settings.out) if settings.out else new_folder(settings.outputs, "score")
    as_task = task(name="Scorer", cache_policy=NO_CACHE, persist_result=False)
    with plain_input_errors(), storage_credentials(settings.storage_block):
        fitted = finished_run(settings.run, settings.outputs)
        scored = as_task(lambda: score_data(settings, fitted, folder, in_memory=False))()
        keep_newest(settings)
    drift, log = scored.drift, get_run_logger()
    account = account_of(scored, fitted, settings.write_table)
    for sentence in account:
        log.info("%s", sentence)
    for warning in scored.warnings:
        log.warning("%s", warning)
    create_markdown_artifact(scored_markdown(scored, account), key="drift", description="Drift")
    if drift.drifted:
        emit(DRIFT, folder, settings.outputs, summary=drift.summary, run=shown(fitted.folder))
    return ending(scored, " ".join(account))
