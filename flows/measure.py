"""Measure what a campaign did."""

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from segmentry.flows.endings import ending
from segmentry.flows.events import MEASURED, emit
from segmentry.skills.segmentation.campaigns.report import measurement_markdown, sentences
from segmentry.skills.storage.folder import new_folder
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.links import announce_report
from segmentry.tasks.logs import in_users_terms, plain_input_errors
from segmentry.tasks.segmentation.measurer import MeasureResult, measure_results
from segmentry.tasks.settings import MeasureSettings


@flow(name="measure", persist_result=False)
def measure(settings: MeasureSettings) -> MeasureResult:
    """Compare a campaign's contacts with its control group, overall and by segment."""
    folder = place(settings.out) if settings.out else new_folder(settings.outputs, "measure")
    as_task = task(name="Measurer", cache_policy=NO_CACHE, persist_result=False)
    with plain_input_errors(), storage_credentials(settings.storage_block):
        done = as_task(lambda: measure_results(settings, folder))()
    found, log = done.measurement, get_run_logger()
    said = sentences(found)
    log.info("%s", " ".join(said))
    for warning in found.warnings:
        log.warning("%s", in_users_terms(warning))
    shown_text = in_users_terms(measurement_markdown(found))
    create_markdown_artifact(shown_text, key="effect", description="The effect")
    announce_report(folder)
    facts = found.overall.model_dump(include={"effect", "low", "high"})
    emit(MEASURED, folder, settings.outputs, name=found.campaign, summary=said[0], **facts)
    return ending(done, f"{said[0]} It is in {shown(folder.absolute())}")
