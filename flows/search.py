"""The search: attempts, within the retry budget."""

from prefect import flow

from segmentry.flows.fallback import fallback
from segmentry.flows.tune import tune
from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import (
    Attempt,
    Brief,
    attempts_of,
    groundwork_of,
    record,
    reviewers_names,
)
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import cluster_entities
from segmentry.tasks.segmentation.feature_engineer import engineer_features
from segmentry.tasks.segmentation.feature_selector import select_features
from segmentry.tasks.segmentation.persona_namer import name_personas


def find_candidate(run: Run, brief: Brief, feedback: str = "") -> None:
    """Leave a whole attempt last in the run's list: one that passed, or else the best there was."""
    since = len(attempts_of(run))
    if not search(run, brief, feedback):
        fallback(run, since)


@flow(name="search", persist_result=False)
def search(run: Run, brief: Brief, feedback: str = "") -> bool:
    """Return whether an attempt passed every gate."""
    since = len(attempts_of(run))
    for left in reversed(range(run.settings.max_attempts)):
        attempt = _attempt(run, brief, feedback)
        record(run, attempt)
        if attempt.blocker is None:
            return True
        if not left or (tuned := tune(run, since)) is None:
            break
        brief = tuned
    return False


def _attempt(run: Run, brief: Brief, feedback: str) -> Attempt:
    """Run the agents in order, until one blocks. One with unchanged inputs is not run again."""
    ground, earlier, parameters = groundwork_of(run), attempts_of(run), brief.parameters
    if earlier and earlier[-1].parameters.more_features == parameters.more_features:
        features = earlier[-1].features  # a run that is reviewed later no longer has its events
    else:
        features = engineer_features(run, ground.intent, ground.profile, parameters.more_features)
    gate, focus = parameters.vif_threshold, parameters.feature_focus
    readme = ground.profile.dataset_readme
    selection = select_features(run, ground.intent, features, brief.goal, readme, gate, focus)
    clustering = naming = validation = None
    if not selection.blocked:
        clustering = cluster_entities(run, features, selection.choice, *brief.for_clusterer)
    if clustering and not clustering.blocked:
        kept = reviewers_names(earlier, features, clustering)
        naming = name_personas(run, ground.intent, features, clustering, kept, None, feedback)
    if clustering and naming and not naming.blocked:
        validation = validate_segments(run, features, clustering)
    return Attempt(
        **dict(brief),
        features=features,
        selection=selection,
        clustering=clustering,
        naming=naming,
        validation=validation,
    )
