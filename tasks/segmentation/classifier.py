"""Classifier: can the segments be learnt from the features? If not, where does the fault lie?"""

import textwrap
from typing import Literal

import numpy as np
from pydantic import Field

from segmentry.skills.frozen import Frozen
from segmentry.skills.segmentation.choices import ClassifierModel
from segmentry.skills.segmentation.models.base import NOISE
from segmentry.skills.segmentation.personas.separability import (
    Separability,
    cross_validate,
    stratified_sample,
)
from segmentry.tasks.agent import AgentContext, agent
from segmentry.tasks.decide import Question, decide
from segmentry.tasks.message import Message, Result
from segmentry.tasks.segmentation.clusterer import Clustering
from segmentry.tasks.segmentation.feature_engineer import Features
from segmentry.tasks.segmentation.precedent import precedent_of

SMALL, LARGE = 500, 50_000  # entities


class ModelChoice(Frozen):
    model: ClassifierModel
    reasoning: str = Field(max_length=600)


class Diagnosis(Frozen):
    action: Literal["reselect_features", "recluster"]
    reasoning: str = Field(max_length=600)


class Validation(Result):
    scores: Separability  # with no figures if the classifier failed
    reasoning: str


@agent("Classifier", "Checking that the segments can be learnt")
def validate_segments(
    context: AgentContext, features: Features, clustering: Clustering
) -> Validation:
    settings, assigner = context.settings, clustering.fit.assigner
    table = features.load(assigner.preprocessor.features)
    choice = _choose_model(context, clustering, features.n_entities)
    segments = features.assigned(assigner).segment.to_numpy()
    if len(clustering.profiles) - len(assigner.by_rule) > 1:  # a rule need not be learnt
        segments = np.where(np.isin(segments, [*assigner.by_rule]), NOISE, segments)
    rows, names = stratified_sample(segments), assigner.forming()
    points = assigner.preprocessor.points(table.iloc[rows], names)
    try:
        scores = cross_validate(points, segments[rows], names, choice.model, settings.seed)
    except Exception as error:  # noqa: BLE001 (the segments do not depend on this check)
        return _unavailable(choice, error)

    weak = [segment for segment, f1 in scores.per_class_f1.items() if f1 < settings.min_f1]
    is_low = scores.cv_f1_macro is not None and scores.cv_f1_macro < settings.min_f1
    diagnosis = _diagnose(context, scores, weak) if is_low else None
    return Validation(
        scores=scores,
        reasoning=(diagnosis or choice).reasoning,
        message=Message(
            status="blocked" if diagnosis else "success",
            what_was_done=f"A {choice.model.replace('_', ' ')} model learns the segments with a "
            f"macro F1 of {scores.cv_f1_macro:.2f}, over {scores.folds} folds of "
            f"{scores.n_sampled:,} entities.",
            what_was_not_done="This shows that the segments can be assigned, not that they exist.",
            doubts=f"Segment(s) {', '.join(map(str, weak))} are often mistaken for others."
            if weak
            else "",
            issues=[f"The classifier's F1, {scores.cv_f1_macro:.2f}, is below {settings.min_f1}."]
            if diagnosis
            else [],
            metrics={
                "model": choice.model,
                "cv_f1_macro": scores.cv_f1_macro,
                "cv_accuracy": scores.cv_accuracy,
                "n_classes": len(scores.per_class_f1),
                "top_features": dict(list(scores.feature_importances.items())[:5]),
            },
            recommendation=diagnosis.action if diagnosis else "proceed",
        ),
    )


def _unavailable(choice: ModelChoice, error: Exception) -> Validation:
    cause = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
    return Validation(
        scores=Separability(model=choice.model),
        reasoning=choice.reasoning,
        message=Message(
            what_was_done=f"The {choice.model.replace('_', ' ')} model failed: F1 is unavailable.",
            what_was_not_done="Nothing checked that the segments can be learnt.",
            issues=[
                f"F1 is unavailable, and --min-f1 was not checked: the classifier {choice.model} "
                f"failed ({cause}). --classifier chooses another."
            ],
            metrics={"model": choice.model},
        ),
    )


def _choose_model(context: AgentContext, clustering: Clustering, entities: int) -> ModelChoice:
    if context.settings.classifier:
        context.decided_by.append("user")
        return ModelChoice(model=context.settings.classifier, reasoning="The user chose it.")
    rule = ModelChoice(model="random_forest", reasoning="It suits a medium size and any shape.")
    if entities < SMALL and len(clustering.fit.assigner.forming()) > 3:
        rule = ModelChoice(
            model="logistic_regression", reasoning="Few entities call for a simple model."
        )
    elif clustering.fit.assigner.required:
        rule = ModelChoice(model="logistic_regression", reasoning="It suits a text's dimensions.")
    elif entities > LARGE:
        rule = ModelChoice(model="xgboost", reasoning="It suits many entities.")
    evidence = {
        "entities": entities,
        "shares": [round(profile.pct_total, 2) for profile in clustering.profiles.values()],
        "features": len(clustering.fit.assigner.forming()),
        "clustered_by": clustering.fit.algorithm,
    }
    before = precedent_of(context.run).classifier
    precedent = ModelChoice(model=before, reasoning="As last time.") if before else None
    return decide(
        context,
        Question("Which classifier should validate these segments?", evidence, rule),
        precedent,
    )


def _diagnose(context: AgentContext, scores: Separability, weak: list[int]) -> Diagnosis:
    if len(weak) <= len(scores.per_class_f1) / 2:
        rule = Diagnosis(
            action="recluster", reasoning="A few segments are muddled: the cut is at fault."
        )
    else:
        rule = Diagnosis(
            action="reselect_features", reasoning="Most are muddled: the features are at fault."
        )
    ask = "A classifier cannot learn these segments. Should the features or the clustering change?"
    return decide(context, Question(ask, scores.model_dump(), rule))
