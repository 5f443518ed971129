"""Orchestrator: after a blocked attempt or a reviewer's request, choose the next parameters."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Annotated, Literal

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import Algorithm
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.goal import FEEDBACK, Goal, Wish
from segmentry.skills.segmentation.settings import Tunable
from segmentry.skills.segmentation.wishes.read import WishReader
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.attempt import Attempt, Brief, attempts_of, best, groundwork_of
from segmentry.tasks.segmentation.precedent import precedent_of
from segmentry.tasks.settings import Settings

Stage = Literal["FeatureEngineer", "FeatureSelector", "Clusterer"]
# The routing table: what an agent recommends when it blocks, and where the next attempt starts.
ROUTES: dict[str, Stage] = {
    "retry": "FeatureEngineer",  # FeatureSelector: too few features
    "reselect_features": "FeatureSelector",  # Clusterer, Classifier or a reviewer
    "recluster": "Clusterer",  # Clusterer, PersonaNamer, Classifier or a reviewer
}
STRICT_VIF = 5.0
COARSE, FINE = [2, 3, 4], [7, 8, 10, 12]
ASK = (
    "The last attempt was not accepted. Propose parameters that no attempt has had. The next one "
    "starts at {stage}: vif_threshold and feature_focus act on FeatureSelector, the others on "
    "Clusterer. feature_focus names the views or columns to cut on. Aim for natural or stable "
    "segments; silhouettes of different features cannot be compared."
)


class Proposal(Frozen):
    vif_threshold: float = Field(ge=5, le=25)
    k_range: list[Annotated[int, Field(ge=2, le=20)]] = Field(min_length=1, max_length=19)
    algorithm: Algorithm | None
    min_silhouette: float = Field(ge=0, le=1)
    feature_focus: str = Field(max_length=300)
    reasoning: str = Field(max_length=600)


class Tuning(Result):
    brief: Brief | None  # None when nothing is left to try


@agent("Orchestrator", "Choosing what to try next")
def propose_parameters(
    context: AgentContext, made: int, since: int, request: Decision | None, wishes: list[Wish]
) -> Tuning:
    """Look at the first `made` attempts; those from `since` on belong to the present search."""
    attempts = attempts_of(context.run)[:made]
    last, tried = attempts[-1], [attempt.parameters for attempt in attempts[since:] or attempts]
    if request:
        cause = f"The reviewer asked to {request.action.replace('_', ' ')}"
        stage = ROUTES.get(request.action, "Clusterer")
        # New segments are asked for, so edits to the present ones go.
        base = last.brief.but(goal=last.goal.without("merge", "split").amended(wishes))
        base = base.tuned(min_segments=None, max_segments=None)
    else:
        blocker = last.blocker.message if last.blocker else last.selection.message
        cause, stage = f"{blocker.agent} blocked attempt {made}", ROUTES[blocker.recommendation]
        base = (best(attempts[since:]) if stage == "Clusterer" else last).brief
    base = base.tuned(candidate="")
    understood = [words for wish in wishes if (words := wish.in_words())]
    if understood:
        refocused = any(wish.subjects for wish in wishes)
        brief: Brief | None = base.tuned(feature_focus="") if refocused else base
        stage = "FeatureSelector" if refocused else "Clusterer"
    elif stage == "Clusterer" and not request and last.clustering and last.clustering.blocked:
        # A refit's segments keep their numbers and names, so a person must ask for others.
        fewer = None if precedent_of(context.run) else _coarser(last, len(last.clustering.profiles))
        brief = fewer if fewer and fewer.parameters not in tried else None
    else:
        moves = _moves(base, last, stage, bool(request))
        brief = next((move for move in moves if move.parameters not in tried), None)
        if brief and stage != "FeatureEngineer":
            question = _question(context, attempts, stage, brief, request)
            brief = applied(decide(context, question), brief)
    if brief is None:
        done = f"{cause}, and no untried parameters are left."
        return Tuning(brief=None, message=Message(status="warning", what_was_done=done))
    changes = {name: now for name, now in brief.parameters if now != getattr(last.parameters, name)}
    changed = ", ".join([*understood, *(f"{name} {now!r}" for name, now in changes.items())])
    if stage == "Clusterer" and changes.keys() & {"vif_threshold", "feature_focus"}:
        stage = "FeatureSelector"
    return Tuning(
        brief=brief,
        message=Message(
            what_was_done=f"{cause}. The next attempt starts at {stage}: {changed}.",
            metrics={"route": stage, "changes": changes},
            recommendation="retry",
        ),
    )


def _coarser(last: Attempt, count: int) -> Brief | None:
    """After unstable segments: about two thirds as many, if the goal allows so few."""
    count = min(count, last.parameters.max_segments or count)
    most = min(count - 1, ceil(2 * count / 3))
    least = min(last.goal.counts, default=2)
    fewer = last.tuned(min_segments=None, max_segments=max(most, least), candidate="")
    return fewer if count > least else None


def _moves(now: Brief, last: Attempt, stage: Stage, requested: bool) -> Iterator[Brief]:
    """What to try, likeliest first. No move goes against the goal."""
    goal = now.goal
    if stage == "FeatureEngineer":
        yield now.but(parameters=now.parameters.with_more_features())
    elif stage == "FeatureSelector":
        by_name = last.features.plan.by_name
        views = list(dict.fromkeys(by_name[name].view for name in last.selection.choice.searched))
        if len(views) > 1 and (requested or not goal.cut_on):
            yield from (now.tuned(feature_focus=view) for view in views)
        yield now.tuned(vif_threshold=STRICT_VIF)
        if not goal.counts:
            yield now.tuned(vif_threshold=STRICT_VIF, k_range=COARSE)
    else:
        natural = last.clustering and last.clustering.verdict.structure == "natural"
        wants_more = last.naming and last.naming.not_found  # a small kind may hide in a large one
        ranges = [] if goal.counts else [now.tuned(k_range=FINE if wants_more else COARSE)]
        others = [] if goal.algorithm else [now.tuned(algorithm=a) for a in ("gmm", "hierarchical")]
        if requested:
            yield from others + ranges
        else:
            yield from ranges if natural or (wants_more and ranges) else ranges + others


def applied(proposal: Proposal, base: Brief) -> Brief:
    """A new k_range binds the result too, which natural groups and splits would otherwise leave."""
    ks = sorted(set(proposal.k_range))
    changes = proposal.model_dump(exclude={"reasoning"}) | {"k_range": ks}
    if ks != sorted(base.parameters.k_range):
        changes |= {"min_segments": ks[0], "max_segments": ks[-1]}
    return base.tuned(**changes)


def check_proposal(
    reply: Proposal, base: Brief, tried: Sequence[Attempt], settings: Settings, asked: bool = False
) -> None:
    """`asked` says that a reviewer wants other segments, whatever they are cut on."""
    rule, goal = base.parameters, base.goal
    if any(applied(reply, base).parameters == attempt.parameters for attempt in tried):
        raise ValueError("an earlier attempt had exactly these parameters")
    if goal.algorithm not in (None, reply.algorithm) and reply.algorithm != rule.algorithm:
        raise ValueError(f"algorithm must be {goal.algorithm}")
    if goal.counts and reply.algorithm == "dbscan":
        raise ValueError("algorithm must be one that takes a k")
    if goal.binding and not asked and reply.feature_focus != rule.feature_focus:
        raise ValueError(
            f"the user chose what to cut on: feature_focus must be {rule.feature_focus!r}"
        )
    if reply.feature_focus not in ("", rule.feature_focus):
        plan = tried[-1].features.plan
        if not Goal(wishes=WishReader(plan, FEEDBACK).read(reply.feature_focus)).cut_on:
            raise ValueError("feature_focus must name views or columns, as in 'by X and Y'")
    is_tunable = settings.min_silhouette == Settings().min_silhouette
    if reply.min_silhouette != rule.min_silhouette and not (
        is_tunable and 0.02 <= reply.min_silhouette <= 0.12
    ):
        allowed = "0.02 to 0.12" if is_tunable else rule.min_silhouette
        raise ValueError(f"min_silhouette must be {allowed}")


def _question(
    context: AgentContext,
    attempts: Sequence[Attempt],
    stage: Stage,
    brief: Brief,
    request: Decision | None,
) -> Question[Proposal]:
    rule, last = brief.parameters, attempts[-1].clustering
    solutions = last.fit.solutions if last else []

    def check(reply: Proposal) -> None:
        check_proposal(reply, brief, attempts, context.settings, bool(request))

    evidence = {
        "intent": groundwork_of(context.run).intent.model_dump(exclude={"message"}),
        "views": attempts[-1].features.plan.views,
        "attempts": [attempt.summary() for attempt in attempts],
        "its_solutions": [each.model_dump(exclude={"lineage", "candidate"}) for each in solutions],
        "reviewer_feedback": request.feedback if request else "",
    }
    proposal = Proposal(
        **rule.model_dump(include=set(Tunable.model_fields)),
        feature_focus=rule.feature_focus[:300],
        reasoning="The next move in the table.",
    )
    return Question(ASK.format(stage=stage), evidence, proposal, check)
