"""Orchestrator: a model chooses the solution that serves the purpose, or asks for another try."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.assigner import Assigner
from segmentry.skills.segmentation.evidence.solutions import Solution
from segmentry.skills.segmentation.features.select import SAMPLE
from segmentry.skills.segmentation.models.discriminant import explained
from segmentry.skills.segmentation.personas.facts import is_shareable
from segmentry.skills.segmentation.personas.naming import name_segments
from segmentry.skills.segmentation.personas.profiles import profile_segments
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.attempt import Attempt, Brief, groundwork_of
from segmentry.tasks.segmentation.orchestrator import Proposal, applied, check_proposal

DIFFERENCES = 8  # that are shown of each solution
ASK = (
    "These are ways to segment the entities. The rules chose the first. In 'solution', choose the "
    "one that serves the purpose best. 'differ_in' has the share of each column's variation that "
    "lies between the segments. Gaps part 'natural' segments; 'reproducible' ones are cuts that "
    "another sample repeats, and 'constructive' ones are not. Prefer them in that order, and a "
    "stability of 0.75 or more. Only if none serves the purpose, and 'may_try_again', give "
    "'try_again': k_range limits the number of segments, and feature_focus names the views or "
    "columns to cut on. Otherwise leave it null."
)


class SolutionChoice(Frozen):
    solution: int
    try_again: Proposal | None
    reasoning: str = Field(max_length=600)


class Chosen(Result):
    brief: Brief
    is_final: bool


@agent("Orchestrator", "Weighing the solutions against the purpose")
def choose_solution(context: AgentContext, tried: list[Attempt], may_try_again: bool) -> Chosen:
    """The first of the attempts is the rule's. Each has come as far as the Clusterer."""
    first = tried[0]
    offered = [
        (attempt, place, *own)
        for attempt in tried
        if attempt.clustering and not attempt.blocker
        for place, own in enumerate(attempt.clustering.fit.listed(attempt.clustering.verdict))
    ]

    def check(reply: SolutionChoice) -> None:
        if not 0 <= reply.solution < len(offered):
            raise ValueError(f"solution must be 0 to {len(offered) - 1}")
        if reply.try_again and may_try_again:
            check_proposal(reply.try_again, first.brief, tried, context.settings)

    def evidence() -> dict[str, Any]:
        return {
            "intent": groundwork_of(context.run).intent.model_dump(exclude={"message"}),
            "views": first.features.plan.views,
            "solutions": dict(enumerate(_shown(first, [own[2:] for own in offered]))),
            "attempts": [attempt.summary() for attempt in tried],
            "may_try_again": may_try_again,
        }

    rule = SolutionChoice(solution=0, try_again=None, reasoning="It has the best evidence.")
    reply = decide(context, Question(ASK, evidence, rule, check))
    attempt, place, solution, _ = offered[reply.solution]
    if again := may_try_again and reply.try_again:
        brief, done = applied(again, first.brief), "No solution serves the purpose: trying again."
    else:
        brief = attempt.brief.tuned(candidate=solution.candidate) if place else attempt.brief
        done = f"Chose {solution.n_segments} segments by {solution.view}."
    message = Message(what_was_done=done, metrics={"reasoning": reply.reasoning})
    return Chosen(brief=brief, is_final=not again, message=message)


def _shown(
    attempt: Attempt, solutions: Sequence[tuple[Solution, Assigner]]
) -> list[dict[str, Any]]:
    plan, whole = attempt.features.plan, attempt.features.load()
    table, shown = whole[:SAMPLE], []
    withheld = attempt.selection.choice.withheld
    features = [f for f in plan.features if not (f.is_text or f.window or f.name in withheld)]
    features = [feature for feature in features if is_shareable(feature, whole)]
    described = table[[feature.name for feature in features]]
    ranks = described.rank(pct=True).fillna(0.5)
    for solution, assigner in solutions:
        segments, by_column = assigner.assign(table).segment.to_numpy(), dict[str, float]()
        for feature in (f for f in features if ranks[f.name].nunique() > 1):
            share = round(explained(ranks[[feature.name]].to_numpy(), segments), 2)
            column = feature.column or feature.label
            by_column[column] = max(share, by_column.get(column, 0))
        most = sorted(by_column, key=lambda column: -by_column[column])[:DIFFERENCES]
        asked = sorted(by_column.keys() & attempt.goal.cut_on.columns)
        own = solution.model_dump(include={"view", "structure", "stability"})
        own |= {"shares": [round(share, 2) for share in solution.shares]}
        if features:
            profiles = profile_segments(plan, described, segments)
            own["names"] = list(name_segments(profiles, plan, assigner.forming(), {}).values())
            own["differ_in"] = {column: by_column[column] for column in (*most, *asked)}
        shown.append(own)
    return shown
