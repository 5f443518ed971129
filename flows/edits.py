"""Carry out a reviewer's edit, or search again as the reviewer asks."""

from segmentry.flows.search import find_candidate
from segmentry.flows.tune import tune
from segmentry.skills.errors import InputError
from segmentry.skills.segmentation.decision import SEARCHING, Decision, Refused
from segmentry.skills.segmentation.fit.edits import renamed
from segmentry.skills.segmentation.goal import FEEDBACK, Wish
from segmentry.skills.segmentation.runs.identity import same_division
from segmentry.skills.segmentation.wishes.read import WishReader, by_view, exactly
from segmentry.tasks.agent import Run, publish
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.attempt import (
    FinishedAttempt,
    attempts_of,
    finished_attempt,
    groundwork_of,
    record,
    solutions_of,
)
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import edit_segments
from segmentry.tasks.segmentation.interpreter import interpreted
from segmentry.tasks.segmentation.persona_namer import Kept, name_personas


def understood(run: Run, shown: FinishedAttempt, decision: Decision) -> tuple[Decision, list[Wish]]:
    """The decision that the fields and the feedback make together, and its wishes."""
    plan, profiles = shown.features.plan, shown.clustering.profiles
    sizes = {segment: profile.n_entities for segment, profile in profiles.items()}
    wishes = WishReader(plan, FEEDBACK, sizes).read(decision.feedback)
    decision = decision.with_edit(wishes)
    if decision.action in SEARCHING:
        wishes = interpreted(run, wishes, plan)
        wishes += [exactly(decision.k)] if decision.k is not None else []
    if decision.action == "switch" and decision.view:
        try:
            wishes.append(by_view(decision.view, plan))
        except InputError as error:
            raise Refused(str(error)) from error
    if problem := decision.problem(
        shown.naming.names, shown.features.n_entities, shown.goal, wishes
    ):
        raise Refused(problem)
    return decision, wishes


def carry_out_edit(
    run: Run, shown: FinishedAttempt, decision: Decision, wishes: list[Wish]
) -> None:
    if decision.action not in SEARCHING:
        return _edit(run, shown, decision, wishes)
    brief = tune(run, len(attempts_of(run)), decision, wishes)
    if brief is None:
        unread = "".join(f"Not understood: {wish.said!r}. " for wish in wishes)
        raise Refused(
            f"{unread}Every alternative of that kind has been tried. Give feedback, or a k."
        )
    find_candidate(run, brief, decision.feedback)
    if same_division(shown.segments, finished_attempt(run).segments):
        same = (
            "That changed nothing: the segments are the same. Give a k, or say what to divide by."
        )
        publish(
            run, Message(agent="Orchestrator", status="warning", what_was_done=same, issues=[same])
        )


def _edit(run: Run, shown: FinishedAttempt, decision: Decision, wishes: list[Wish]) -> None:
    """Every other persona keeps its words; profiles, claims and the classifier are recomputed."""
    features, clustering, naming = shown.features, shown.clustering, shown.naming
    names: Kept = {n: (persona.name, persona.named_by) for n, persona in naming.personas.items()}
    goal, validation = shown.goal, shown.validation
    if decision.action == "rename":  # which changes no figure
        done = renamed(goal, clustering.fit, names, decision)
        goal, kept = done.goal, done.names
    else:
        listed = solutions_of(attempts_of(run))
        fit = clustering.fit.but(
            solutions=[solution for solution, _ in listed],
            runners_up=[model for _, model in listed[1:]],
        )
        edit = edit_segments(run, features, shown.selection.choice, goal, fit, names, decision)
        goal, kept = edit.goal, edit.names
        clustering = edit.clustering.but(message=edit.message)
    same = names.keys() & kept.keys() - {*decision.segments * (decision.action != "rename")}
    drafts = [d for d in naming.drafts if d.segment in same and decision.action != "solution"]
    naming = name_personas(run, groundwork_of(run).intent, features, clustering, kept, drafts, "")
    if decision.action != "rename":
        validation = validate_segments(run, features, clustering)
    unknown = [wish for wish in wishes if wish.wants == "unknown"]
    changes = {"clustering": clustering, "naming": naming, "validation": validation}
    record(run, shown.but(origin="review", goal=goal.amended(unknown), **changes))
