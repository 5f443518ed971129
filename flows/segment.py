"""The main job: prepare, search, checkpoint, publish."""

from prefect import flow

from segmentry.flows.checkpoint import checkpoint
from segmentry.flows.endings import run_ending
from segmentry.flows.lineage import continuing
from segmentry.flows.prepare import prepare
from segmentry.flows.search import find_candidate
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.storage.folder import claimed, new_folder
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.agent import Run, shaping
from segmentry.tasks.logs import plain_input_errors
from segmentry.tasks.segmentation.dask import cluster
from segmentry.tasks.segmentation.fingerprint import fingerprint_of
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest, open_workspace, plain_disk_errors


@flow(name="segment", persist_result=False)
def segment(settings: Settings) -> RunResult:
    """Turn an event log or a table into named, checked segments."""
    folder = place(settings.out) if settings.out else new_folder(settings.outputs)
    with (
        plain_input_errors(),
        plain_disk_errors(),
        storage_credentials(settings.storage_block),
        claimed(folder),
    ):
        settings, previous, warnings = continuing(settings, folder)
        fingerprint = fingerprint_of(settings)
        key = digest(fingerprint, shaping(settings), previous and shown(previous))
        with (
            open_workspace(settings.work_dir, key) as workspace,
            cluster(settings, workspace.folder),
        ):
            run = Run(
                settings=settings, workspace=workspace, fingerprint=fingerprint, previous=previous
            )
            run, brief = prepare(run, warnings)  # UserInput, DatasetExaminer, FeatureEngineer
            find_candidate(run, brief)  # FeatureSelector, Clusterer, PersonaNamer, Classifier
            result = checkpoint(run, folder)  # a person's decision; then the outputs
    return run_ending(result)
