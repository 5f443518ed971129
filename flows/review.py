"""Finish a run that was left pending."""

from pathlib import Path

from prefect import flow

from segmentry.flows.checkpoint import carry_out, checkpoint, leave_pending
from segmentry.flows.endings import run_ending
from segmentry.flows.people import reviewer_of
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.runs.result import RunResult
from segmentry.skills.segmentation.runs.stored import open_run
from segmentry.skills.storage.folder import claimed, find_run
from segmentry.skills.stores import place
from segmentry.tasks.access import storage_credentials
from segmentry.tasks.agent import Run
from segmentry.tasks.logs import plain_input_errors
from segmentry.tasks.segmentation.publisher import read_journal, restore
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest, open_workspace, plain_disk_errors


@flow(name="review", persist_result=False)
def review(
    run: str,
    decisions: list[Decision] | None = None,
    storage_block: str | None = None,
    force: bool = False,
) -> RunResult:
    """Carry out `decisions` on the pending run in the folder `run`; without any, ask a person.

    With `force`, an approval replaces what is live even with older or less data.
    """
    with plain_input_errors(), storage_credentials(storage_block):
        return _review(run, decisions, force)


def _review(run: str, decisions: list[Decision] | None, force: bool) -> RunResult:
    folder = find_run(run, Path("outputs"))
    if folder is None:
        raise InputError(f"The run {run} was not found. Give its folder.")
    open_run(folder, ("pending",))  # before the folder is touched
    with plain_disk_errors(), claimed(folder, reopen=True):
        pending = open_run(folder, ("pending",))
        stored, journal = pending.result, read_journal(pending)
        now = {"checkpoint": None, "pause": "always"} | ({"force": True} if force else {})
        settings = Settings.parse(stored["settings"] | now)
        if not decisions and reviewer_of(settings) == "auto":
            raise InputError(
                "Nobody is there to ask. Give a decision, such as --approve or --reject."
            )
        fingerprint = stored["input"]["fingerprint"]
        with open_workspace(settings.work_dir, digest(folder, stored["started"])) as workspace:
            resumed = Run(
                settings=settings,
                workspace=workspace,
                fingerprint=fingerprint,
                previous=(find_run(journal.previous) or place(journal.previous))
                if journal.previous
                else None,
            )
            restore(resumed, journal, folder)
            if not decisions:
                return run_ending(checkpoint(resumed, folder))
            outcome = carry_out(resumed, folder, decisions)
            return run_ending(outcome or leave_pending(resumed, folder))
