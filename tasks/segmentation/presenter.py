"""Write a finished run as a deck or a workbook."""

from pathlib import Path
from tempfile import TemporaryDirectory

from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.presenting.slides import deck_of
from segmentry.skills.segmentation.presenting.workbook import write_workbook
from segmentry.skills.segmentation.runs.stored import FINISHED, MISNUMBERED, may_be_misnumbered
from segmentry.skills.storage.files import write_whole
from segmentry.tasks.segmentation.scorer import finished_run
from segmentry.tasks.settings import RunSettings
from segmentry.tasks.workspace import plain_disk_errors


def present(settings: RunSettings, slides: str | Path | None, workbook: str | Path | None) -> None:
    for option, given, suffix in (("--slides", slides, ".pptx"), ("--workbook", workbook, ".xlsx")):
        if given and ("://" in str(given) or Path(given).suffix.lower() != suffix):
            raise InputError(f"{option} {given} must be a file on this disk, ending in {suffix}.")
    run = finished_run(settings.run, settings.outputs, (*FINISHED, "pending"))
    if workbook and not run.summary.coverage and may_be_misnumbered(run.plan, len(run.segments)):
        raise InputError(f"This run's members cannot be listed: {MISNUMBERED}.")
    with plain_disk_errors():
        if slides:
            write_whole(Path(slides).expanduser(), deck_of(run))
        if workbook:
            with TemporaryDirectory() as scratch:
                write_workbook(run, made := Path(scratch) / "workbook.xlsx")
                write_whole(Path(workbook).expanduser(), made.read_bytes())
