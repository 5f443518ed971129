"""The agents in their order, until one blocks. One with unchanged inputs is not run again."""

from segmentry.tasks.agent import Run
from segmentry.tasks.segmentation.attempt import (
    Attempt,
    Brief,
    attempts_of,
    groundwork_of,
    reviewers_names,
)
from segmentry.tasks.segmentation.classifier import validate_segments
from segmentry.tasks.segmentation.clusterer import cluster_entities
from segmentry.tasks.segmentation.feature_engineer import engineer_features
from segmentry.tasks.segmentation.feature_selector import select_features
from segmentry.tasks.segmentation.persona_namer import name_personas


def clustered(run: Run, brief: Brief) -> Attempt:
    """FeatureEngineer, FeatureSelector and Clusterer."""
    ground, earlier, parameters = groundwork_of(run), attempts_of(run), brief.parameters
    if earlier and earlier[-1].parameters.more_features == parameters.more_features:
        features = earlier[-1].features  # a run that is reviewed later no longer has its events
    else:
        features = engineer_features(run, ground.intent, ground.profile, parameters.more_features)
    gate, focus = parameters.vif_threshold, parameters.feature_focus
    readme = ground.profile.dataset_readme
    selection = select_features(run, ground.intent, features, brief.goal, readme, gate, focus)
    clustering = None
    if not selection.blocked:
        clustering = cluster_entities(run, features, selection.choice, *brief.for_clusterer)
    return Attempt(**dict(brief), features=features, selection=selection, clustering=clustering)


def finished(run: Run, attempt: Attempt, feedback: str) -> Attempt:
    """PersonaNamer and Classifier."""
    features, clustering = attempt.features, attempt.clustering
    if clustering is None or clustering.blocked:
        return attempt
    kept, intent = (
        reviewers_names(attempts_of(run), features, clustering),
        groundwork_of(run).intent,
    )
    naming = name_personas(run, intent, features, clustering, kept, None, feedback)
    validation = None if naming.blocked else validate_segments(run, features, clustering)
    return attempt.but(naming=naming, validation=validation)
