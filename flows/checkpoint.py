"""The checkpoint: show the candidate, carry out the reviewer's decision, and publish."""

from collections.abc import Iterable
from pathlib import Path

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact

from segmentry.flows.events import PUBLISHED, WAITING, emit
from segmentry.flows.form import Review
from segmentry.flows.people import answer_by_form, decision_on_terminal, reviewer_of
from segmentry.flows.revise import revise, understood
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.features.build import mostly_set_aside
from segmentry.skills.segmentation.report.summary import summary_markdown, summary_text
from segmentry.skills.segmentation.report.terminal import show_result
from segmentry.skills.segmentation.runs.result import RunResult, Status
from segmentry.skills.storage.folder import later_run, point_latest
from segmentry.tasks.access import write_back
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.links import announce_report, report_url
from segmentry.tasks.message import Message
from segmentry.tasks.progress import progress
from segmentry.tasks.segmentation.attempt import attempts_of, candidate_of, groundwork_of, record
from segmentry.tasks.segmentation.publisher import changes_of, lists_of, summarise, write_run
from segmentry.tasks.segmentation.review import Decision, Refused
from segmentry.tasks.waiting import waiting

AUTOMATIC = Decision(action="approve", by="auto")


def checkpoint(run: Run, folder: Path) -> RunResult:
    """The candidate is on disk, as pending, before anyone is asked: no wait can lose it."""
    reviewer, problem = reviewer_of(run.settings), ""
    if reviewer == "auto" or _needs_no_review(run):
        return _conclude(run, folder, AUTOMATIC)
    answer: Review | None = None
    while True:
        shown, description = _write(run, folder, "pending", None, problem)
        names = candidate_of(run).naming.names
        try:
            if reviewer == "form":
                progress.info(
                    "Waiting for an answer in the Prefect UI", extra={"agent": "Orchestrator"}
                )
                _announce(WAITING, run, shown)
                with waiting(run):
                    answer = answer_by_form(description, names, run.settings.review_timeout, answer)
                decision = answer.decision() if answer else None
            else:
                progress.info("", extra={"asking": True})
                show_result(shown, problem)
                with waiting(run):
                    decision = decision_on_terminal(names)
            if decision is None:
                return leave_pending(run, folder)
            if outcome := carry_out(run, folder, [decision]):
                return outcome
            problem, answer = "", None
        except Refused as refusal:
            problem = str(refusal)
            done = f"The reviewer's answer was not carried out. {problem}"
            publish(run, Message(agent="Orchestrator", status="warning", what_was_done=done))


def carry_out(run: Run, folder: Path, decisions: Iterable[Decision]) -> RunResult | None:
    """Return the outcome if a decision ends the run, or None if the candidate awaits approval."""
    for decision in decisions:
        candidate = candidate_of(run)
        decision, wishes = understood(run, candidate, decision)
        if decision.action in ("approve", "reject"):
            return _conclude(run, folder, decision)
        _log(run, decision)
        made = len(attempts_of(run))
        try:
            revise(run, candidate, decision, wishes)
        except InputError as error:
            if len(attempts_of(run)) > made:
                record(run, candidate.model_copy(update={"origin": "review"}))
            raise Refused(str(error)) from error
    return None


def leave_pending(run: Run, folder: Path) -> RunResult:
    done = "No decision yet: the run is pending, and 'segmentry review' finishes it."
    publish(run, Message(agent="Orchestrator", status="warning", what_was_done=done))
    return _write(run, folder, "pending", None)[0]


def _takes_a_person(run: Run) -> bool:
    """Only a person can approve what failed a gate, or fill a table from a minority of the rows."""
    return candidate_of(run).falls_short or bool(run.settings.tables and _few_rows(run))


def _few_rows(run: Run) -> str | None:
    aside, rows = (
        dict(candidate_of(run).features.set_aside),
        groundwork_of(run).profile.table.rows_read,
    )
    later = aside.pop("after the as-of time", 0) if run.settings.as_of else 0
    return mostly_set_aside(rows - later, aside)


def _needs_no_review(run: Run) -> bool:
    if run.settings.pause == "always" or run.previous is None or _takes_a_person(run):
        return False
    changes = changes_of(run, candidate_of(run))
    return changes is not None and not changes.material


def _conclude(run: Run, folder: Path, decision: Decision) -> RunResult:
    status: Status = "rejected" if decision.action == "reject" else "approved"
    if decision.by == "auto" and _takes_a_person(run):
        status = "best_effort"
    unwritten = _write_tables(run, folder, status) if run.settings.tables else None
    _log(run, decision, status, unwritten)
    result, _ = _write(run, folder, status, decision)
    if status == "approved" and not run.settings.experiment:
        point_latest(folder)
        _announce(PUBLISHED, run, result)
    return result


def _announce(event: str, run: Run, result: RunResult) -> None:
    facts = result.model_dump(include={"structure", "verdict", "n_segments", "n_entities"})
    emit(event, result.folder, run.settings.outputs, **facts)


def _write_tables(run: Run, folder: Path, status: Status) -> str | None:
    """Fill the tables before the run counts as approved. Return a warning if one was left."""
    settings, candidate = run.settings, candidate_of(run)
    left = f"{settings.tables} was left as it was:"
    if status != "approved":
        return f"{left} the result is not approved. {_few_rows(run) or ''}".strip()
    if settings.experiment:
        return f"{left} this is an experiment."
    newer = later_run(folder, groundwork_of(run).started)
    if newer and newer["settings"]["write_table"] in (None, settings.write_table):
        return f"{left} a newer run has been approved since."
    with lists_of(run, candidate) as lists:
        assignments = lists.assignments()
    try:
        return write_back(settings, assignments, candidate.features.plan.as_of, folder.name)
    except InputError as error:
        pending, _ = _write(run, folder, "pending", None)
        raise Refused(
            f"{error} The run is saved, as pending. Finish it with: "
            f"segmentry review {pending.location} --approve"
        ) from None


def _log(
    run: Run, decision: Decision, status: Status | None = None, unwritten: str | None = None
) -> None:
    done = f"The reviewer's decision: {decision.in_words()}"
    if decision.by == "auto":
        done = (
            "Approved automatically."
            if status == "approved"
            else "Delivered as a best effort, not approved."
        )
    message = Message(
        agent="Orchestrator",
        what_was_done=done,
        issues=[unwritten] if unwritten else [],
        metrics={"decision": decision.model_dump(exclude_defaults=True)},
        decided_by="rule" if decision.by == "auto" else f"reviewer ({decision.by})",
    )
    publish(run, message)


def _write(
    run: Run, folder: Path, status: Status, decision: Decision | None, problem: str = ""
) -> tuple[RunResult, str]:
    """Write the folder and the summary artifact. Return the result, and the summary's Markdown."""
    progress.info("Writing the report", extra={"agent": "Orchestrator"})
    result = summarise(run, folder, status, decision.by if decision else None)
    charts = write_run(run, result)
    log = [message.model_dump() for message in run.messages]
    description = summary_markdown(result, charts, log, report_url(folder), problem)
    create_markdown_artifact(description, key="personas", description=f"Personas: {status}")
    get_run_logger().info("%s", summary_text(result))
    announce_report(result.folder)
    return result, description
