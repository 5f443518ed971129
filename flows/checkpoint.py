"""The checkpoint: show the candidate, carry out the reviewer's decision, and publish."""

from collections.abc import Iterable
from pathlib import Path

from prefect.artifacts import create_markdown_artifact

from segmentry.flows.people import decision_by_form, decision_on_terminal, reviewer_of
from segmentry.flows.search import find_candidate
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.report.summary import summary_markdown
from segmentry.skills.segmentation.report.terminal import show_result
from segmentry.skills.segmentation.runs.result import RunResult, Status
from segmentry.skills.storage.folder import point_latest
from segmentry.tasks.access import write_back
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.message import Message
from segmentry.tasks.progress import progress
from segmentry.tasks.segmentation.attempt import attempts_of, candidate_of, groundwork_of, record
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import merge_segments
from segmentry.tasks.segmentation.persona_namer import Kept, name_personas
from segmentry.tasks.segmentation.publisher import changes_of, summarise, write_run
from segmentry.tasks.segmentation.review import Decision, Refused

AUTOMATIC = Decision(action="approve", by="auto")


def checkpoint(run: Run, folder: Path) -> RunResult:
    """The candidate is on disk, as pending, before anyone is asked: no wait can lose it."""
    reviewer, problem = reviewer_of(run.settings), ""
    if reviewer == "auto" or _needs_no_review(run):
        return _conclude(run, folder, AUTOMATIC)
    while True:
        shown, description = _write(run, folder, "pending", None, problem)
        names = candidate_of(run).naming.names
        try:
            if reviewer == "form":
                progress.info(
                    "Waiting for an answer in the Prefect UI", extra={"agent": "Orchestrator"}
                )
                decision = decision_by_form(description, names, run.settings.review_timeout)
            else:
                progress.info("", extra={"asking": True})
                show_result(shown, problem)
                decision = decision_on_terminal(names)
            if decision is None:
                return leave_pending(run, folder)
            if outcome := carry_out(run, folder, [decision]):
                return outcome
            problem = ""
        except Refused as refusal:
            problem = str(refusal)


def carry_out(run: Run, folder: Path, decisions: Iterable[Decision]) -> RunResult | None:
    """Return the outcome if a decision ends the run, or None if the candidate awaits approval."""
    for decision in decisions:
        candidate = candidate_of(run)
        entities, algorithm = candidate.features.n_entities, candidate.parameters.algorithm
        if problem := decision.problem(candidate.naming.names, entities, algorithm):
            raise Refused(problem)
        if decision.action in ("approve", "reject"):
            return _conclude(run, folder, decision)
        _log(run, decision)
        made = len(attempts_of(run))
        try:
            if decision.action in ("rename", "merge"):
                _edit(run, decision)
            else:
                find_candidate(run, decision)
        except InputError as error:
            if len(attempts_of(run)) > made:
                record(run, candidate.model_copy(update={"origin": "review"}))
            raise Refused(str(error)) from error
    return None


def leave_pending(run: Run, folder: Path) -> RunResult:
    done = "No decision yet: the run is pending, and 'segmentry review' finishes it."
    publish(run, Message(agent="Orchestrator", status="warning", what_was_done=done))
    return _write(run, folder, "pending", None)[0]


def _needs_no_review(run: Run) -> bool:
    if run.settings.pause == "always" or run.previous is None or candidate_of(run).blocker:
        return False
    changes = changes_of(run, candidate_of(run))
    return changes is not None and not changes.material


def _edit(run: Run, decision: Decision) -> None:
    """Every other persona keeps its words; profiles, claims and the classifier are recomputed."""
    before = candidate_of(run)
    features, clustering, drafts = before.features, before.clustering, before.naming.drafts
    kept: Kept = {segment: (p.name, p.named_by) for segment, p in before.naming.personas.items()}
    edited = {decision.segment}
    if decision.action == "merge":
        edited.add(decision.merge_with)
        clustering = merge_segments(
            run, features, clustering, sorted(s for s in kept if s in edited)
        )
        kept = {segment: name for segment, name in kept.items() if segment not in edited}
        drafts = [draft for draft in drafts if draft.segment not in edited]
    if name := " ".join(decision.name.split()):
        kept |= {
            segment: (name, "reviewer") for segment in clustering.profiles if segment in edited
        }
    naming = name_personas(run, groundwork_of(run).intent, features, clustering, kept, drafts, "")
    validation = validate_segments(run, features, clustering)
    changes = {"clustering": clustering, "naming": naming, "validation": validation}
    record(run, before.model_copy(update={"origin": "review", **changes}))


def _conclude(run: Run, folder: Path, decision: Decision) -> RunResult:
    status: Status = "rejected" if decision.action == "reject" else "approved"
    if decision.by == "auto" and candidate_of(run).blocker:
        status = "best_effort"  # only a person can approve what failed a gate
    _log(run, decision, status)
    result, _ = _write(run, folder, status, decision)
    if status == "approved":
        try:
            write_back(run.settings, folder / "assignments.parquet")
        except InputError as error:
            raise InputError(f"The run is saved in {folder}, but {error}") from None
        point_latest(folder)
    return result


def _log(run: Run, decision: Decision, status: Status | None = None) -> None:
    done = f"The reviewer's decision: {decision.in_words()}"
    if decision.by == "auto":
        done = (
            "Approved automatically."
            if status == "approved"
            else "Delivered as a best effort, not approved."
        )
    unwritten = run.settings.write_table and status == "best_effort"
    message = Message(
        agent="Orchestrator",
        what_was_done=done,
        issues=["--write-table was left as it was: the result is not approved."]
        if unwritten
        else [],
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
    description = summary_markdown(
        result, charts["map"], [m.model_dump() for m in run.messages], problem
    )
    create_markdown_artifact(description, key="personas", description=f"Personas: {status}")
    return result, description
