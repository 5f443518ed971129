"""The main job: prepare, search, checkpoint, publish."""

from pathlib import Path

from prefect import flow

from segmentry.flows.checkpoint import checkpoint
from segmentry.flows.endings import run_ending
from segmentry.flows.prepare import fingerprint_of, prepare
from segmentry.flows.search import find_candidate
from segmentry.skills.segmentation.precedent import continued
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.storage.folder import LATEST, claimed, new_folder
from segmentry.tasks.agent import Run, in_deployment, shaping
from segmentry.tasks.logs import drop_input_tracebacks
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest, open_workspace, plain_disk_errors


@flow(name="segment", persist_result=False)
def segment(settings: Settings) -> RunResult:
    """Turn an event log or a table into named, checked segments."""
    drop_input_tracebacks()
    folder = Path(settings.out).expanduser() if settings.out else new_folder(settings.outputs)
    name = settings.previous or (LATEST if in_deployment() else "none")
    settings, previous = continued(settings, name, folder.parent, Path(settings.outputs))
    fingerprint = fingerprint_of(settings)
    key = digest(fingerprint, shaping(settings), previous)
    with plain_disk_errors(), claimed(folder), open_workspace(settings.work_dir, key) as workspace:
        run = Run(
            settings=settings, workspace=workspace, fingerprint=fingerprint, previous=previous
        )
        run, brief = prepare(run)  # UserInput, DatasetExaminer, FeatureEngineer
        find_candidate(run, brief)  # FeatureSelector, Clusterer, PersonaNamer, Classifier; retries
        result = checkpoint(run, folder)  # a person's decision; then the outputs
    return run_ending(result)
