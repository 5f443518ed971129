"""The fallback: no attempt passed, so finish the best one and say so."""

from prefect import flow

from segmentry.tasks.agent import Run, publish
from segmentry.tasks.message import Message
from segmentry.tasks.segmentation.attempt import (
    attempts_of,
    best,
    groundwork_of,
    record,
    reviewers_names,
)
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import cluster_entities
from segmentry.tasks.segmentation.persona_namer import name_personas


@flow(name="fallback", persist_result=False)
def fallback(run: Run, since: int) -> None:
    """Take the best attempt from `since` on through its remaining agents, past their gates."""
    attempts, intent = attempts_of(run), groundwork_of(run).intent
    chosen = best(attempts[since:])
    features = chosen.features
    clustering = chosen.clustering or cluster_entities(
        run, features, chosen.selection.choice, *chosen.for_clusterer
    )
    kept = reviewers_names(attempts, features, clustering)
    naming = chosen.naming or name_personas(run, intent, features, clustering, kept, None, "")
    validation = chosen.validation or validate_segments(run, features, clustering)
    finished = {"clustering": clustering, "naming": naming, "validation": validation}
    record(run, chosen.model_copy(update={"origin": "fallback", **finished}))
    number, made = attempts.index(chosen) + 1, len(attempts) - since
    message = Message(
        agent="Orchestrator",
        status="warning",
        what_was_done=f"Finished attempt {number}, which has the best evidence, as a fallback.",
        issues=[f"Best effort: none of {made} attempt(s) passed every gate."],
        metrics={"attempts": made, "chosen": number},
    )
    publish(run, message)
