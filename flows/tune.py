"""Tuning: from the attempts so far to the next parameters."""

from collections.abc import Sequence

from prefect import flow

from segmentry.flows.stages import clustered
from segmentry.skills.segmentation.decision import Decision
from segmentry.skills.segmentation.goal import Wish
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import Attempt, Brief, attempts_of, record
from segmentry.tasks.segmentation.chooser import choose_solution
from segmentry.tasks.segmentation.orchestrator import propose_parameters

MODEL_TRIES = 2  # further searches that a model may ask for


@flow(name="tune", persist_result=False)
def tune(
    run: Run, since: int, request: Decision | None = None, wishes: Sequence[Wish] = ()
) -> Brief | None:
    """Return a brief that no attempt has had, or None if there is none worth trying."""
    return propose_parameters(run, len(attempts_of(run)), since, request, list(wishes)).brief


def reconsidered(run: Run, by_rule: Attempt, tries: int) -> list[Attempt]:
    """The attempts to finish, in turn until one passes: a model's choice, and then the rule's.

    A model is asked only where there is a purpose to serve, and no earlier run or outcome decides.
    """
    settings, first = run.settings, by_rule.clustering
    asks = settings.model and settings.purpose and tries and not run.previous
    if not asks or first is None or first.blocked or first.fit.outcome:
        return [by_rule]
    tried = [by_rule]
    for left in reversed(range(min(tries, MODEL_TRIES) + 1)):
        chosen = choose_solution(run, tried, left > 0)
        if chosen.brief == by_rule.brief:
            return [by_rule]
        tried.append(clustered(run, chosen.brief))
        if chosen.is_final:
            break
    preferred = tried[-1]
    if preferred.blocker or {*preferred.audit[0]} - {*by_rule.audit[0]}:
        why = preferred.blocker.message.issues if preferred.blocker else preferred.audit[0]
        return [by_rule.warning(" ".join(["The model's choice was not taken.", *why]))]
    record(run, by_rule)
    if preferred.trust < by_rule.trust:
        preferred = preferred.warning(
            f"The model chose {preferred.in_words} for the purpose. The rule's choice, "
            f"{by_rule.in_words}, has better evidence: run without --model to get it."
        )
    return [preferred, by_rule]
