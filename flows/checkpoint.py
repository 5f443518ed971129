"""The checkpoint: show the candidate, carry out the reviewer's decision, and publish."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

import httpx
from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.exceptions import ObjectNotFound

from segmentry.flows.edits import carry_out_edit, understood
from segmentry.flows.events import PUBLISHED, WAITING, emit
from segmentry.flows.form import Review
from segmentry.flows.people import answer_by_form, decision_on_terminal, reviewer_of
from segmentry.skills.errors import InputError
from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.decision import NOT_CARRIED_OUT, Decision, Refused
from segmentry.skills.segmentation.features.build import mostly_set_aside
from segmentry.skills.segmentation.report.summary import standing_of, summary_markdown, summary_text
from segmentry.skills.segmentation.report.terminal import show_result
from segmentry.skills.segmentation.runs.result import RunResult, Status
from segmentry.skills.segmentation.runs.stored import MISNUMBERED, may_be_misnumbered
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.links import announce_report, report_url
from segmentry.tasks.logs import in_users_terms
from segmentry.tasks.message import Message
from segmentry.tasks.progress import progress
from segmentry.tasks.segmentation.attempt import (
    attempts_of,
    finished_attempt,
    groundwork_of,
    record,
)
from segmentry.tasks.segmentation.gate import Hold, go_live, hold_run
from segmentry.tasks.segmentation.publisher import changes_of, summarise, write_run
from segmentry.tasks.segmentation.retention import keep_newest
from segmentry.tasks.waiting import waiting

AUTOMATIC = Decision(action="approve", by="auto")


class Summary(Frozen):
    artifact: UUID


def checkpoint(run: Run, folder: Path) -> RunResult:
    """The candidate is on disk, as pending, before anyone is asked: no wait can lose it."""
    reviewer, problem = reviewer_of(run.settings), ""
    if reviewer == "auto" or _needs_no_review(run):
        return _conclude(run, folder, AUTOMATIC)
    answer: Review | None = None
    while True:
        shown, description = _write(run, folder, "pending", None, problem)
        names = finished_attempt(run).naming.names
        try:
            if reviewer == "form":
                progress.info(
                    "Waiting for an answer in the Prefect UI", extra={"agent": "Orchestrator"}
                )
                _announce(WAITING, run, shown)
                with waiting(run):
                    answer = answer_by_form(description, names, run.settings.review_timeout, answer)
                decisions = answer.decisions() if answer else []
            else:
                progress.info("", extra={"asking": True})
                show_result(shown, problem)
                with waiting(run):
                    decisions = [*filter(None, [decision_on_terminal(names)])]
            if not decisions:
                return leave_pending(run, folder)
            if outcome := carry_out(run, folder, decisions):
                return outcome
            problem, answer = "", None
        except Refused as refusal:
            problem = str(refusal)
            done = f"{NOT_CARRIED_OUT} {problem}"
            publish(run, Message(agent="Orchestrator", status="warning", what_was_done=done))


def carry_out(run: Run, folder: Path, decisions: Iterable[Decision]) -> RunResult | None:
    """Return the outcome if a decision ends the run, or None if the candidate awaits approval.

    If one of them is refused, none is carried out.
    """
    shown, made, merged = finished_attempt(run), len(attempts_of(run)), dict[int | None, int]()
    for decision in decisions:
        candidate = finished_attempt(run)
        try:
            decision, wishes = understood(run, candidate, decision.following(merged))
            if decision.action not in ("approve", "reject"):
                _log(run, decision)
                carry_out_edit(run, candidate, decision, wishes)
        except InputError as error:
            if len(attempts_of(run)) > made:
                record(run, shown.model_copy(update={"origin": "review"}))
            raise Refused(str(error)) from error
        if decision.action in ("approve", "reject"):
            return _conclude(run, folder, decision)
        if decision.action == "merge":
            gone, kept = sorted(
                decision.segments, key=finished_attempt(run).naming.names.__contains__
            )
            merged = {was: kept if n == gone else n for was, n in merged.items()} | {gone: kept}
    return None


def leave_pending(run: Run, folder: Path) -> RunResult:
    done = "No decision yet: the run is pending, and 'segmentry review' finishes it."
    publish(run, Message(agent="Orchestrator", status="warning", what_was_done=done))
    return _write(run, folder, "pending", None)[0]


def _takes_a_person(run: Run) -> bool:
    """Only a person can approve what failed a gate, or fill a table from a minority of the rows."""
    return finished_attempt(run).falls_short or bool(run.settings.tables and _few_rows(run))


def _few_rows(run: Run) -> str | None:
    aside, rows = (
        dict(finished_attempt(run).features.set_aside),
        groundwork_of(run).profile.table.rows_read,
    )
    later = aside.pop("after the as-of time", 0) if run.settings.as_of else 0
    return mostly_set_aside(rows - later, aside)


def _needs_no_review(run: Run) -> bool:
    if run.settings.pause == "always" or run.previous is None or _takes_a_person(run):
        return False
    changes = changes_of(run, finished_attempt(run))
    return changes is not None and not changes.material


def _conclude(run: Run, folder: Path, decision: Decision) -> RunResult:
    status: Status = "rejected" if decision.action == "reject" else "approved"
    if decision.by == "auto" and _takes_a_person(run):
        status = "best_effort"
    if status == "approved" and not run.settings.experiment:
        return _publish(run, folder, decision)
    why = "this is an experiment." if status == "approved" else "the result is not approved."
    unwritten = f"{run.settings.tables} was left as it was: {why} {_few_rows(run) or ''}".strip()
    _log(run, decision, status, [unwritten] if run.settings.tables else [])
    return _write(run, folder, status, decision)[0]


def _publish(run: Run, folder: Path, decision: Decision) -> RunResult:
    """The folder, then the tables, then `latest`: what is live always has a whole folder."""
    settings = run.settings
    with _pending_on_failure(run, folder):
        hold = _hold(run, folder)
    left = hold.messages(settings, folder)
    _log(run, decision, "approved", left)
    result, _ = _write(run, folder, "approved", decision, held_back=[] if hold.overtaken else left)
    as_of, renamed = result.input.as_of, result.changes.renamed if result.changes else {}
    with _pending_on_failure(run, folder):
        late = go_live(settings, hold, folder, lambda: result.assignments, as_of, renamed)
    if late:
        get_run_logger().warning("%s", late)
        result = result.but(warnings=[*result.warnings, late])
    if not hold.latest:
        _announce(PUBLISHED, run, result)
        keep_newest(settings)
    return result


def _hold(run: Run, folder: Path) -> Hold:
    features = finished_attempt(run).features
    doubted = features.coverage is None and may_be_misnumbered(features.plan, features.n_entities)
    faults = [MISNUMBERED] if doubted else []
    return hold_run(run.settings, folder, groundwork_of(run).started, features.covered, faults)


@contextmanager
def _pending_on_failure(run: Run, folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        pending, _ = _write(run, folder, "pending", None)
        raise Refused(
            f"{error} The run is saved, as pending. Finish it with: "
            f"segmentry review {pending.location} --approve"
        ) from None


def _announce(event: str, run: Run, result: RunResult) -> None:
    facts = result.model_dump(include={"structure", "verdict", "n_segments", "n_entities"})
    emit(event, result.folder, run.settings.outputs, **facts)


def _log(
    run: Run, decision: Decision, status: Status | None = None, unwritten: Sequence[str] = ()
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
        issues=list(unwritten),
        metrics={"decision": decision.model_dump(exclude_defaults=True)},
        decided_by="rule" if decision.by == "auto" else f"reviewer ({decision.by})",
    )
    publish(run, message)


def _write(
    run: Run,
    folder: Path,
    status: Status,
    decision: Decision | None,
    problem: str = "",
    held_back: Sequence[str] = (),
) -> tuple[RunResult, str]:
    """Write the folder and the summary artifact. Return the result, and the summary's Markdown."""
    progress.info("Writing the report", extra={"agent": "Orchestrator"})
    if status == "pending" and not run.settings.experiment:
        with suppress(InputError):  # approving will say what is wrong with the database
            held_back = _hold(run, folder).forecast(run.settings)
    result = summarise(run, folder, status, decision.by if decision else None, list(held_back))
    charts = write_run(run, result)
    log = [message.model_dump() for message in run.messages]
    links = report_url(folder), report_url(folder, "explore")
    description = summary_markdown(result, charts, log, *links, problem)
    earlier = run.workspace.records(Summary)
    title = "The result" if status != "pending" else "The candidate"
    made = create_markdown_artifact(
        in_users_terms(description),
        key="personas",
        description=f"**{title}.** {standing_of(result)}",
    )
    run.workspace.record(Summary.model_validate({"artifact": made}))
    if earlier:  # so that the flow run never shows one that is out of date
        with suppress(httpx.HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
            client.delete_artifact(earlier[-1].artifact)
    get_run_logger().info("%s", in_users_terms(summary_text(result)))
    announce_report(result.folder, as_artifact=not earlier)
    return result, description
