"""Continue a finished run with a person's edits, as a new run."""

from prefect import flow

from segmentry.flows.checkpoint import carry_out, checkpoint
from segmentry.flows.endings import run_ending
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.decision import Decision, decisions_in
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.storage.folder import claimed, new_folder
from segmentry.skills.stores import place, shown
from segmentry.tasks.access import check_write_back, storage_credentials
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.logs import plain_input_errors
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.reopening import reopen
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import ReviseSettings, Settings
from segmentry.tasks.workspace import digest, open_workspace, plain_disk_errors


@flow(name="revise", persist_result=False)
def revise(settings: ReviseSettings, decisions: list[Decision] | None = None) -> RunResult:
    """Make a new run from a finished one and some edits. `decisions` come before the settings'."""
    with plain_input_errors(), plain_disk_errors(), storage_credentials(settings.storage_block):
        edits = [*(decisions or []), *decisions_in(settings, "command")]
        if not edits:
            raise InputError(
                "No edit was given. Give --solution, --rename, --merge, --split, --rule or --k."
            )
        stored = finished_run(settings.run, settings.outputs)
        folder = place(settings.out) if settings.out else new_folder(shown(stored.folder.parent))
        then = stored.result["settings"]
        now = settings.model_dump(
            include={"out", "force", "checkpoint", "storage_block", "work_dir"}
        )
        now |= {
            "outputs": shown(folder.parent),
            "previous": shown(stored.folder),
            "pause": "always",
        }
        now |= settings.model_dump(include={"experiment", "data"}, exclude_none=True)
        own = Settings.parse(then | now)
        check_write_back(own)
        with claimed(folder), open_workspace(own.work_dir, digest(folder)) as workspace:
            fingerprint = stored.summary.input.fingerprint
            run = Run(
                settings=own, workspace=workspace, fingerprint=fingerprint, previous=stored.folder
            )
            reopen(run, stored)
            done = f"Revising {shown(stored.folder)}, which stays as it is."
            publish(run, Message(agent="Orchestrator", what_was_done=done, decided_by="user"))
            result = carry_out(run, folder, edits) or checkpoint(run, folder)
    return run_ending(result)
