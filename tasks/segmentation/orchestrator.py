"""Orchestrator: after a blocked attempt or a reviewer's request, choose the next parameters."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, get_args

from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import MAX_K, Algorithm
from segmentry.skills.segmentation.wishes import exactly, read_words
from segmentry.skills.words import vocabulary, words
from segmentry.tasks.agent import Desk, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.attempt import Attempt, Brief, attempts_of, best, groundwork_of
from segmentry.tasks.segmentation.review import Decision
from segmentry.tasks.settings import Settings

Stage = Literal["FeatureEngineer", "FeatureSelector", "Clusterer"]
# The routing table: what an agent recommends when it blocks, and where the next attempt starts.
ROUTES: dict[str, Stage] = {
    "retry": "FeatureEngineer",  # FeatureSelector: too few features
    "reselect_features": "FeatureSelector",  # Clusterer, Classifier or a reviewer
    "recluster": "Clusterer",  # PersonaNamer, Classifier or a reviewer
}
STRICT_VIF = 5.0
COARSE, FINE = [2, 3, 4], [7, 8, 10, 12]
MORE, FEWER = (
    vocabulary("more finer smaller split"),
    vocabulary("fewer less coarser bigger larger simpler"),
)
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
def propose_parameters(desk: Desk, made: int, since: int, request: Decision | None) -> Tuning:
    """Look at the first `made` attempts; those from `since` on belong to the present search."""
    attempts = attempts_of(desk.run)[:made]
    last, tried = attempts[-1], [attempt.brief for attempt in attempts]
    if request:
        cause, stage = (
            f"The reviewer asked to {request.action.replace('_', ' ')}",
            ROUTES.get(request.action, "Clusterer"),
        )
        moves = _requested(last, request)
    else:
        blocker = last.blocker.message if last.blocker else last.selection.message
        cause, stage = f"{blocker.agent} blocked attempt {made}", ROUTES[blocker.recommendation]
        moves = _moves(best(attempts[since:]) if stage == "Clusterer" else last, last, stage)
    allowed = (move for move in moves if _respects(move, desk.settings))
    brief = next((move for move in allowed if move not in tried), None)
    exact = stage == "FeatureEngineer" or (request and request.action == "change_k")
    if brief and not exact:
        brief = _applied(decide(desk, _question(desk, attempts, stage, brief, request)), brief)
    if brief is None:
        done = f"{cause}, and no untried parameters are left."
        return Tuning(brief=None, message=Message(status="warning", what_was_done=done))
    before, now = ({**each.parameters.model_dump(), "k": each.goal.k} for each in (last, brief))
    changes = {name: value for name, value in now.items() if value != before[name]}
    changed = ", ".join(f"{name} {value!r}" for name, value in changes.items()) or "the feedback"
    if stage == "Clusterer" and changes.keys() & {"vif_threshold", "feature_focus"}:
        stage = "FeatureSelector"
    return Tuning(
        brief=brief,
        message=Message(
            what_was_done=f"{cause}. The next attempt starts at {stage}, with {changed}.",
            metrics={"route": stage, "changes": changes},
            recommendation="retry",
        ),
    )


def _moves(base: Attempt, last: Attempt, stage: Stage) -> Iterator[Brief]:
    """What to try, likeliest first."""
    now = base.brief
    if stage == "FeatureEngineer":
        yield now.but(parameters=now.parameters.with_more_features())
    elif stage == "FeatureSelector":
        by_name = last.features.plan.by_name
        views = list(dict.fromkeys(by_name[name].view for name in last.selection.choice.searched))
        if len(views) > 1:
            yield from (now.tuned(feature_focus=view) for view in views)
        yield now.tuned(vif_threshold=STRICT_VIF)
        yield now.tuned(vif_threshold=STRICT_VIF, k_range=COARSE)
    else:
        natural = base.clustering and base.clustering.verdict.structure == "natural"
        wants_more = last.naming and last.naming.not_found  # a small kind may hide in a large one
        if now.goal.k is None:
            yield now.tuned(k_range=FINE if wants_more else COARSE)
        if not natural and not (wants_more and now.goal.k is None):
            yield from (now.tuned(algorithm=name) for name in ("gmm", "hierarchical"))


def _requested(last: Attempt, request: Decision) -> Iterator[Brief]:
    """Read a reviewer's feedback by rule; without any that it can read, just try something else."""
    now, said = last.brief, set(words(request.feedback))
    count = len(last.clustering.profiles) if last.clustering else 0
    if request.action == "change_k":
        yield now.wishing(exactly("feedback", request.k or count))
        return
    if request.action == "reselect_features":
        if wishes := read_words("feedback", request.feedback, last.features.plan):
            yield now.wishing(*wishes).tuned(feature_focus="")
        yield from _moves(last, last, "FeatureSelector")
        return
    if number := re.search(r"\b(\d+) (?:segment|cluster|group|persona)", request.feedback.lower()):
        yield now.wishing(exactly("feedback", min(max(int(number[1]), 2), MAX_K)))
    for name in get_args(Algorithm):
        if name.split("_")[0] in request.feedback.lower().replace("-", ""):
            yield now.tuned(algorithm=name)
    if said & FEWER and count > 2:
        yield now.wishing(exactly("feedback", count - 1))
    if not said & (MORE | FEWER):
        yield from (now.tuned(algorithm=name) for name in ("gmm", "hierarchical"))
    finer = range(count + 1, min(count + 4, MAX_K + 1))
    yield from (now.wishing(exactly("feedback", k)) for k in finer)


def _respects(brief: Brief, settings: Settings) -> bool:
    """Tuning never overrules the user's algorithm."""
    algorithm = brief.parameters.algorithm
    return not (brief.goal.k and algorithm == "dbscan") and settings.algorithm in (None, algorithm)


def _applied(proposal: Proposal, base: Brief) -> Brief:
    changes = proposal.model_dump(exclude={"reasoning"})
    return base.tuned(**changes | {"k_range": sorted(set(proposal.k_range))})


def _question(
    desk: Desk,
    attempts: Sequence[Attempt],
    stage: Stage,
    brief: Brief,
    request: Decision | None,
) -> Question[Proposal]:
    rule = brief.parameters

    def check(reply: Proposal) -> None:
        proposed = _applied(reply, brief)
        if any(proposed == attempt.brief for attempt in attempts):
            raise ValueError("an earlier attempt had exactly these parameters")
        if not _respects(proposed, desk.settings):
            raise ValueError(f"algorithm must be {desk.settings.algorithm or 'one that takes a k'}")
        is_tunable = desk.settings.min_silhouette == Settings().min_silhouette
        if reply.min_silhouette != rule.min_silhouette and not (
            is_tunable and 0.02 <= reply.min_silhouette <= 0.12
        ):
            raise ValueError(
                f"min_silhouette must be {'0.02 to 0.12' if is_tunable else rule.min_silhouette}"
            )

    evidence = {
        "intent": groundwork_of(desk.run).intent.model_dump(exclude={"message"}),
        "views": attempts[-1].features.plan.views,
        "attempts": [attempt.summary() for attempt in attempts],
        "reviewer_feedback": request.feedback if request else "",
    }
    proposal = Proposal(
        **rule.model_dump(exclude={"more_features", "feature_focus"}),
        feature_focus=rule.feature_focus[:300],
        reasoning="The next move in the table.",
    )
    return Question(ASK.format(stage=stage), evidence, proposal, check)
