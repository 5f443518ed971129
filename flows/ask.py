"""Ask a team: recall the thread, supervise the workers, report."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import flow

from segmentry.flows.endings import ending
from segmentry.flows.supervise import Outcome, supervise
from segmentry.flows.team import TEAM
from segmentry.skills.answers.answer import Answer, open_answer
from segmentry.skills.errors import InputError, require_extra
from segmentry.skills.reading.choices import MICROSCOPY_ENDING
from segmentry.skills.storage.folder import claimed, new_folder
from segmentry.skills.team.requests.routes import is_recap
from segmentry.tasks.decide import usage
from segmentry.tasks.logs import plain_input_errors
from segmentry.tasks.supervision.guardian import recall
from segmentry.tasks.supervision.publisher import write_answer
from segmentry.tasks.supervision.scribe import write_report
from segmentry.tasks.supervision.settings import AskSettings
from segmentry.tasks.supervision.sources import continuing
from segmentry.tasks.supervision.supervisor import Roster
from segmentry.tasks.supervision.thread import Thread, open_thread
from segmentry.tasks.supervision.work import Run, Slots, Step
from segmentry.tasks.workspace import Workspace, plain_disk_errors, work_root

_MICROSCOPY_FILE = rf"\w\.({MICROSCOPY_ENDING})\b"


@flow(name="ask", persist_result=False)
def ask(settings: AskSettings) -> Answer:
    """Ask a question of your data. A supervisor routes the work."""
    with plain_input_errors():
        answer = _answer_or_replay(settings)
    return ending(answer, f"{answer.status.capitalize()}. The files are in {answer.folder}")


def _answer_or_replay(settings: AskSettings) -> Answer:
    if settings.replay is None:
        if not (settings.request or "").strip():
            raise InputError("No request was given. Ask, as in: which columns have missing values?")
        return respond(settings)
    saved = open_answer(Path(settings.replay).expanduser())
    if saved.continues_thread and not settings.thread:
        raise InputError(
            f"{settings.replay} built on earlier requests of a thread. Replay those in order, "
            "and then this one, all with a new --thread."
        )
    steps = [Step.model_validate(step | {"decided_by": "replay"}) for step in saved.steps]
    sources = {} if settings.data or settings.db else saved.sources
    settings = AskSettings.parse(
        sources | settings.model_dump(exclude_defaults=True) | {"model": None}
    )
    asked = [step for step in steps if not step.implied]
    return respond(settings.model_copy(update={"replay": None, "request": saved.request}), asked)


def respond(settings: AskSettings, steps: list[Step] | None = None, prefix: str = "ask") -> Answer:
    """Serve the request; or, if they are given, these steps."""
    folder = (
        Path(settings.out).expanduser() if settings.out else new_folder(settings.outputs, prefix)
    )
    with (
        plain_disk_errors(),
        claimed(folder),
        open_thread(settings) as (thread, save),
        TemporaryDirectory(dir=work_root(settings.work_dir)) as scratch,
    ):
        settings, thread = continuing(settings, thread)
        run = Run(settings=settings, workspace=Workspace(folder=Path(scratch)), fingerprint="")
        roster = _roster(settings, thread.slots)
        steps = steps or [Step(task=part) for part in roster.split(str(settings.request))]
        earlier = recall(run, thread.history).entries if thread.history else []
        if len(steps) == 1 and is_recap(steps[0].task):
            if not earlier:
                raise InputError(
                    "There is nothing to report on yet. Ask first, with the same --thread."
                )
            outcome, told = Outcome(thread.slots), earlier
        else:
            outcome = supervise(run, roster, steps, thread.slots, earlier)
            told = outcome.entries
        issues = [
            issue
            for message in run.messages
            if message.status != "blocked"
            for issue in message.issues
        ]
        warnings = list(dict.fromkeys([*outcome.warnings, *issues, *usage(run)[1]]))
        report = write_report(run, told, warnings)
        answer = _answer(
            run, folder, thread, outcome, report.text, warnings + report.message.issues
        )
        answer = write_answer(run, answer, report, outcome.works)
        if outcome.error:  # the thread stays as it was, so that the request can be asked again
            raise InputError(f"The steps that were done are in {folder}. {outcome.error}")
        history = thread.history + outcome.entries
        save(thread.model_copy(update={"slots": outcome.slots, "history": history}), Path(scratch))
        return answer


def _roster(settings: AskSettings, slots: Slots) -> Roster:
    """Microscopy is imported only for a request that has something of it."""
    given = settings.image or settings.cif or settings.papers or settings.core
    if not (
        given
        or slots.images
        or slots.cif
        or re.search(_MICROSCOPY_FILE, settings.request or "", re.I)
    ):
        return TEAM
    require_extra("microscopy", "Microscopy", "ase", "skimage", "tifffile", "torch")
    from segmentry.flows.maestro import MAESTRO

    return MAESTRO


def _answer(
    run: Run, folder: Path, before: Thread, outcome: Outcome, text: str, warnings: list[str]
) -> Answer:
    return Answer(
        folder=folder.absolute(),
        request=run.settings.request or "",
        status=outcome.status,
        answer=text,
        route=[str(entry.step.worker) for entry in outcome.entries],
        artifacts={},
        metrics={k: v for work in outcome.works for k, v in work.message.metrics.items()},
        warnings=warnings,
        steps=[entry.step.model_dump() for entry in outcome.entries],
        sources=before.sources | ({"run": str(before.slots.run)} if run.settings.run else {}),
        continues_thread=bool(before.history),
        llm_usage=usage(run)[0].model_dump(),
    )
