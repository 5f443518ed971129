"""Carry out a reviewer's edit, or search again as the reviewer asks."""

from segmentry.flows.search import find_candidate
from segmentry.flows.tune import tune
from segmentry.skills.errors import InputError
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
)
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import merge_segments, split_segment
from segmentry.tasks.segmentation.interpreter import interpreted
from segmentry.tasks.segmentation.persona_namer import Kept, name_personas
from segmentry.tasks.segmentation.review import SEARCHING, Decision, Refused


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


def revise(run: Run, shown: FinishedAttempt, decision: Decision, wishes: list[Wish]) -> None:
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
    features, clustering = shown.features, shown.clustering
    edited = {n for n in (decision.segment, decision.merge_with) if n is not None}
    said = "".join(wish.said for wish in wishes if wish.wants == decision.action)
    wishes = [wish for wish in wishes if wish.wants == "unknown"]
    choice = shown.selection.choice
    aim = shown.goal.only("differ_in", "cut_on", "only_on", "leave_out", "keep")
    if decision.action == "merge":
        clustering = merge_segments(run, features, choice, aim, clustering, sorted(edited))
        wishes.append(Wish(wants="merge", said=said, numbers=sorted(edited)))
    elif decision.action == "split":
        pieces = decision.k or 2
        clustering = split_segment(run, features, choice, aim, clustering, min(edited), pieces)
        edited |= clustering.profiles.keys() - shown.clustering.profiles.keys()
        wishes.append(Wish(wants="split", said=said, numbers=sorted(edited), size=pieces))
    personas = shown.naming.personas
    kept: Kept = {n: (p.name, p.named_by) for n, p in personas.items() if n not in edited}
    if name := " ".join(decision.name.split()):
        kept |= dict.fromkeys(edited & clustering.profiles.keys(), (name, "reviewer"))
    reshaped = set() if decision.action == "rename" else edited
    drafts = [draft for draft in shown.naming.drafts if draft.segment not in reshaped]
    naming = name_personas(run, groundwork_of(run).intent, features, clustering, kept, drafts, "")
    validation = validate_segments(run, features, clustering)
    changes = {"clustering": clustering, "naming": naming, "validation": validation}
    record(run, shown.but(origin="review", goal=shown.goal.amended(wishes), **changes))
